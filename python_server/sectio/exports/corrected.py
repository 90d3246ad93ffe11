"""A result to export, from GeoJSON that a user has corrected or drawn."""

import re
from collections import Counter, defaultdict
from pathlib import Path

import shapely
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.geometry.frames import Frame
from sectio.geometry.polygons import clean, reading_order, unite
from sectio.options import Options
from sectio.result import Record, Result, Section
from sectio.result.classes import BLUR, PEN, TISSUE
from sectio.result.geojson import KIND_KEY, GeoObject, read_objects
from sectio.result.scores import ClassRegion, TumorScores
from sectio.result.table import COLORS, MARKS, MEASUREMENTS, SECTION_KEY, class_area, is_mark

_KNOWN_CLASSES = {name.rstrip("*").casefold(): name for name in COLORS}
_MAX_NUMBER = 60_000


def read_corrected(path: Path, frame: Frame, saved: Record | None) -> Result:
    """`saved` is the slide's own result. The notices tell whatever was left out.

    Each `Tissue` annotation is a section. Where two overlap, the smaller keeps the overlap. Pen is cut out of them,
    and tissue classes are confined to them.
    """
    by_class, left_out = _sort(read_objects(path), path)
    tissue = by_class.pop(TISSUE, [])
    if not tissue and (left_out or not all(map(is_mark, by_class))):
        raise SectioError(f'No annotation in {path} has the class "{TISSUE}". Give it to each section in QuPath.')
    whole = shapely.box(0, 0, frame.width, frame.height)
    if _mostly_outside(tissue, whole):
        raise SectioError(
            f"A section in {path} lies outside the slide's {frame.width} x {frame.height} pixels. Is it this slide?"
        )

    drawn = {name: unite(found.geometry for found in members) for name, members in by_class.items()}
    marks = {name: clean(outline & whole) for name, outline in drawn.items() if is_mark(name)}
    if saved and BLUR in saved.mark_areas_mm2 and not _predates_blur(tissue):
        # If it is gone, the user deleted it, so it is not looked for again.
        marks.setdefault(BLUR, MultiPolygon())
    options = Options(keep_pen=saved is not None and saved.options.keep_pen)
    classes = {name: shapely.STRtree(outline.geoms) for name, outline in drawn.items() if name not in marks}
    numbered, sections = _numbered(tissue), []
    outlines = _separate(numbered, whole - marks[PEN] if PEN in marks and not options.keep_pen else whole)
    for number, outline in outlines.items():
        near = {name: MultiPolygon(list(parts.geometries[parts.query(outline)])) for name, parts in classes.items()}
        regions = tuple(ClassRegion(name, clean(parts & outline)) for name, parts in near.items())
        measured = frame.area_mm2(outline), len(outline.geoms), 0.0
        sections.append(Section(number, outline, *measured, str(number), regions=regions, **numbered[number].facts))

    inside = unite(outlines.values())
    for name in classes:
        what = f'Annotations of the class "{name}" that lie mostly outside the sections were cut off'
        left_out[what] = _mostly_outside(by_class[name], inside)
    notices = [f"{what}: {count}." for what, count in left_out.items() if count]
    notices += [f"{path} holds no section."] * (not sections)
    scores = TumorScores({name: frame.area_mm2(drawn[name] & inside) for name in classes})
    return Result(frame, options, (), tuple(sections), marks, tumor=scores, notices=tuple(notices))


def _predates_blur(tissue: list[GeoObject]) -> bool:
    """Whether the sections were measured before anyone looked for blur."""
    labels = [label for found in tissue for label in found.measured]
    return MEASUREMENTS["area_mm2"].label in labels and class_area(BLUR).label not in labels


def _mostly_outside(objects: list[GeoObject], area: shapely.Geometry) -> int:
    return sum((found.geometry & area).area < found.geometry.area / 2 for found in objects)


def _sort(objects: list[GeoObject], path: Path) -> tuple[dict[str, list[GeoObject]], Counter[str]]:
    """The objects that count, by class, and how many do not, by the reason."""
    by_class: dict[str, list[GeoObject]] = defaultdict(list)
    left_out: Counter[str] = Counter()
    spellings = dict(_KNOWN_CLASSES)
    for found in objects:
        name = "".join(filter(str.isprintable, " ".join((found.class_name or "").split())))
        name = _KNOWN_CLASSES.get(name.rstrip("* ").casefold()) or spellings.setdefault(name.casefold(), name)
        if not found.is_annotation:
            left_out["Detections, cells and TMA cores were left out"] += 1
        elif found.geometry.is_empty:
            if (name == TISSUE or name in MARKS) and found.drawn.length:
                raise SectioError(
                    f'{path} has a line of the class "{name}", which encloses nothing. Draw it as an area.'
                )
            left_out["Points and lines were left out"] += 1
        # QuPath's own Region* surrounds tissue, so a star alone does not make a mark.
        elif not name or (is_mark(name) and name not in MARKS and found.metadata.get(KIND_KEY) != "mark"):
            left_out["Objects without a class, or with an unknown one that ends in *, were left out"] += 1
        else:
            by_class[name].append(found)
    return by_class, left_out


def _numbered(tissue: list[GeoObject]) -> dict[int, GeoObject]:
    """Sections keep their number. New ones, and the smaller pieces of one that was split, follow in reading order."""
    numbered: dict[int, GeoObject] = {}
    new = []
    for found in sorted(tissue, key=lambda found: -found.geometry.area):
        number = _stated_number(found)
        if number is None or number in numbered:
            new.append(found)
        else:
            numbered[number] = found
    order = reading_order([found.geometry for found in new])
    return numbered | {number: new[index] for number, index in enumerate(order, max(numbered, default=0) + 1)}


def _stated_number(found: GeoObject) -> int | None:
    """The name comes first, as it is what users see and change."""
    for text in (found.name, f"section {found.metadata.get(SECTION_KEY)}"):
        match = re.fullmatch(r"\s*section[\s_-]*([0-9]{1,5})\s*", str(text), re.IGNORECASE)
        if match and 0 < int(match[1]) <= _MAX_NUMBER:
            return int(match[1])
    return None


def _separate(sections: dict[int, GeoObject], allowed: shapely.Geometry) -> dict[int, MultiPolygon]:
    placed: dict[int, MultiPolygon] = {}
    for number in sorted(sections, key=lambda number: sections[number].geometry.area):
        outline = sections[number].geometry
        smaller = unite(other for other in placed.values() if other.intersects(outline))
        placed[number] = clean(outline.intersection(allowed).difference(smaller))
    return {number: placed[number] for number in sorted(placed) if not placed[number].is_empty}
