"""`sectio demo`."""

import filecmp
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from sectio.errors import SectioError


def demo(
    out: Annotated[Path, typer.Option("--out", "-o", help="The folder for the slide and its results.")] = Path(
        "sectio-demo"
    ),
) -> None:
    """Generate a slide with three sections and pen marks, and segment it."""
    from sectio.cli.segment import run_and_report
    from sectio.cohort.job import Recipe
    from sectio.demo import write_demo_slide

    out.mkdir(parents=True, exist_ok=True)
    slide = out / "demo.tif"
    with tempfile.TemporaryDirectory(prefix=".", dir=out) as scratch:
        write_demo_slide(fresh := Path(scratch, slide.name))
        if not slide.exists():
            fresh.rename(slide)
        elif not filecmp.cmp(fresh, slide, shallow=False):
            raise SectioError(f"{slide} is another file, so it is not replaced. Choose another folder with -o.")
    print(f"Generated {slide}", flush=True)
    run_and_report([slide], out, Recipe())
    print("\nNext, try a slide of your own: sectio segment SLIDE -o results")
