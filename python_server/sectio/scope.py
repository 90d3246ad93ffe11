"""Limits that a caller puts on one slide's result. Geometry is in full-resolution pixels."""

from dataclasses import dataclass

from shapely import MultiPolygon


@dataclass(frozen=True)
class FixedSection:
    """An outline that the result keeps as it is: it is measured and scored, and no new section overlaps it."""

    id: str
    geometry: MultiPolygon


@dataclass(frozen=True)
class Scope:
    within: MultiPolygon | None = None
    """New sections and pen are confined to this. None is the whole slide."""
    fixed: tuple[FixedSection, ...] = ()


WHOLE_SLIDE = Scope()
