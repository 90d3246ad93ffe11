"""`sectio export`, and the export options that it shares with `sectio segment`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from sectio.errors import SectioError
from sectio.exports.settings import FORMAT_NAMES, ExportSettings, parse_formats

_PANEL = "Exports"
PatchPx = Annotated[int, typer.Option(help="A patch's side in pixels, for trident and clam.", rich_help_panel=_PANEL)]
PatchUmPerPx = Annotated[float, typer.Option(help="The patches' scale: 0.5 is 20x, 1 is 10x.", rich_help_panel=_PANEL)]
MinTissue = Annotated[float, typer.Option(help="The least fraction of a patch that is tissue.", rich_help_panel=_PANEL)]
MaskUmPerPx = Annotated[float, typer.Option(help="The masks' scale.", rich_help_panel=_PANEL)]
SectionUmPerPx = Annotated[
    float | None,
    typer.Option(help="The section images' scale.", show_default="full resolution", rich_help_panel=_PANEL),
]


def export(
    source: Annotated[
        Path, typer.Argument(help="An output folder, one slide's folder in it, a GeoJSON file or a folder of them.")
    ],
    formats: Annotated[
        list[str],
        typer.Option("--export", "--format", metavar="FORMAT,...", help=f"Any of: {', '.join(FORMAT_NAMES)}."),
    ],
    out: Annotated[
        Path | None, typer.Option("--out", "-o", help="The output folder.", show_default="that of the results")
    ] = None,
    slides: Annotated[
        Path | None,
        typer.Option(
            "--slides", "--slide", help="A slide, folder or list, where slides have moved or have no results."
        ),
    ] = None,
    um_per_px: Annotated[float | None, typer.Option(help="The pixel size in µm, for slides without results.")] = None,
    patch_px: PatchPx = ExportSettings.patch_px,
    patch_um_per_px: PatchUmPerPx = ExportSettings.patch_um_per_px,
    min_tissue: MinTissue = ExportSettings.min_tissue,
    mask_um_per_px: MaskUmPerPx = ExportSettings.mask_um_per_px,
    section_um_per_px: SectionUmPerPx = ExportSettings.section_um_per_px,
) -> None:
    """Export saved results, or GeoJSON corrected in QuPath, for other tools. Nothing is segmented again."""
    from rich.console import Console
    from rich.progress import track

    from sectio.cohort.failures import DiskFullError, explain
    from sectio.cohort.inputs import find_slides, is_single_slide
    from sectio.cohort.job import Recipe
    from sectio.cohort.reexport import plan, run_task
    from sectio.exports.clam import publish_slide_list
    from sectio.exports.publishing import claim
    from sectio.progress import ignore_progress

    settings = ExportSettings(patch_px, patch_um_per_px, min_tissue, mask_um_per_px, section_um_per_px)
    recipe = Recipe(fallback_um_per_px=um_per_px, formats=parse_formats(",".join(formats)), export_settings=settings)
    if not recipe.formats:
        raise SectioError(f"Name a format with --export: {', '.join(FORMAT_NAMES)}.")
    found = find_slides([slides]) if slides else []
    if found and found[0].problem and len(found) == 1:
        raise SectioError(found[0].problem)
    if slides and is_single_slide([slides]):
        found = [replace(found[0], um_per_px=um_per_px)]
    tasks = plan(source, out, found, recipe)

    console, out, failed = Console(stderr=True), tasks[0].job.out, 0
    with claim(out):
        for task in track(tasks, "Exporting", console=console, transient=True, disable=not console.is_terminal):
            try:
                messages = run_task(task, ignore_progress)
            except (SectioError, OSError) as error:
                if isinstance(failure := explain(error), DiskFullError):
                    raise failure from error
                failed += 1
                messages = [f"Failed. {failure}"]
            for message in messages:
                console.out(f"{task.job.slide.name}: {message}", highlight=False)
        publish_slide_list(out)
    print(f"Exported {', '.join(recipe.formats)} for {len(tasks) - failed} of {len(tasks)} slides to {out}")
    if failed:
        raise typer.Exit(1)
