"""The work on one slide, for `segment` and `export` alike, here or on a cluster. It drafts, and publishes nothing."""

import hashlib
import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import NamedTuple

import sectio
from sectio.cohort.identity import fingerprint
from sectio.cohort.inputs import SlideInput, with_size
from sectio.cohort.worker import DiskFullError, Supervisor, UnexpectedError, explain
from sectio.errors import ModelError, ResourceError, SectioError
from sectio.exports import ExportSettings, need_blur
from sectio.exports.corrected import read_corrected
from sectio.exports.job import ExportJob, without, write_export
from sectio.exports.publishing import Draft
from sectio.exports.report import write_close_ups
from sectio.geometry.frames import Frame
from sectio.options import Options
from sectio.progress import Progress
from sectio.result import ModelIdentity, Record, Result, Source, Task
from sectio.result.classes import BLUR
from sectio.result.storage import load_result, read_record, sha256_of, write_outlines, write_record
from sectio.result.table import build
from sectio.rpc.transport import TOKEN_VARIABLE
from sectio.slides.files import FileSlide, open_slide
from sectio.slides.slide import Slide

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


class LocalSegmenter:
    """Runs the networks. It is pickled and sent to a worker process, which alone imports torch."""

    def check(self, options: Options) -> Setup:
        """Raises `SectioError` if no slide could be segmented with these options."""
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
    segmenter: LocalSegmenter | RemoteSegmenter = field(default_factory=LocalSegmenter)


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
    gains_blur: bool = False
    """Whether the blur that is found for patches goes into the saved result."""
    renewals: Mapping[str, ExportSettings] = field(default_factory=dict)
    """The outdated exports that earlier runs asked for."""

    def stamp(self, settings: ExportSettings, annotations_sha256: str) -> str:
        """All that an export depends on."""
        return f"{self.flat_name} {settings!r} {annotations_sha256[:16]}"


@dataclass
class Outcome:
    record: Record | None = None
    """If it is new."""
    drafts: list[Draft] = field(default_factory=list)
    """The new result's first. Each export has its own, so that one that fails costs nothing else."""
    notices: list[str] = field(default_factory=list)
    failed_exports: dict[str, str] = field(default_factory=dict)


def run_job(job: Job, supervisor: Supervisor) -> Outcome:
    saved, progress, outcome = job.saved, supervisor.progress, Outcome()
    progress("Opening the slide", 0)
    source = with_size(job.slide)
    if saved and not source.size_bytes:
        raise SectioError(f"The slide is no longer to be had at {source.path}. Say where it is with --slides.")
    um_per_px = saved.frame.um_per_px_x if saved and saved.source.pixel_size_from != "file" else source.um_per_px
    # Version 0.2.0 believed some pixel sizes that are now in doubt.
    fallback = saved.frame.um_per_px_x if saved else job.recipe.fallback_um_per_px
    with open_slide(source.location, um_per_px, fallback, scan=source.region) as slide:
        source = replace(source, fingerprint=fingerprint(source), pixel_size_from=slide.pixel_size_from)
        if saved and not _is_same_slide(source, slide.frame, saved):
            raise SectioError(f"{source.path} differs from the slide that was segmented. Run sectio segment on it.")
        supervisor.reserve(_memory_for(slide.frame))
        if job.annotations:
            result = _read_result(job, job.annotations, slide.frame, outcome.notices)
        else:
            result = job.recipe.segmenter.segment(slide, job.recipe.options, progress)
            result = replace(result, source=build(Source, vars(source)), code_sha256=code_sha256())
        if need_blur({**job.renewals, **job.recipe.exports}) and not result.options.blur and BLUR not in result.marks:
            from sectio.pipeline import add_blur

            result = add_blur(result, slide, progress)
        if job.gains_blur or not job.annotations:
            progress("Writing the results", 0)
            outcome.drafts.append(draft := Draft(job.out, job.folder))
            outcome.record = add_result(draft, result, slide)
            result = replace(result, annotations_sha256=outcome.record.annotations_sha256)
        _export(job, slide, result, outcome, progress)
    return outcome


def add_result(draft: Draft, result: Result, slide: Slide) -> Record:
    with draft.part("outlines") as root:
        result = write_outlines(result, root / draft.folder)
        write_close_ups(result, slide, root / draft.folder)
    with draft.part("record") as root:
        write_record(result, root / draft.folder)
    return read_record(root / draft.folder)


def _read_result(job: Job, annotations: Path, frame: Frame, notices: list[str]) -> Result:
    saved, sha256 = job.saved, sha256_of(annotations)
    if saved and not job.is_users and sha256 == saved.annotations_sha256:
        return load_result(annotations.parent)
    result = read_corrected(annotations, frame, saved)
    notices += result.notices
    return replace(result, annotations_sha256=sha256)


def _export(job: Job, slide: FileSlide, whole: Result, outcome: Outcome, progress: Progress) -> None:
    kept, say = without(whole, job.left_out), outcome.notices.append
    for name, settings in {**job.renewals, **job.recipe.exports}.items():
        result, draft = whole if name in job.renewals else kept, Draft(job.out, job.folder)
        stamp = job.stamp(settings, BY_USER if job.is_users or result is not whole else whole.annotations_sha256)
        try:
            with draft.part(name, stamp) as root:
                write_export(name, ExportJob(slide, result, root, job.folder, job.flat_name, settings, progress, say))
            outcome.drafts.append(draft)
        except Exception as error:
            if isinstance(failure := explain(error), DiskFullError | UnexpectedError):
                raise
            outcome.failed_exports[name] = str(failure)


def _is_same_slide(slide: SlideInput, frame: Frame, record: Record) -> bool:
    same_content = record.source.fingerprint in ("", slide.fingerprint)
    size = record.source.size_bytes, record.frame.width, record.frame.height
    return same_content and size == (slide.size_bytes, frame.width, frame.height)


def _memory_for(frame: Frame) -> int:
    """What a slide needs beyond the models, if it is full of tissue."""
    area_mm2 = frame.width * frame.um_per_px_x * frame.height * frame.um_per_px_y / 1e6
    return round(_BYTES_PER_SLIDE + _BYTES_PER_MM2 * area_mm2)
