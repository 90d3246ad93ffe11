"""What an earlier run has already done for a slide."""

from collections.abc import Sequence
from dataclasses import replace

from sectio.cohort.job import Job, add_record
from sectio.errors import SectioError
from sectio.exports.ledger import Ledger
from sectio.exports.publishing import Draft, check_replaceable
from sectio.exports.record import RECORD, Record
from sectio.exports.saved import OUTLINE_FILES
from sectio.models.card import ModelIdentity
from sectio.options import Options


def what_is_left(job: Job, record: Record | None, models: Sequence[ModelIdentity]) -> Job:
    """The job without what is done. Raises `SectioError` if it is certain to fail, so that no time is spent on it."""
    if job.slide.problem:
        raise SectioError(job.slide.problem)
    folder = job.out / job.folder
    if record and is_current(job, record, models) and all((folder / name).exists() for name in OUTLINE_FILES):
        ledger = Ledger.read(folder)
        missing = tuple(name for name in job.formats if not ledger.has(folder, name, job.stamp()))
        return replace(job, formats=missing, saved=_follow_move(job, record))
    check_replaceable(folder, (*OUTLINE_FILES, RECORD))
    return job


def is_current(job: Job, record: Record, models: Sequence[ModelIdentity]) -> bool:
    """Whether the record came from the same file, pixel size, models and options."""
    return (
        (record.slide.size_bytes, record.slide.modified_ns) == (job.slide.size_bytes, job.slide.modified_ns)
        and _same_pixel_size(job, record)
        and {model.sha256 for model in record.models} == {model.sha256 for model in models}
        and _decisive(record.options) == _decisive(job.recipe.options)
    )


def _same_pixel_size(job: Job, record: Record) -> bool:
    used = {record.frame.um_per_px_x, record.frame.um_per_px_y}
    if job.slide.um_per_px is not None:
        return used == {job.slide.um_per_px}
    if record.slide.pixel_size_from == "fallback":
        return used == {job.recipe.fallback_um_per_px}
    return record.slide.pixel_size_from == "file"


def _decisive(options: Options) -> Options:
    """A model counts by its content, not by its path, and the device does not count."""
    return replace(options, model="", tumor_model=None, device="")


def _follow_move(job: Job, record: Record) -> Record:
    """Keep the slide's path up to date, since later exports read its pixels."""
    folder = job.out / job.folder
    if record.slide.path == str(job.slide.path) or not Ledger.read(folder).may_replace(folder, RECORD):
        return record
    record = record.model_copy(update={"slide": record.slide.model_copy(update={"path": str(job.slide.path)})})
    draft = Draft(job.out, job.folder)
    add_record(draft, record)
    draft.publish()
    return record
