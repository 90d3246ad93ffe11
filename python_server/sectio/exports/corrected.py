"""Outlines from GeoJSON that a user has corrected or drawn in QuPath."""

import re
from collections import defaultdict
from collections.abc import Sequence

import shapely
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.exports.geojson import GeoObject
from sectio.exports.outlines import Outlines
from sectio.geometry.frames import Frame
from sectio.geometry.order import reading_order
from sectio.geometry.polygons import clean, unite
from sectio.result.vocabulary import CLASS_COLORS, PEN, SECTION_KEY, TISSUE

_KNOWN_CLASSES = {name.rstrip("*").casefold(): name for name in CLASS_COLORS}
_MAX_NUMBER = 60_000


def outlines_from(objects: Sequence[GeoObject], frame: Frame, keep_pen: bool = False) -> tuple[Outlines, list[str]]:
    """The outlines, and notices about what was left out.

    Each `Tissue` object is a section. Where two overlap, the smaller keeps the overlap. Pen is cut out of them, and
    every other class is confined to them.
    """
    by_class: defaultdict[str | None, list[GeoObject]] = defaultdict(list)
    for found in objects:
        by_class[_class_of(found)].append(found)
    tissue, pen_objects, unused = by_class.pop(TISSUE, []), by_class.pop(PEN, []), by_class.pop(None, [])
    if not tissue and (by_class or unused):
        raise SectioError(f'No annotation has the class "{TISSUE}". Give it to each section in QuPath.')

    whole = shapely.box(0, 0, frame.width, frame.height)
    if any(not found.geometry.intersects(whole) for found in tissue):
        raise SectioError(
            f"A section lies outside the slide's {frame.width} x {frame.height} pixels. Is it this slide?"
        )
    pen = clean(unite(found.geometry for found in pen_objects).intersection(whole))
    sections = _separate(_numbered(tissue), whole if keep_pen else whole.difference(pen))
    inside = unite(sections.values())
    classes = {
        str(name): clean(unite(found.geometry for found in members).intersection(inside))
        for name, members in by_class.items()
    }
    notices = [f"Objects without a class, or with one that ends in *, were left out: {len(unused)}."] if unused else []
    return Outlines(sections, pen, classes, keep_pen), notices


def _class_of(found: GeoObject) -> str | None:
    name = "".join(filter(str.isprintable, " ".join((found.class_name or "").split())))
    known = _KNOWN_CLASSES.get(name.rstrip("*").casefold())
    return known or (name if name and not name.endswith("*") else None)


def _numbered(tissue: list[GeoObject]) -> dict[int, MultiPolygon]:
    """Sections keep their number. New ones, and the smaller pieces of one that was split, follow in reading order."""
    numbered: dict[int, MultiPolygon] = {}
    new = []
    for found in sorted(tissue, key=lambda found: -found.geometry.area):
        number = _stated_number(found)
        if number is None or number in numbered:
            new.append(found.geometry)
        else:
            numbered[number] = found.geometry
    first = max(numbered, default=0) + 1
    return numbered | {number: new[index] for number, index in enumerate(reading_order(new), first)}


def _stated_number(found: GeoObject) -> int | None:
    """The name comes first, as it is what users see and change."""
    for text in (found.name, f"section {found.metadata.get(SECTION_KEY)}"):
        match = re.fullmatch(r"\s*section[\s_-]*([0-9]{1,5})\s*", str(text), re.IGNORECASE)
        if match and 0 < int(match[1]) <= _MAX_NUMBER:
            return int(match[1])
    return None


def _separate(sections: dict[int, MultiPolygon], allowed: shapely.Geometry) -> dict[int, MultiPolygon]:
    placed: dict[int, MultiPolygon] = {}
    for number, outline in sorted(sections.items(), key=lambda item: item[1].area):
        smaller = unite(other for other in placed.values() if other.intersects(outline))
        placed[number] = clean(outline.intersection(allowed).difference(smaller))
    return {number: placed[number] for number in sorted(placed) if not placed[number].is_empty}
