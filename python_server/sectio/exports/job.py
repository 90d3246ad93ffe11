"""What a format's writer is given, and the one call that runs any of them."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from sectio.exports import ExportSettings
from sectio.exports.shapes import Outlines
from sectio.progress import Progress

if TYPE_CHECKING:
    from sectio.slides.files import FileSlide


@dataclass(frozen=True)
class ExportJob:
    slide: "FileSlide"
    outlines: Outlines
    root: Path
    """The output folder."""
    name: str
    """The slide's own folder, as a path from `root`."""
    flat_name: str
    """The slide's name in folders that all slides share."""
    settings: ExportSettings
    progress: Progress
    say: Callable[[str], None]

    def new_file(self, *parts: str) -> Path:
        """A path under `root`, whose folder exists."""
        path = self.root.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


def write_export(name: str, job: ExportJob) -> None:
    # Their libraries are slow to import, and most runs export nothing.
    from sectio.exports import asap, mask, patch_files, section_images

    writers = {
        "mask": mask.write_masks,
        "trident": patch_files.write_trident,
        "clam": patch_files.write_clam,
        "webdataset": patch_files.write_shards,
        "asap": asap.write_asap,
        "sections": section_images.write_sections,
        "stacks": section_images.write_stacks,
    }
    job.progress(f"Exporting {name}", 0.0)
    writers[name](replace(job, outlines=job.outlines.best_cuts()) if job.settings.best_only else job)


def flat_names(names: Iterable[str]) -> dict[str, str]:
    """TRIDENT and CLAM find a slide's files by its stem. Slides that share a stem get their subfolders before it."""
    paths = {name: PurePosixPath(re.sub(r"(?i)(?<=[^/])\.ome$", "", _as_text(name))) for name in sorted(names)}
    stems = Counter(path.name.casefold() for path in paths.values())
    flat = {name: path.name for name, path in paths.items() if stems[path.name.casefold()] == 1}
    taken = {name.casefold() for name in flat.values()}
    for name, path in paths.items():
        if name not in flat:
            joined = "__".join(path.parts)
            while joined.casefold() in taken:
                joined += "_"
            flat[name] = joined
            taken.add(joined.casefold())
    return flat


def _as_text(name: str) -> str:
    """The name goes into HDF5, XML and CSV, which hold no stray bytes. Those are taken for Latin-1."""
    name = re.sub("[\udc80-\udcff]", lambda stray: chr(ord(stray[0]) - 0xDC00), name)
    return re.sub("[\x00-\x1f\x7f-\x9f\ud800-\udfff]", "_", name)
