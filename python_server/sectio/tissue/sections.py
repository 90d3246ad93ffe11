"""From a model's maps to measured, numbered sections that respect the caller's scope."""

from dataclasses import dataclass, replace

import numpy as np
from shapely import MultiPolygon, Polygon, STRtree

from sectio.geometry.frames import Frame, Region
from sectio.geometry.outlines import outline_labels, outline_mask
from sectio.geometry.polygons import clean, reading_order, subtract, unite
from sectio.options import Options, Scope
from sectio.result import Section
from sectio.result.classes import IGNORE, PEN
from sectio.tissue.model import SMALLEST_FRAGMENT_MM2, TissueMaps
from sectio.tissue.separation import separate

SLIVER_UM = 100
"""What a fixed section leaves over counts as tissue only if it is somewhere wider than this."""


@dataclass(frozen=True)
class FoundSections:
    sections: tuple[Section, ...]
    marks: dict[str, MultiPolygon]
    """On the whole slide, whatever the scope."""
    dropped: int
    doubtful: bool
    outside: tuple[MultiPolygon, ...] = ()
    """The slide's other sections: those that lie mostly beyond the scope, and that no fixed one stands for."""


def find_sections(maps: TissueMaps, region: Region, frame: Frame, options: Options, scope: Scope) -> FoundSections:
    """Sections are separated on the whole slide, with the tissue under pen, and only then cut to size."""
    marks = {name: outline_mask(mask, region, frame) for name, mask in maps.marks.items()} | dict(scope.marks)
    if scope.excluded:
        marks[IGNORE] = scope.excluded
    pen = marks.get(PEN, MultiPolygon())
    if scope.cores:
        outlines, doubtful = _in_cores(outline_mask(maps.tissue, region, frame), list(scope.cores.values())), False
    else:
        labels, doubtful = separate(maps, region.um_per_px, options.sections)
        outlines = list(outline_labels(labels, region, frame).values())
        del labels
    taken = STRtree([fixed.geometry for fixed in scope.fixed])
    outside: tuple[MultiPolygon, ...] = ()
    if scope.within is not None:
        whole, outlines = outlines, [clean(outline & scope.within) for outline in outlines]
        beyond = [each for each, part in zip(whole, outlines, strict=True) if part.area < each.area / 2]
        outside = tuple(each for each in beyond if not (each & _near(each, taken)).area)
    if scope.fixed:
        outlines = [_left_over(outline, _near(outline, taken), frame, options) for outline in outlines]

    found = [
        replace(_measure(outline, pen, frame, options.keep_pen), core=core)
        for outline, core in zip(outlines, scope.cores or [None] * len(outlines), strict=True)
    ]
    # What pen leaves nothing of is counted as dropped too.
    found = [section for section in found if section.area_mm2 or section.pen_area_mm2]
    sections = [section for section in found if section.area_mm2 and section.area_mm2 >= options.min_section_mm2]
    dropped = len(found) - len(sections)
    sections += [replace(_measure(fixed.geometry, pen, frame, True), fixed_id=fixed.id) for fixed in scope.fixed]
    order = reading_order([section.geometry for section in sections])
    numbered = tuple(replace(sections[index], number=number) for number, index in enumerate(order, start=1))
    return FoundSections(numbered, marks, dropped, doubtful and len(sections) > len(scope.fixed), outside)


def _in_cores(tissue: MultiPolygon, cores: list[MultiPolygon]) -> list[MultiPolygon]:
    """The tissue in each of the user's cores. Where they overlap, it goes to the nearest centre."""
    parts, others, outlines = STRtree(tissue.geoms), STRtree(cores), []
    middles = [complex(*core.centroid.coords[0]) if core else 0j for core in cores]
    for index, core in enumerate(cores):
        outline = clean(_near(core, parts) & core)
        for other in set(others.query(core, "intersects")) - {index}:
            # The rival's side of the line half way between them. Two in one place get a half each.
            step = middles[other] - middles[index] or (other - index) * 1e-6
            away = step / abs(step) * (core.length + cores[other].length)
            corners = middles[index] + step / 2 + away * np.array([1j, -1j, 1 - 1j, 1 + 1j])
            outline = subtract(outline, Polygon(np.c_[corners.real, corners.imag]) & cores[other])
        outlines.append(outline)
    return outlines


def _near(outline: MultiPolygon, others: STRtree) -> MultiPolygon:
    """So that 2,000 cores do not each meet all the rest."""
    return unite(others.geometries[others.query(outline)])


def _measure(outline: MultiPolygon, pen: MultiPolygon, frame: Frame, keep_pen: bool) -> Section:
    geometry, pen_area_mm2 = outline, 0.0
    if outline.intersects(pen):
        pen_area_mm2 = frame.area_mm2(outline & pen)
        if not keep_pen:
            parts = clean(outline - pen).geoms
            geometry = MultiPolygon([part for part in parts if frame.area_mm2(part) >= SMALLEST_FRAGMENT_MM2])
    return Section(0, geometry, frame.area_mm2(geometry), len(outline.geoms), pen_area_mm2)


def _left_over(outline: MultiPolygon, taken: MultiPolygon, frame: Frame, options: Options) -> MultiPolygon:
    """Without the rims and crumbs that a user trimmed from a section, which must not come back as new sections."""
    if not (outline & taken).area:
        return outline
    reach_px = SLIVER_UM / (frame.um_per_px_x + frame.um_per_px_y)
    parts = [part for part in clean(outline - taken).geoms if frame.area_mm2(part) >= options.min_section_mm2]
    return MultiPolygon([part for part in parts if not part.buffer(-reach_px).is_empty])
