import asyncio
import threading
from contextlib import AsyncExitStack

import pytest

from rpc.peers import TOKEN
from sectio.demo import demo_image
from sectio.rpc.server import listening
from sectio.rpc.transport import Settings
from sectio.slides.pyramid import ArraySlide


@pytest.fixture(scope="session")
def in_loop():
    """Runs a coroutine on the one event loop that gRPC allows a process."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, daemon=True).start()
    yield lambda coroutine: asyncio.run_coroutine_threadsafe(coroutine, loop).result()
    loop.call_soon_threadsafe(loop.stop)


@pytest.fixture
def serve(in_loop, monkeypatch):
    """Starts a real server on loopback with these settings, and returns its address."""
    monkeypatch.delenv("SECTIO_CA_FILE", raising=False)
    servers = AsyncExitStack()

    def serve(patience_s=60, **settings):
        monkeypatch.setattr("sectio.rpc.link.PATIENCE_S", patience_s)
        return in_loop(servers.enter_async_context(listening(Settings(TOKEN, port=0, **settings))))

    yield serve
    in_loop(servers.aclose())


@pytest.fixture(scope="session")
def picture():
    """The demo slide's first section and some pen, at 8 µm/px."""
    return demo_image()[120:600, 60:700].copy()


@pytest.fixture(scope="session")
def slide(picture):
    return ArraySlide(picture, 8.0)


@pytest.fixture
def pipeline(monkeypatch):
    """Puts a function of (slide, options, scope, progress) in the pipeline's place, behind the real server."""
    return lambda job: monkeypatch.setattr("sectio.rpc.calls.segment_slide", job)
