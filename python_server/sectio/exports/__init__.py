"""Results as files for other tools. Here are the formats' names and settings, which are quick to import."""

import math
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated

from sectio.errors import SectioError

PATCH_FORMATS = ("trident", "clam", "webdataset")
"""They keep all slides' files in one folder of their name."""
FORMAT_NAMES = ("mask", *PATCH_FORMATS, "asap", "sections", "stacks")


@dataclass(frozen=True)
class ExportSettings:
    """Each field is an option of the command line. Ledgers store the `repr`."""

    patch_px: Annotated[int, "A patch's side in pixels."] = 256
    patch_um_per_px: Annotated[float, "The patches' scale: 0.5 is 20x, 1 is 10x."] = 0.5
    min_tissue: Annotated[float, "The least fraction of a patch that is tissue."] = 0.5
    mask_um_per_px: Annotated[float, "The masks' scale."] = 8.0
    section_um_per_px: Annotated[float | None, "The scale of section images and stacks, if not the slide's."] = None
    patch_overlap_px: Annotated[int, "How many pixels neighbouring patches share."] = 0
    patches_within: Annotated[str | None, "Only patches of this class, such as Tumor."] = None
    best_only: Annotated[bool, "Export only the best cut of each piece of tissue."] = False
    keep_blur: Annotated[bool, "Cut patches where tissue is out of focus too."] = False

    def __post_init__(self) -> None:
        side, overlap = self.patch_px, self.patch_overlap_px
        if not 16 <= side <= 65536 or side % 1:
            raise SectioError(f"A patch's side must be from 16 to 65536 pixels, not {side}.")
        if not 0 <= overlap < side or overlap % 1:
            raise SectioError(f"The patches' overlap must be whole pixels, 0 to {side - 1}, not {overlap}.")
        if not 0 <= self.min_tissue <= 1:
            raise SectioError(f"A patch's least tissue must be a fraction from 0 to 1, not {self.min_tissue:g}.")
        for what in ("patch", "mask", "section"):
            if (scale := getattr(self, f"{what}_um_per_px")) is not None and not 0 < scale < math.inf:
                raise SectioError(f"A {what}'s scale must be above 0 µm/px, not {scale:g}.")


def need_blur(exports: Mapping[str, ExportSettings]) -> bool:
    """Whether one of these, by format, must know what is out of focus."""
    return any(name in PATCH_FORMATS and not settings.keep_blur for name, settings in exports.items())


def parse_formats(text: str) -> tuple[str, ...]:
    """Names in any letter case, separated by commas, semicolons or spaces."""
    names = tuple(dict.fromkeys(re.findall(r"[^\s,;]+", text.lower())))
    for name in names:
        if name not in FORMAT_NAMES:
            raise SectioError(f'There is no export format "{name}". Choose from {", ".join(FORMAT_NAMES)}.')
    return names
