"""The geometry that exports are made of, whether it was just segmented or corrected by the user."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field

import shapely
from shapely import MultiPolygon

from sectio.geometry.frames import Frame
from sectio.geometry.polygons import clean, unite
from sectio.result import Result


@dataclass(frozen=True)
class Outlines:
    """In the frame's full-resolution pixels."""

    sections: Mapping[int, MultiPolygon]
    """By their number. They do not overlap."""
    pen: MultiPolygon = field(default_factory=MultiPolygon)
    classes: Mapping[str, MultiPolygon] = field(default_factory=dict)
    keep_pen: bool = False
    """Whether the user chose to keep tissue under pen in its section."""

    @classmethod
    def of(cls, result: Result) -> "Outlines":
        regions = defaultdict(list)
        for section in result.sections:
            for region in section.regions:
                regions[region.name].append(region.geometry)
        return cls(
            {section.number: section.geometry for section in result.sections},
            result.pen,
            {name: unite(parts) for name, parts in regions.items()},
            result.options.keep_pen,
        )

    def sections_without_pen(self) -> dict[int, MultiPolygon]:
        if not self.keep_pen:
            return dict(self.sections)
        return {number: clean(outline.difference(self.pen)) for number, outline in self.sections.items()}


def uncropped(outline: MultiPolygon, frame: Frame) -> MultiPolygon:
    """From QuPath's coordinates to those of the file's whole level 0, which every other tool here uses."""
    return clean(shapely.affinity.translate(outline, frame.origin_x, frame.origin_y))
