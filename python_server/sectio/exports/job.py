"""The one loop that writes a slide's exports, and what it gives each format."""

import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING

from sectio.exports import ExportSettings
from sectio.exports.outlines import Outlines
from sectio.exports.publishing import Draft
from sectio.progress import Progress, ignore_progress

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
    settings: ExportSettings = field(default_factory=ExportSettings)
    progress: Progress = ignore_progress

    def new_file(self, *parts: str) -> Path:
        """A path under `root`, whose folder exists."""
        path = self.root.joinpath(*parts)
        path.parent.mkdir(parents=True, exist_ok=True)
        return path


def add_exports(
    draft: Draft,
    slide: "FileSlide",
    outlines: Outlines,
    flat_name: str,
    formats: Iterable[str],
    settings: ExportSettings,
    progress: Progress = ignore_progress,
) -> None:
    """Each format becomes a part of the draft, and so replaces its own earlier files."""
    for name in formats:
        progress(f"Exporting {name}", 0.0)
        with draft.part(name, settings.stamp(flat_name)) as root:
            _writer(name)(ExportJob(slide, outlines, root, draft.folder, flat_name, settings, progress))


def _writer(name: str) -> Callable[[ExportJob], None]:
    # Their libraries are slow to import, and most runs export nothing.
    from sectio.exports.asap import write_asap
    from sectio.exports.mask import write_masks
    from sectio.exports.patch_lists import write_clam, write_trident
    from sectio.exports.sections import write_sections

    return {
        "mask": write_masks,
        "trident": write_trident,
        "clam": write_clam,
        "asap": write_asap,
        "sections": write_sections,
    }[name]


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
