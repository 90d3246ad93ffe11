"""The work on one slide, for `segment` and `export` alike, here or on a cluster. It drafts, and publishes nothing."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple, Protocol

from shapely import MultiPolygon

import sectio
from sectio.cohort.identity import fingerprint
from sectio.cohort.inputs import SlideInput, with_size
from sectio.cohort.worker import DiskFullError, Supervisor, UnexpectedError, explain
from sectio.errors import ModelError, ResourceError, SectioError
from sectio.exports import PATCH_FORMATS, ExportSettings
from sectio.exports.job import ExportJob, write_export
from sectio.exports.publishing import Draft
from sectio.exports.saved import add_result
from sectio.exports.shapes import Outlines
from sectio.geometry.frames import Frame
from sectio.options import Options
from sectio.progress import Progress
from sectio.result import ModelIdentity, Result, Task
from sectio.result.classes import BLUR
from sectio.result.record import Record, Source, load_result, sha256_of
from sectio.slides.slide import Slide

if TYPE_CHECKING:
    from sectio.slides.files import FileSlide

BY_USER = "corrected"
"""Ends the stamp of an export that follows the user's own GeoJSON or choice of sections."""
_COMPUTING = ("pipeline.py", "arrangement", "geometry", "models", "result", "slides", "tissue", "tumor")
_BYTES_PER_SLIDE, _BYTES_PER_MM2 = 300_000_000, 400_000


@cache
def code_sha256() -> str:
    """Of the code that decides a result. Two installations may differ in it and have one version number."""
    root, digest = Path(sectio.__file__).parent, hashlib.sha256()
    files = (file for file in root.rglob("*.py") if file.relative_to(root).parts[0] in _COMPUTING)
    for file in sorted(files, key=Path.as_posix):
        digest.update(file.read_bytes().replace(b"\r\n", b"\n"))
    return digest.hexdigest()


class Setup(NamedTuple):
    models: tuple[ModelIdentity, ...]
    version: str
    most_jobs: int
    """How many slides at once are worth it, given cores and memory enough."""


class Segmenter(Protocol):
    """Who runs the networks. It is pickled and sent to a worker process."""

    def check(self, options: Options) -> Setup:
        """Raises `SectioError` if no slide could be segmented with these options."""

    def segment(self, slide: Slide, options: Options, progress: Progress) -> Result: ...


class LocalSegmenter:
    def check(self, options: Options) -> Setup:
        from sectio.models.devices import choose_device
        from sectio.models.loading import find_weights, is_heavy

        # Each process holds the GPU's memory for itself, and two keep it busy while they take turns to read.
        most_jobs = 16 if choose_device(options.device).type == "cpu" else 2
        chosen = [find_weights(name, task) for task, name in _models_of(options)]
        most_jobs = 1 if any(is_heavy(each.card) for each in chosen) else most_jobs
        return Setup(tuple(each.identity() for each in chosen), sectio.__version__, most_jobs)

    def segment(self, slide: Slide, options: Options, progress: Progress) -> Result:
        from sectio.pipeline import segment_slide

        return segment_slide(slide, options, progress=progress)


@dataclass(frozen=True)
class RemoteSegmenter:
    address: str

    def check(self, options: Options) -> Setup:
        from sectio.rpc.client import describe_server
        from sectio.rpc.transport import TOKEN_VARIABLE

        server = describe_server(self.address, os.environ.get(TOKEN_VARIABLE, ""))
        if options.device.strip().lower().partition(":")[0] not in ("auto", *server.devices):
            choices = ", ".join(("auto", *server.devices))
            raise ResourceError(f"The server has no device '{options.device}'. Choose from: {choices}.")
        models = []
        for task, name in _models_of(options):
            offered = {model.name.lower(): model for model in server.models if model.task == task}
            if not (model := offered.get(name.lower())):
                raise ModelError(f"The server has no {task} model '{name}'. Choose from: {', '.join(offered)}.")
            models.append(ModelIdentity(task, model.name, model.sha256))
        return Setup(tuple(models), server.version, most_jobs=2)

    def segment(self, slide: Slide, options: Options, progress: Progress) -> Result:
        from sectio.rpc.client import segment_remote
        from sectio.rpc.transport import TOKEN_VARIABLE

        return segment_remote(slide, options, self.address, os.environ.get(TOKEN_VARIABLE, ""), progress=progress)


def _models_of(options: Options) -> list[tuple[Task, str]]:
    chosen: list[tuple[Task, str]] = [("tissue", options.model)]
    return chosen if options.tumor_model is None else [*chosen, ("tumor", options.tumor_model)]


@dataclass(frozen=True)
class RunSettings:
    """What a run does to a slide."""

    options: Options = field(default_factory=Options)
    fallback_um_per_px: float | None = None
    exports: Mapping[str, ExportSettings] = field(default_factory=dict)
    """By format."""
    segmenter: Segmenter = field(default_factory=LocalSegmenter)


