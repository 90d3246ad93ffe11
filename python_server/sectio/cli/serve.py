"""`sectio serve`."""

import logging
import os
import threading
from typing import Annotated

import typer

from sectio.cli.arguments import options_from
from sectio.rpc.transport import Settings


@options_from(Settings)
def serve(
    exit_with_stdin: Annotated[
        bool, typer.Option("--exit-with-stdin", help="Exit when standard input closes, as when the parent ends.")
    ] = False,
    *,
    settings: Settings,
) -> None:
    """Segment slides for QuPath and other clients. They all need the token in SECTIO_TOKEN."""
    if exit_with_stdin:
        _exit_when_stdin_closes()
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s")
    logging.getLogger("sectio.rpc").setLevel(logging.INFO)

    import asyncio

    from sectio.rpc.server import serve_forever

    asyncio.run(serve_forever(settings))


def _exit_when_stdin_closes() -> None:
    # On Windows, a DLL that loads inspects standard input, and hangs while a thread is reading it.
    # So the pipe moves to a descriptor that nothing else knows.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def watch() -> None:
        try:
            while os.read(pipe, 4096):
                pass
        finally:
            os._exit(0)

    threading.Thread(target=watch, name="sectio-stdin", daemon=True).start()
