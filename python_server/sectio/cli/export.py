"""`sectio export`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

import typer

from sectio.cli.arguments import options_from
from sectio.errors import SectioError
from sectio.exports import FORMAT_NAMES, ExportSettings, parse_formats

TIMEOUT_MINUTES = 10


@options_from(ExportSettings, panel="Exports")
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
        str | None,
        typer.Option(
            "--slides",
            "--slide",
            metavar="PATH_OR_URL",
            help="Where slides are that have moved or have no results. A list also limits the export to its slides.",
        ),
    ] = None,
    leave_out: Annotated[
        Path | None, typer.Option(metavar="TABLE", help="Skip these slides and sections, as saved from the report.")
    ] = None,
    um_per_px: Annotated[float | None, typer.Option(help="The pixel size in µm, for slides without results.")] = None,
    *,
    settings: ExportSettings,
) -> None:
    """Export saved results, or GeoJSON corrected in QuPath, for other tools. Nothing is segmented again."""
    from sectio.cli.display import ProgressDisplay, counted, failure_lines, print_lines
    from sectio.cohort import reexport
    from sectio.cohort.inputs import find_slides, is_list
    from sectio.cohort.pools import LocalPool
    from sectio.cohort.slide_job import RunSettings
    from sectio.exports.csv_files import Entry

    recipe = RunSettings(
        fallback_um_per_px=um_per_px, exports=dict.fromkeys(parse_formats(",".join(formats)), settings)
    )
    if not recipe.exports:
        raise SectioError(f"Name a format with --export: {', '.join(FORMAT_NAMES)}.")
    with ProgressDisplay() as display:
        found = find_slides([slides], display.say, um_per_px) if slides else []
        jobs = reexport.find_jobs(source, out, found, recipe)
        entries: list[Entry] = []
        if leave_out:
            jobs = reexport.leave_out(jobs, leave_out)
        if only_listed := slides is not None and is_list(slides) and not jobs[0].is_users:
            kept, entries = reexport.keep_to(jobs, found)
            if not kept:
                raise SectioError(f"No slide in {slides} has a result in {source}.")
            if len(kept) < len(jobs):
                display.say(f"Passing over {counted(len(jobs) - len(kept), 'slide')} that the list does not name.")
            jobs = kept
        with closing(LocalPool(None, TIMEOUT_MINUTES * 60)) as pool:
            entries += reexport.run_exports(jobs, only_listed, pool, display)
    done = sum(not entry.failure for entry in entries)
    summary = f"Exported {', '.join(recipe.exports)} for {done} of {counted(len(entries), 'slide')} to {jobs[0].out}"
    print_lines([summary, *failure_lines(entries)])
    if done < len(entries):
        raise typer.Exit(1)
