"""From a model's maps to measured, numbered sections that respect the caller's scope."""

from dataclasses import dataclass, replace

from shapely import MultiPolygon

from sectio.geometry.frames import Frame, Region
from sectio.geometry.outlines import outline_labels, outline_mask
from sectio.geometry.polygons import clean, reading_order, unite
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


def find_sections(maps: TissueMaps, region: Region, frame: Frame, options: Options, scope: Scope) -> FoundSections:
    """Sections are separated on the whole slide, with the tissue under pen, and only then cut to size."""
    marks = {name: outline_mask(mask, region, frame) for name, mask in maps.marks.items()}
    if scope.excluded:
        marks[IGNORE] = scope.excluded
    pen = marks.get(PEN, MultiPolygon())
    labels, doubtful = separate(maps, region.um_per_px, options.sections)
    outlines = list(outline_labels(labels, region, frame).values())
    del labels
    if scope.within is not None:
        outlines = [clean(outline & scope.within) for outline in outlines]
    if scope.fixed:
        taken = unite(fixed.geometry for fixed in scope.fixed)
        outlines = [_left_over(outline, taken, frame, options) for outline in outlines]

    found = [_measure(outline, pen, frame, options.keep_pen) for outline in outlines if not outline.is_empty]
    # What pen leaves nothing of is counted as dropped too.
    found = [section for section in found if section.area_mm2 or section.pen_area_mm2]
    sections = [section for section in found if section.area_mm2 and section.area_mm2 >= options.min_section_mm2]
    dropped = len(found) - len(sections)
    sections += [replace(_measure(fixed.geometry, pen, frame, True), fixed_id=fixed.id) for fixed in scope.fixed]
    order = reading_order([section.geometry for section in sections])
    numbered = tuple(replace(sections[index], number=number) for number, index in enumerate(order, start=1))
    return FoundSections(numbered, marks, dropped, doubtful and len(sections) > len(scope.fixed))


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
