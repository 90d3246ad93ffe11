"""The same slides through a warm server on loopback, from the Python client and from QuPath."""

import os
import secrets
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks import JOBS, Figures
from sectio.geometry.frames import Region
from sectio.rpc.client import segment_remote
from sectio.slides.files import open_slide
from sectio.slides.pyramid import ArraySlide
from sectio.slides.slide import read_whole
from sectio.version import __version__

JAR = Path(__file__).parents[1] / "build" / "libs" / f"qupath-extension-sectio-{__version__}.jar"
TOKEN = secrets.token_urlsafe()


def measure_python_client(slides: Sequence[Path], warm_up: Path) -> Figures:
    """Each name starts with the slide's index."""
    figures = {}
    with _server() as address:
        for index, path in enumerate([warm_up, *slides], start=-1):
            start = time.perf_counter()
            with open_slide(path) as slide:
                segment_remote(slide, JOBS["tissue"], address, TOKEN)
                figures[f"{index} tissue served"] = time.perf_counter() - start
                overview = ArraySlide(read_whole(slide, Region.covering(slide.frame, 8.0)), 8.0)
            figures[f"{index} tissue transfer"] = _transfer(overview, address)
    return figures


def measure_qupath(slides: Sequence[Path], warm_up: Path, home: Path) -> Figures:
    """Each name starts with the slide's index."""
    core = next(home.rglob("qupath-core-[0-9]*.jar"), None)
    if core is None or not JAR.is_file():
        raise SystemExit(f"Timing QuPath needs its jars under {home}, and {JAR}, which `gradle jar` builds.")
    java = Path(os.environ["JAVA_HOME"], "bin", "java") if "JAVA_HOME" in os.environ else "java"
    with _server() as address, TemporaryDirectory() as user:
        command = [
            *(java, f"-Duser.home={user}", f"-Djava.util.prefs.userRoot={user}"),
            *("-cp", f"{core.parent / '*'}{os.pathsep}{JAR}", "qupath.QuPath"),
            *("script", Path(__file__).with_name("qupath.groovy")),
        ]
        settings = {"SECTIO_SERVER": address, "SECTIO_SLIDES": "\n".join(map(str, [warm_up, *slides]))}
        run = subprocess.run(command, env=_environment() | settings, capture_output=True, text=True)
    lines = [line.split("\t") for line in run.stdout.splitlines() if "FIGURE\t" in line]
    if len(lines) != 3 * len(JOBS) * len(slides):
        raise SystemExit(f"QuPath failed:\n{run.stdout}{run.stderr}")
    return {name: float(seconds) for _, name, seconds in lines}


def _transfer(overview: ArraySlide, address: str) -> float:
    """How long the server takes to pull pixels that are already decoded."""
    reading: list[float] = []

    def note(stage: str, fraction: float) -> None:
        if stage == "Reading":
            reading.append(time.perf_counter())

    segment_remote(overview, JOBS["tissue"], address, TOKEN, progress=note)
    return reading[-1] - reading[0]


@contextmanager
def _server() -> Iterator[str]:
    command = [sys.executable, "-m", "sectio", "serve", "--port", "0", "--exit-with-stdin"]
    pipe = subprocess.PIPE
    with subprocess.Popen(command, env=_environment(), stdin=pipe, stdout=pipe, stderr=pipe, text=True) as server:
        assert server.stdout and server.stderr
        if not (ready := server.stdout.readline()):
            raise SystemExit(f"The server did not start:\n{server.stderr.read()}")
        yield ready.split()[-1]


def _environment() -> dict[str, str]:
    return os.environ | {"SECTIO_TOKEN": TOKEN}
