"""What a user chooses for one run, and the limits that a caller puts on its result."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from sectio.errors import SectioError

if TYPE_CHECKING:
    from shapely import MultiPolygon

SECTION_MODES = ("auto", "pieces", "one")


@dataclass(frozen=True)
class Options:
    model: str = "tissue"
    """The tissue model's name or folder."""
    tumor_model: str | None = None
    """The tumor model's name ("colorectal" or "semicol") or folder. Without one, tumor is not scored."""
    device: str = "auto"
    """One of auto, cpu, mps, cuda and cuda:N."""
    keep_pen: bool = False
    """Whether tissue under pen stays in its section's outline. Tumor is never scored under pen."""
    min_section_mm2: float = 0.05
    """Smaller sections are dropped, and counted."""
    tta: bool = False
    """Whether the tumor network averages over the eight flips and quarter turns."""
    sections: str = "auto"
    """What a section is: what the model tells apart ("auto"), each connected piece ("pieces"), or all ("one")."""
    blur: bool = False
    """Whether to read finer pixels and mark what is out of focus. Tumor scoring always does."""

    def __post_init__(self) -> None:
        if self.sections not in SECTION_MODES:
            raise SectioError(f"Sections cannot be '{self.sections}'. Choose from: {', '.join(SECTION_MODES)}.")
        if not (math.isfinite(self.min_section_mm2) and self.min_section_mm2 >= 0):
            raise SectioError(f"The smallest section must be 0 mm² or more, not {self.min_section_mm2}.")


@dataclass(frozen=True)
class FixedSection:
    """An outline that the result keeps as it is: it is measured and scored, and no new section overlaps it."""

    id: str
    geometry: MultiPolygon
    piece: int | None = None
    """The user's word: the sections with this number are one piece, which no other joins. None leaves it to Sectio."""
    best: bool = False
    """Whether the user chose it as its piece's best cut."""
    core: str | None = None
    """Its place in the user's grid, which makes the slide a tissue microarray."""
    name: str | None = None
    corrected: bool = False
    reviewed: bool = False


@dataclass(frozen=True)
class Scope:
    within: MultiPolygon | None = None
    """New sections and marks are confined to this, in full-resolution pixels. None is the whole slide."""
    fixed: tuple[FixedSection, ...] = ()
    excluded: MultiPolygon | None = None
    """What the user marked as unusable. It changes no outline, and is the mark `Ignore*` of the result."""
    cores: Mapping[str, MultiPolygon] = field(default_factory=dict)
    """The user's grid of a tissue microarray, by name. The tissue in each core is one section, and no other is new."""
    marks: Mapping[str, MultiPolygon] = field(default_factory=dict)
    """By class, as the user corrected them. Each replaces what the tissue model finds of its class."""


WHOLE_SLIDE = Scope()
