"""Runs every measurement in a process of its own, one after another, and prints Markdown."""

import os
import platform
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Annotated, Any, TypeVar

import torch
import typer

from benchmarks import Figures, markdown
from benchmarks.command_line import measure_command_line
from benchmarks.papers import measure_papers
from benchmarks.scaling import write_scaling_slides
from benchmarks.served import measure_python_client, measure_qupath
from benchmarks.stages import measure_slide
from sectio.models.devices import fastest_dtype
from sectio.version import __version__

T = TypeVar("T")


def benchmark(
    slides: Annotated[list[Path], typer.Argument(exists=True, resolve_path=True, help="H&E, at 3 µm/px or finer.")],
    repeats: Annotated[int, typer.Option(min=1, help="Report the median of this many runs.")] = 1,
    qupath_home: Annotated[
        Path | None, typer.Option(envvar="QUPATH_HOME", help="Also time QuPath, from this installation.")
    ] = None,
) -> None:
    """Time each stage on the CPU, beside the networks of the papers and of GrandQC, and the cost of decoding alone."""

    def median(measure: Callable[..., Figures], *arguments: Any) -> Figures:
        runs = [_in_fresh_process(measure, *arguments) for _ in range(repeats)]
        return {name: statistics.median(run[name] for run in runs) for name in runs[0]}

    with TemporaryDirectory() as folder:
        papers = median(measure_papers)
        repeated = _in_fresh_process(write_scaling_slides, slides[0], Path(folder))
        # A warm-up must differ in size from what is timed, or the kernels for that size would be ready.
        warm_up, smallest = repeated["once"], min(slides, key=lambda path: path.stat().st_size)
        local = [median(measure_slide, path, warm_up) | median(measure_command_line, path, warm_up) for path in slides]
        served = median(measure_python_client, slides, warm_up)
        if qupath_home:
            served |= median(measure_qupath, slides, warm_up, qupath_home)
        scaling = {name: median(measure_slide, path, smallest) for name, path in repeated.items()}

    columns = {}
    for index, (path, figures) in enumerate(zip(slides, local, strict=True)):
        own = {name.removeprefix(f"{index} "): value for name, value in served.items() if name.startswith(f"{index} ")}
        columns[path.stem] = markdown.with_comparisons(figures | own, papers)
    scaling["ratio"] = {
        name: scaling["ten times"][name] / scaling["once"][name] for name in markdown.SCALING_ROWS.values()
    }

    dtype = str(fastest_dtype(torch.device("cpu"))).removeprefix("torch.")
    print(
        f"Sectio {__version__} in {dtype}, with torch {torch.__version__} on {torch.get_num_threads()} threads "
        f"({platform.system()}, {platform.machine()}, {torch.backends.cpu.get_cpu_capability()}).\n"
        f"In float32, a megapixel takes the papers' networks {papers['tissue']:.1f} s (tissue) and "
        f"{papers['tumor']:.1f} s (tumor), and GrandQC's {papers['grandqc']:.1f} s. "
        f"`sectio --help` takes {_help_seconds():.2f} s.\n"
    )
    print(markdown.table("Tissue, pen and sections", markdown.TISSUE_ROWS, columns))
    print(markdown.table("With tumor", markdown.TUMOR_ROWS, columns))
    print(markdown.table("One piece of tissue, repeated", markdown.SCALING_ROWS, scaling))


def _in_fresh_process(function: Callable[..., T], *arguments: Any) -> T:
    print(f"{function.__name__} ...", file=sys.stderr)
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(function, *arguments).result()


def _help_seconds() -> float:
    start = time.perf_counter()
    subprocess.run([sys.executable, "-m", "sectio", "--help"], check=True, capture_output=True)
    return time.perf_counter() - start


if __name__ == "__main__":
    os.environ.pop("SECTIO_CA_FILE", None)
    typer.run(benchmark)
