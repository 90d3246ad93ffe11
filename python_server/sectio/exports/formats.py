"""The formats that `--export` offers."""

from collections.abc import Callable, Iterable

from sectio.exports.asap import write_asap
from sectio.exports.clam import write_clam
from sectio.exports.job import ExportJob
from sectio.exports.mask import write_masks
from sectio.exports.sections import write_sections
from sectio.exports.trident import write_trident

FORMATS: dict[str, Callable[[ExportJob], None]] = {
    "mask": write_masks,
    "trident": write_trident,
    "clam": write_clam,
    "asap": write_asap,
    "sections": write_sections,
}


def write_exports(formats: Iterable[str], job: ExportJob) -> None:
    for name in formats:
        job.progress(f"Exporting {name}", 0.0)
        FORMATS[name](job)
