"""Tumor scores, and the class regions that they are measured on."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from shapely import MultiPolygon


@dataclass(frozen=True)
class ClassRegion:
    name: str
    geometry: MultiPolygon


@dataclass(frozen=True)
class TumorScores:
    """Of one section or one slide. A number that would mean nothing is None, and `not_scored` says why."""

    class_areas_mm2: Mapping[str, float] = field(default_factory=dict)
    tumor_score: float | None = None
    """Tumor over all epithelium: Tumor, Adenoma and Mucosa."""
    tumor_stroma_ratio: float | None = None
    largest_focus_mm2: float | None = None
    most_suspicious_box: tuple[float, float, float, float] | None = None
    """Left, top, right and bottom, in full-resolution pixels."""
    not_scored: str | None = None
