"""`sectio segment`."""

from __future__ import annotations

from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sectio.cli.export import MaskUmPerPx, MinTissue, PatchPx, PatchUmPerPx, SectionUmPerPx
from sectio.errors import SectioError
from sectio.exports.settings import FORMAT_NAMES, ExportSettings, parse_formats
from sectio.options import Options

if TYPE_CHECKING:
    from sectio.cohort.job import Recipe
    from sectio.cohort.pool import Pool

_MODELS, _EXPORTS, _MANY = "Models", "Exports", "Many slides"


def _option(text: str, panel: str | None = None, *names: str, metavar: str | None = None) -> typer.models.OptionInfo:
    return typer.Option(*names, help=text, rich_help_panel=panel, metavar=metavar)


def segment(
    inputs: Annotated[list[Path], typer.Argument(help="Slides, folders, or lists (.csv, .txt).", readable=False)],
    out: Annotated[Path, _option("The folder for the results.", None, "--out", "-o")],
    tumor: Annotated[str | None, _option("Score tumor too. Only for colorectal H&E.", metavar="colorectal")] = None,
    um_per_px: Annotated[
        float | None, _option("The pixel size in µm. With several slides, only for those without a plausible one.")
    ] = None,
    keep_pen: Annotated[bool, _option("Leave tissue under pen in the outlines.", None, "--keep-pen")] = False,
    min_section_mm2: Annotated[float, _option("Drop smaller sections.")] = Options.min_section_mm2,
    model: Annotated[str, _option("The tissue model.", _MODELS, metavar="NAME_OR_PATH")] = Options.model,
    tumor_model: Annotated[str | None, _option("Score tumor with this model.", _MODELS, metavar="NAME_OR_PATH")] = None,
    tta: Annotated[bool, _option("Average tumor over eight flips and turns. Slower.", _MODELS, "--tta")] = False,
    device: Annotated[str, _option("auto, cpu, mps, cuda or cuda:N.", _MODELS)] = Options.device,
    server: Annotated[
        str | None, _option("Run the models on a Sectio server. Set SECTIO_TOKEN.", _MODELS, metavar="HOST:PORT")
    ] = None,
    export: Annotated[
        list[str] | None, _option(f"Also write any of: {', '.join(FORMAT_NAMES)}.", _EXPORTS, metavar="FORMAT,...")
    ] = None,
    patch_px: PatchPx = ExportSettings.patch_px,
    patch_um_per_px: PatchUmPerPx = ExportSettings.patch_um_per_px,
    min_tissue: MinTissue = ExportSettings.min_tissue,
    mask_um_per_px: MaskUmPerPx = ExportSettings.mask_um_per_px,
    section_um_per_px: SectionUmPerPx = ExportSettings.section_um_per_px,
    jobs: Annotated[int | None, _option("The most slides at once. Cores and memory limit it too.", _MANY)] = None,
    timeout: Annotated[
        float, _option("Give up on a slide that makes no progress for this long.", _MANY, metavar="MINUTES")
    ] = 10,
    scheduler: Annotated[str | None, _option("Run on a Dask cluster.", _MANY, metavar="ADDRESS")] = None,
) -> None:
    """Outline the tissue, pen and cross-sections on slides. A second run skips what is done."""
    from sectio.cohort.job import Recipe
    from sectio.cohort.segmenters import LocalSegmenter, RemoteSegmenter

    if tumor is not None and tumor.strip().lower() != "colorectal":
        raise SectioError(f"--tumor takes only 'colorectal', not '{tumor}'. Give a model of your own as --tumor-model.")
    tumor_model = tumor_model if tumor is None or tumor_model else "colorectal"
    if tta and tumor_model is None:
        raise SectioError("--tta applies to tumor scoring only. Add --tumor colorectal.")
    if scheduler:
        if server or jobs:
            raise SectioError("--scheduler goes with neither --server nor --jobs: the cluster's workers do the work.")
        model, tumor_model = _from_anywhere(model), tumor_model and _from_anywhere(tumor_model)
    recipe = Recipe(
        options=Options(model, tumor_model, device, keep_pen, min_section_mm2, tta),
        fallback_um_per_px=um_per_px,
        formats=parse_formats(",".join(export)) if export else (),
        export_settings=ExportSettings(patch_px, patch_um_per_px, min_tissue, mask_um_per_px, section_um_per_px),
        segmenter=RemoteSegmenter(server) if server else LocalSegmenter(),
    )
    run_and_report(inputs, out, recipe, jobs, timeout, scheduler)


def run_and_report(
    inputs: list[Path],
    out: Path,
    recipe: Recipe,
    jobs: int | None = None,
    timeout: float = 10,
    scheduler: str | None = None,
) -> None:
    from sectio.cli.display import ProgressDisplay, print_summary
    from sectio.cohort.inputs import find_slides, is_single_slide
    from sectio.cohort.run import run_cohort
    from sectio.slides.limits import PLAUSIBLE_RANGE, is_plausible

    um_per_px = recipe.fallback_um_per_px
    if um_per_px is not None and not is_plausible(um_per_px):
        raise SectioError(f"--um-per-px must be {PLAUSIBLE_RANGE}, not {um_per_px:g}.")
    alone = is_single_slide(inputs)
    with ProgressDisplay() as display:
        slides = find_slides(inputs)
        if alone:
            if slides[0].problem:
                raise SectioError(slides[0].problem)
            slides = [replace(slides[0], um_per_px=um_per_px)]
        display.progress("Waiting for the cluster" if scheduler else "Loading the models", 0)
        with closing(_pool(jobs, timeout, scheduler)) as pool:
            run = run_cohort(slides, out, recipe, pool, display, alone)
    print_summary(run, out, um_per_px_given=um_per_px is not None and not alone)
    if run.interrupted or any(entry.failure for entry in run.entries):
        raise typer.Exit(130 if run.interrupted else 1)


def _pool(jobs: int | None, timeout: float, scheduler: str | None) -> Pool:
    from sectio.cohort.cluster import DaskPool
    from sectio.cohort.pool import LocalPool

    if jobs is not None and jobs < 1:
        raise SectioError(f"--jobs must be 1 or more, not {jobs}.")
    if not 0 < timeout <= 10_000:
        raise SectioError(f"--timeout must be above 0 and at most 10000 minutes, not {timeout:g}.")
    return DaskPool(scheduler, timeout * 60) if scheduler else LocalPool(jobs, timeout * 60)


def _from_anywhere(model: str) -> str:
    """A cluster's workers have another working folder."""
    from sectio.models.folder import BUNDLED

    is_bundled = model.lower() in (path.name for path in BUNDLED.iterdir())
    return model if is_bundled or not Path(model).exists() else str(Path(model).absolute())