@dataclass(frozen=True)
class Job:
    slide: SlideInput
    out: Path
    folder: str
    flat_name: str
    """For the exports that keep all slides in one folder."""
    recipe: RunSettings
    saved: Record | None = None
    """The slide's result, if that is not to be computed again."""
    annotations: Path | None = None
    """The GeoJSON to export from. Without one, the slide is segmented."""
    is_users: bool = False
    """Whether that GeoJSON lies outside the result's folder."""
    left_out: frozenset[int] = frozenset()
    """The sections that the exports are to skip."""
    version: str = sectio.__version__
    """Of the Sectio that runs the networks."""

    def stamp(self, name: str, annotations_sha256: str) -> str:
        """All that the export of this format depends on."""
        outlines = BY_USER if self.is_users or self.left_out else annotations_sha256[:16]
        return f"{self.flat_name} {self.recipe.exports[name]!r} {outlines}"


@dataclass
class Outcome:
    record: Record | None
    drafts: list[Draft] = field(default_factory=list)
    """The result's first, if it is new. Each export has its own, so that one that fails costs nothing else."""
    notices: list[str] = field(default_factory=list)
    failed_exports: dict[str, str] = field(default_factory=dict)


def run_job(job: Job, supervisor: Supervisor) -> Outcome:
    from sectio.slides.files import open_slide

    saved, progress = job.saved, supervisor.progress
    progress("Opening the slide", 0)
    source = with_size(job.slide)
    if saved and not source.size_bytes:
        raise SectioError(f"The slide is no longer to be had at {source.path}. Say where it is with --slides.")
    um_per_px = saved.frame.um_per_px_x if saved and saved.slide.pixel_size_from != "file" else source.um_per_px
    # Version 0.2.0 believed some pixel sizes that are now in doubt.
    fallback = saved.frame.um_per_px_x if saved else job.recipe.fallback_um_per_px
    with open_slide(source.location, um_per_px, fallback, scan=source.region) as slide:
        source = replace(source, fingerprint=fingerprint(source))
        if saved and not _is_same_slide(source, slide.frame, saved):
            raise SectioError(f"{source.path} differs from the slide that was segmented. Run sectio segment on it.")
        supervisor.reserve(_memory_for(slide.frame))
        outcome = Outcome(saved)
        if job.annotations is None:
            result = job.recipe.segmenter.segment(slide, job.recipe.options, progress)
            progress("Writing the results", 0)
            outcome.drafts.append(draft := Draft(job.out, job.folder))
            result = replace(result, sectio_version=job.version)
            outcome.record = add_result(
                draft, result, describe_source(source, slide.pixel_size_from), slide, code_sha256()
            )
            outlines, sha256 = Outlines.of(result), outcome.record.annotations_sha256
        else:
            sha256 = sha256_of(job.annotations)
            if saved and not job.is_users and sha256 == saved.annotations_sha256:
                outlines = Outlines.of(load_result(job.annotations.parent))
            else:
                keep_pen = saved is not None and saved.options.keep_pen
                outlines, outcome.notices = Outlines.read(job.annotations, slide.frame, keep_pen)
                if saved and BLUR in saved.mark_areas_mm2:
                    # If it is gone, the user deleted it, so it is not looked for again.
                    outlines = replace(outlines, marks={BLUR: MultiPolygon(), **outlines.marks})
        _export(job, slide, outlines.without(job.left_out), sha256, outcome, progress)
    return outcome


def describe_source(slide: SlideInput, pixel_size_from: str) -> Source:
    return Source.model_validate(vars(slide) | {"pixel_size_from": pixel_size_from})


def _export(
    job: Job, slide: "FileSlide", outlines: Outlines, sha256: str, outcome: Outcome, progress: Progress
) -> None:
    for_patches, say = cache(partial(outlines.for_patches, slide, progress=progress)), outcome.notices.append
    for name, settings in job.recipe.exports.items():
        draft = Draft(job.out, job.folder)
        try:
            chosen = for_patches(settings.keep_blur) if name in PATCH_FORMATS else outlines
            with draft.part(name, job.stamp(name, sha256)) as root:
                write_export(name, ExportJob(slide, chosen, root, job.folder, job.flat_name, settings, progress, say))
            outcome.drafts.append(draft)
        except Exception as error:
            if isinstance(failure := explain(error), DiskFullError | UnexpectedError):
                raise
            outcome.failed_exports[name] = str(failure)


def _is_same_slide(slide: SlideInput, frame: Frame, record: Record) -> bool:
    same_content = record.slide.fingerprint in ("", slide.fingerprint) and record.slide.size_bytes == slide.size_bytes
    return same_content and (frame.width, frame.height) == (record.frame.width, record.frame.height)


def _memory_for(frame: Frame) -> int:
    """What a slide needs beyond the models, if it is full of tissue."""
    area_mm2 = frame.width * frame.um_per_px_x * frame.height * frame.um_per_px_y / 1e6
    return round(_BYTES_PER_SLIDE + _BYTES_PER_MM2 * area_mm2)
