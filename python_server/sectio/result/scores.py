"""Tumor scores, and the foci and class regions that they are measured on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shapely import MultiPolygon


@dataclass(frozen=True)
class ClassRegion:
    name: str
    geometry: MultiPolygon


@dataclass(frozen=True)
class Focus:
    """Tumor glands that lie close together."""

    number: int
    """Over the whole slide. 1 is the most suspicious."""
    geometry: MultiPolygon = field(repr=False)
    area_mm2: float
    tumor_score: float
    x: float
    """With `y`, its most suspicious point, in full-resolution pixels."""
    y: float
    verdict: str | None = None
    """None until it is reviewed."""


@dataclass(frozen=True)
class TumorScores:
    """Of one section or one slide. A number that would mean nothing is None, and `not_scored` says why."""

    class_areas_mm2: Mapping[str, float] = field(default_factory=dict)
    """Each is the area of the class's polygons."""
    tumor_score: float | None = None
    """The evidence of carcinoma, 0 to 1: the highest score of the foci, and 0 without any."""
    tumor_stroma_ratio: float | None = None
    """Tumor over Tumor and Stroma. It exists only if the score reaches the cut-off."""
    largest_focus_mm2: float | None = None
    most_suspicious_box: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom of the largest focus. Only results of format 1 have it, in place of foci."""
    not_scored: str | None = None
    tumor_fraction: float | None = None
    """Tumor over all epithelium: Tumor, Adenoma and Mucosa."""
    cut_off: float | None = None
    """The score from which the model calls for a look. None if its card states none."""

    @property
    def suspicious(self) -> bool:
        return self.tumor_score is not None and self.cut_off is not None and self.tumor_score >= self.cut_off
