"""`sectio segment`, and `sectio demo`, which runs it on a generated slide."""

from __future__ import annotations

import filecmp
import tempfile
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sectio.cli.arguments import options_from
from sectio.cli.export import TIMEOUT_MINUTES
from sectio.errors import SectioError
from sectio.exports import FORMAT_NAMES, ExportSettings, parse_formats
from sectio.options import Options

if TYPE_CHECKING:
    from sectio.cohort.pools import Pool
    from sectio.cohort.slide_job import RunSettings

_MODELS, _EXPORTS, _MANY = "Models", "Exports", "Many slides"
_DEMO = Path("sectio-demo")


def _option(text: str, panel: str | None = None, *names: str, metavar: str | None = None) -> typer.models.OptionInfo:
    return typer.Option(*names, help=text, rich_help_panel=panel, metavar=metavar)


@options_from(ExportSettings, panel=_EXPORTS)
def segment(
    inputs: Annotated[list[str], typer.Argument(help="Slides, URLs, folders, or lists (.csv, .txt).")],
    out: Annotated[Path, _option("The folder for the results.", None, "--out", "-o")],
    tumor: Annotated[str | None, _option("Score tumor too. Only for colorectal H&E.", metavar="colorectal")] = None,
    um_per_px: Annotated[
        float | None, _option("The pixel size in µm. With several slides, only for those without a plausible one.")
    ] = None,
    keep_pen: Annotated[bool, _option("Leave tissue under pen in the outlines.", None, "--keep-pen")] = False,
    blur: Annotated[bool, _option("Mark what is out of focus, as scoring and patches do.", None, "--blur")] = False,
    min_section_mm2: Annotated[float, _option("Drop smaller sections.")] = Options.min_section_mm2,
    sections: Annotated[
        str,
        _option("A section is what the model finds, each connected piece, or all tissue.", metavar="auto|pieces|one"),
    ] = Options.sections,
    model: Annotated[str, _option("The tissue model.", _MODELS, metavar="NAME_OR_PATH")] = Options.model,
    tumor_model: Annotated[
        str | None, _option("A folder, or semicol (downloaded once). Scores tumor.", _MODELS, metavar="NAME_OR_PATH")
    ] = None,
    tta: Annotated[bool, _option("Average tumor over eight flips and turns. Slower.", _MODELS, "--tta")] = False,
    device: Annotated[str, _option("auto, cpu, mps, cuda or cuda:N.", _MODELS)] = Options.device,
    server: Annotated[
        str | None, _option("Run the models on a Sectio server. Set SECTIO_TOKEN.", _MODELS, metavar="HOST:PORT")
    ] = None,
    export: Annotated[
        list[str] | None, _option(f"Also write any of: {', '.join(FORMAT_NAMES)}.", _EXPORTS, metavar="FORMAT,...")
    ] = None,
    jobs: Annotated[int | None, _option("The most slides at once. Cores and memory limit it too.", _MANY)] = None,
    timeout: Annotated[
        float, _option("Give up on a slide that makes no progress for this long.", _MANY, metavar="MINUTES")
    ] = TIMEOUT_MINUTES,
    scheduler: Annotated[str | None, _option("Run on a Dask cluster.", _MANY, metavar="ADDRESS")] = None,
    *,
    settings: ExportSettings,
) -> None:
    """Outline the tissue, its sections, pen and artefacts on slides. A second run skips what is done."""
    from sectio.cohort.slide_job import LocalSegmenter, RemoteSegmenter, RunSettings

    if tumor is not None and tumor.strip().lower() != "colorectal":
        raise SectioError(f"--tumor takes only 'colorectal', not '{tumor}'. Give a model of your own as --tumor-model.")
    if scheduler and (server or jobs):
        raise SectioError("--scheduler goes with neither --server nor --jobs: the cluster's workers do the work.")
    if not server:
        model, tumor_model = _from_anywhere(model), tumor_model and _from_anywhere(tumor_model)
    tumor_model = tumor_model if tumor is None or tumor_model else "colorectal"
    if tta and tumor_model is None:
        raise SectioError("--tta applies to tumor scoring only. Add --tumor colorectal.")
    recipe = RunSettings(
        options=Options(model, tumor_model, device, keep_pen, min_section_mm2, tta, sections.strip().lower(), blur),
        fallback_um_per_px=um_per_px,
        exports=dict.fromkeys(parse_formats(",".join(export or ())), settings),
        segmenter=RemoteSegmenter(server) if server else LocalSegmenter(),
    )
    _run_and_report(inputs, out, recipe, _pool(jobs, timeout, scheduler))


def demo(out: Annotated[Path, _option("The folder for the slide and results.", None, "--out", "-o")] = _DEMO) -> None:
    """Generate a slide with three sections and pen marks, and segment it."""
    from sectio.cohort.slide_job import RunSettings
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
    _run_and_report([str(slide)], out, RunSettings(), _pool(None, TIMEOUT_MINUTES, None))
    print("\nNext, try a slide of your own: sectio segment SLIDE -o results")


def _run_and_report(inputs: list[str], out: Path, recipe: RunSettings, pool: Pool) -> None:
    from sectio.cli.display import ProgressDisplay, print_summary
    from sectio.cohort.inputs import find_slides, is_single_slide
    from sectio.cohort.run import run_cohort

    um_per_px, alone = recipe.fallback_um_per_px, is_single_slide(inputs)
    with closing(pool), ProgressDisplay() as display:
        slides = find_slides(inputs, display.say, um_per_px)
        display.progress("Loading the models", 0)
        run = run_cohort(slides, out, recipe, pool, display, alone)
    print_summary(run, out, um_per_px_given=um_per_px is not None and not alone)
    if run.interrupted or any(entry.failure for entry in run.entries):
        raise typer.Exit(130 if run.interrupted else 1)


def _pool(jobs: int | None, timeout: float, scheduler: str | None) -> Pool:
    from sectio.cohort.pools import DaskPool, LocalPool

    if jobs is not None and jobs < 1:
        raise SectioError(f"--jobs must be 1 or more, not {jobs}.")
    if not 0 < timeout <= 10_000:
        raise SectioError(f"--timeout must be above 0 and at most 10000 minutes, not {timeout:g}.")
    return DaskPool(scheduler, timeout * 60) if scheduler else LocalPool(jobs, timeout * 60)


def _from_anywhere(model: str) -> str:
    """A cluster's workers, and a later run that scores the slide again, have another working folder."""
    is_named = model.lower() in (Options.model, "colorectal", "semicol")
    is_path = (Path(model) / "card.json").is_file() and model != Options.model if is_named else Path(model).exists()
    return str(Path(model).absolute()) if is_path else model
