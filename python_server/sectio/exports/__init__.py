"""Results as files for other tools. Here are the formats' names and settings, which are quick to import."""

import math
import re
from dataclasses import dataclass

from sectio.errors import SectioError

PATCH_FORMATS = ("trident", "clam", "webdataset")
"""They keep all slides' files in one folder of their name."""
FORMAT_NAMES = ("mask", *PATCH_FORMATS, "asap", "sections", "stacks")


@dataclass(frozen=True)
class ExportSettings:
    patch_px: int = 256
    """A patch's side, at `patch_um_per_px`."""
    patch_um_per_px: float = 0.5
    min_tissue: float = 0.5
    """The least fraction of a patch that is tissue."""
    mask_um_per_px: float = 8.0
    section_um_per_px: float | None = None
    """None is the slide's full resolution."""
    patch_overlap_px: int = 0
    """How many of their pixels neighbouring patches share."""
    patches_within: str | None = None
    """A class, such as Tumor, that must cover `min_tissue` of each patch."""
    best_only: bool = False
    """Whether to leave out all but the best cut of each piece."""
    keep_blur: bool = False
    """Whether tissue that is out of focus gives patches too."""

    def __post_init__(self) -> None:
        if not 16 <= self.patch_px <= 65536 or self.patch_px % 1:
            raise SectioError(f"--patch-px must be from 16 to 65536, not {self.patch_px}.")
        if not 0 <= self.patch_overlap_px < self.patch_px or self.patch_overlap_px % 1:
            raise SectioError(
                f"--patch-overlap-px must be whole pixels, 0 to {self.patch_px - 1}, not {self.patch_overlap_px}."
            )
        if not 0 <= self.min_tissue <= 1:
            raise SectioError(f"--min-tissue must be a fraction from 0 to 1, not {self.min_tissue:g}.")
        for name in ("patch_um_per_px", "mask_um_per_px", "section_um_per_px"):
            scale = getattr(self, name)
            if scale is not None and not (math.isfinite(scale) and scale > 0):
                raise SectioError(f"--{name.replace('_', '-')} must be above 0, not {scale:g}.")


def parse_formats(text: str) -> tuple[str, ...]:
    """Names in any letter case, separated by commas, semicolons or spaces."""
    names = tuple(dict.fromkeys(re.findall(r"[^\s,;]+", text.lower())))
    for name in names:
        if name not in FORMAT_NAMES:
            raise SectioError(f'There is no export format "{name}". Choose from {", ".join(FORMAT_NAMES)}.')
    return names
