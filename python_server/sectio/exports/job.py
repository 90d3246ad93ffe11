"""What each export format is given."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from sectio.exports.outlines import Outlines
from sectio.exports.settings import ExportSettings
from sectio.progress import Progress, ignore_progress
from sectio.slides.files import FileSlide


@dataclass(frozen=True)
class ExportJob:
    slide: FileSlide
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


def flat_names(names: Iterable[str]) -> dict[str, str]:
    """TRIDENT and CLAM find a slide's files by its stem. Slides that share a stem get their subfolders before it."""
    paths = {name: PurePosixPath(re.sub(r"(?<=[^/])\.ome$", "", name, flags=re.IGNORECASE)) for name in sorted(names)}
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
