"""`sectio serve` as the process that users and the extension start."""

import os
import re
import signal
import subprocess
import sys
from contextlib import contextmanager

import numpy as np
import pytest

from rpc.peers import TOKEN, Call, Pyramid
from sectio.demo import demo_image
from sectio.errors import SectioError
from sectio.options import Options
from sectio.rpc.client import describe_server, segment_remote
from sectio.slides.memory import ArraySlide
from sectio.version import __version__

SERVE = [sys.executable, "-m", "sectio", "serve", "--port", "0"]


@contextmanager
def server(home, *arguments):
    """A process whose working, home and temporary folders are all `home`, and its address."""
    folders = dict.fromkeys(["HOME", "USERPROFILE", "TMPDIR", "TEMP", "XDG_CACHE_HOME"], str(home))
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    environment = os.environ | folders | {"SECTIO_TOKEN": TOKEN}
    with subprocess.Popen([*SERVE, *arguments], env=environment, cwd=home, text=True, **pipes) as process:
        try:
            ready = re.fullmatch(rf"Sectio {__version__} listening on (127\.0\.0\.1:\d+)\n", process.stdout.readline())
            assert ready, process.stderr.read()
            yield process, ready[1]
        finally:
            process.kill()


def test_the_engine_serves_leaves_no_trace_and_ends_with_its_stdin(tmp_path):
    picture = demo_image()
    with server(tmp_path, "--exit-with-stdin", "--models", "not made yet", "--allow-training") as (process, address):
        assert describe_server(address, TOKEN).can_train
        assert segment_remote(ArraySlide(picture, 8.0), Options(), address, TOKEN).sections
        with pytest.raises(SectioError, match="patient-4711"):
            segment_remote(ArraySlide(picture, 8.0), Options(model="patient-4711"), address, TOKEN)
        with pytest.raises(SectioError, match="token is wrong"):
            describe_server(address, "another-secret")
        busy = Call(address).start(Pyramid(picture).image)
        busy.until("pixel_request")

        output, log = process.communicate(timeout=30)
        busy.close()
    assert (process.returncode, output) == (0, "")
    assert list(tmp_path.iterdir()) == []
    assert [re.sub(r"^\S+ \S+ | from \S+\d| after \S+ s$", "", line) for line in log.splitlines()] == [
        "INFO Describe: OK",
        "INFO Segment: OK",
        "INFO Segment: NOT_FOUND",
        "WARNING Refused a call: wrong or missing token",
    ]


@pytest.fixture
def interruptible():
    """A shell's background job ignores Ctrl+C, and a child of it would inherit that."""
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, before)


@pytest.mark.skipif(sys.platform == "win32", reason="Ctrl+C cannot be sent to one process on Windows")
def test_a_server_outlives_its_stdin_and_stops_cleanly_on_ctrl_c_in_mid_slide(tmp_path, interruptible):
    with server(tmp_path) as (process, address):
        process.stdin.close()
        busy = Call(address).start(Pyramid(np.zeros((9, 9, 3), np.uint8)).image)
        busy.until("pixel_request")
        process.send_signal(signal.SIGINT)
        assert process.wait(30) == 130
        assert "Traceback" not in process.stderr.read()
        busy.failure()


def test_without_a_token_it_says_how_to_make_one():
    run = subprocess.run(SERVE, env=os.environ | {"SECTIO_TOKEN": ""}, capture_output=True, text=True, timeout=60)
    assert run.returncode == 1
    assert re.fullmatch(r"Error: .*Set SECTIO_TOKEN.*token_urlsafe.*\n", run.stderr)
