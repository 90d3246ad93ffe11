"""The work on one slide, the same on this machine and on a cluster. It writes a draft, and publishes nothing."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Literal

from sectio.cohort.inputs import SlideInput
from sectio.cohort.segmenters import LocalSegmenter, Segmenter
from sectio.exports.publishing import Draft
from sectio.exports.record import Record, Source, write_record
from sectio.exports.saved import describe, load_result, write_outlines
from sectio.exports.settings import ExportSettings
from sectio.geometry.frames import Frame
from sectio.options import Options
from sectio.progress import Progress
from sectio.result import Result

if TYPE_CHECKING:
    from sectio.slides.files import FileSlide


@dataclass(frozen=True)
class Recipe:
    """What a run does to every slide."""

    options: Options = field(default_factory=Options)
    fallback_um_per_px: float | None = None
    formats: tuple[str, ...] = ()
    export_settings: ExportSettings = field(default_factory=ExportSettings)
    segmenter: Segmenter = field(default_factory=LocalSegmenter)


@dataclass(frozen=True)
class Job:
    slide: SlideInput
    out: Path
    folder: str
    flat_name: str
    """For the exports that keep all slides in one folder."""
    recipe: Recipe
    formats: tuple[str, ...]
    """Those that are still to be written."""
    saved: Record | None = None
    """The result to export from, in place of segmenting again."""

    def stamp(self) -> str:
        """All that an export depends on, besides the result."""
        return f"{self.flat_name} {self.recipe.export_settings!r}"


def run_job(job: Job, progress: Progress) -> tuple[Record, Draft]:
    # The process that hands out jobs imports this module too, and has no use for the readers.
    from sectio.slides.files import open_slide

    draft = Draft(job.out, job.folder)
    progress("Opening the slide", 0)
    with open_slide(job.slide.path, job.slide.um_per_px, job.recipe.fallback_um_per_px) as slide:
        if job.saved:
            record, result = job.saved, load_result(job.out / job.folder)
        else:
            result = job.recipe.segmenter.segment(slide, job.recipe.options, progress)
            progress("Writing the results", 0)
            with draft.part("outlines") as root:
                write_outlines(result, root / job.folder)
                record = describe(result, _source(job, result.frame), root / job.folder)
            add_record(draft, record)
        _export(job, slide, result, draft, progress)
    return record, draft


def add_record(draft: Draft, record: Record) -> None:
    with draft.part("record") as root:
        write_record(record, root / draft.folder)


def _export(job: Job, slide: "FileSlide", result: Result, draft: Draft, progress: Progress) -> None:
    for name in job.formats:
        from sectio.exports.formats import write_exports
        from sectio.exports.job import ExportJob
        from sectio.exports.outlines import Outlines

        settings = job.recipe.export_settings
        with draft.part(name, job.stamp()) as root:
            write_exports(
                [name], ExportJob(slide, Outlines.of(result), root, job.folder, job.flat_name, settings, progress)
            )


def _source(job: Job, frame: Frame) -> Source:
    slide = job.slide
    origin: Literal["file", "override", "fallback"] = "file"
    if slide.um_per_px is not None:
        origin = "override"
    elif frame.um_per_px_x == frame.um_per_px_y == job.recipe.fallback_um_per_px:
        origin = "fallback"
    return Source(
        name=slide.name,
        path=str(slide.path),
        size_bytes=slide.size_bytes,
        modified_ns=slide.modified_ns,
        pixel_size_from=origin,
    )
