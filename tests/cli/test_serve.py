"""`sectio serve` as the process that users and the extension start."""

import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import numpy as np
import psutil
import pytest
from grpc import StatusCode
from shapely import box

from rpc.peers import TOKEN, Call, Pyramid, answering, train
from sectio.demo import demo_image
from sectio.errors import SectioError
from sectio.options import Options
from sectio.rpc.client import describe_server, segment_remote
from sectio.slides.pyramid import ArraySlide
from sectio.version import __version__
from support.disks import as_seen_by, with_small_disk

SERVE = [sys.executable, "-m", "sectio", "serve", "--port", "0"]
DISK_FULL = "The server's disk is full. Free some space, and try again."


@contextmanager
def server(home, *arguments, prefix=()):
    """A process whose working, home and temporary folders are all `home`, and its address."""
    folders = dict.fromkeys(["HOME", "USERPROFILE", "TMPDIR", "TEMP", "XDG_CACHE_HOME"], str(home))
    pipes = dict.fromkeys(["stdin", "stdout", "stderr"], subprocess.PIPE)
    environment = os.environ | folders | {"SECTIO_TOKEN": TOKEN}
    command = [*prefix, *SERVE, *arguments]
    with subprocess.Popen(command, env=environment, cwd=home, text=True, **pipes) as process:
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


@pytest.mark.slow
def test_memory_is_flat_over_200_slides(tmp_path):
    rgb = np.full((768, 768, 3), 240, np.uint8)
    rgb[100:600, 100:600] = demo_image()[300:425, 200:325].repeat(4, axis=0).repeat(4, axis=1)
    slide = Pyramid(rgb, (2.0, 2.0))

    def segment(_):
        return Call(address).start(slide.image).finish(slide.answer)[-1].summary.object_count

    with server(tmp_path) as (process, address), ThreadPoolExecutor(2) as clients:
        assert all(clients.map(segment, range(40)))
        before = psutil.Process(process.pid).memory_info().rss
        assert all(clients.map(segment, range(160)))
        growth = psutil.Process(process.pid).memory_info().rss - before
    assert growth < 160 * 3 * 384**2 / 2, "that is half of the pixels that were sent"


@pytest.mark.slow
def test_training_on_a_full_disk_says_so_leaves_no_model_and_logs_no_name(tmp_path):
    sources = [Pyramid(demo_image()[120:600, 60:700].copy())] * 2
    labels = [(index, "Tissue", box(150, 100, 400, 350)) for index in range(2)]
    prefix = with_small_disk(models := tmp_path / "models", 256)
    arguments = "--models", models, "--allow-training", "--exit-with-stdin"
    with server(tmp_path, *arguments, prefix=prefix) as (process, address):
        code, description = train(address, sources, labels).failure(answering(sources))
        assert (code, description) == (StatusCode.RESOURCE_EXHAUSTED, DISK_FULL)
        assert list(as_seen_by(process, models).iterdir()) == []
        assert segment_remote(ArraySlide(sources[0].levels[1], 8.0), Options(), address, TOKEN).sections
        log = process.communicate(timeout=30)[1]
    assert "Train" in log
    assert "same name" not in log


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
