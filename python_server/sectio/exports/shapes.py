"""The geometry that exports are made of, whether it was just segmented or corrected by the user."""

import itertools
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

import shapely
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.geometry.frames import Frame
from sectio.geometry.polygons import clean, reading_order, unite
from sectio.progress import Progress, ignore_progress
from sectio.result import Affine, Result
from sectio.result.classes import BLUR, IGNORE, PEN, TISSUE
from sectio.result.geojson import KIND_KEY, GeoObject, read_objects
from sectio.result.table import COLORS, MARKS, SECTION_KEY, is_mark
from sectio.slides.slide import Slide

_KNOWN_CLASSES = {name.rstrip("*").casefold(): name for name in COLORS}
_MAX_NUMBER = 60_000


class Cut(NamedTuple):
    """Which section a section is, as `Section` has it."""

    piece: int
    best: bool = True
    to_best: Affine | None = None
    core: str | None = None


@dataclass(frozen=True)
class Outlines:
    """In the frame's full-resolution pixels."""

    sections: Mapping[int, MultiPolygon]
    """By their number. They do not overlap."""
    marks: Mapping[str, MultiPolygon] = field(default_factory=dict)
    classes: Mapping[str, MultiPolygon] = field(default_factory=dict)
    """A class that was looked for and not found is empty."""
    keep_pen: bool = False
    """Whether the user chose to keep tissue under pen in its section."""
    cuts: Mapping[int, Cut] = field(default_factory=dict)
    """By section. One that is missing, or has piece 0, becomes a piece of its own."""

    def __post_init__(self) -> None:
        cuts = {number: self.cuts.get(number, Cut(0)) for number in self.sections}
        unused = itertools.count(max((cut.piece for cut in self.cuts.values()), default=0) + 1)
        cuts |= {number: cut._replace(piece=next(unused)) for number, cut in cuts.items() if not cut.piece}
        object.__setattr__(self, "cuts", cuts)

    @classmethod
    def of(cls, result: Result) -> "Outlines":
        sections = {section.number: section.geometry for section in result.sections}
        classes = {
            name: result.geometry(name) for name in result.classes if name != TISSUE and name not in result.marks
        }
        cuts = {each.number: Cut(each.piece, each.best, each.to_best, each.core) for each in result.sections}
        return cls(sections, result.marks, classes, result.options.keep_pen, cuts)

    @classmethod
    def read(cls, path: Path, frame: Frame, keep_pen: bool = False) -> tuple["Outlines", list[str]]:
        """From GeoJSON that a user has corrected or drawn, with notices about whatever was left out.

        Each `Tissue` annotation is a section. Where two overlap, the smaller keeps the overlap. Pen is cut out of them,
        and tissue classes are confined to them.
        """
        by_class, left_out = _sort(read_objects(path), path)
        tissue = by_class.pop(TISSUE, [])
        if not tissue and (left_out or not all(map(is_mark, by_class))):
            raise SectioError(f'No annotation in {path} has the class "{TISSUE}". Give it to each section in QuPath.')
        whole = shapely.box(0, 0, frame.width, frame.height)
        if any((found.geometry & whole).area < found.geometry.area / 2 for found in tissue):
            raise SectioError(
                f"A section in {path} lies outside the slide's {frame.width} x {frame.height} pixels. Is it this slide?"
            )

        drawn = {name: unite(found.geometry for found in members) for name, members in by_class.items()}
        marks = {name: clean(outline & whole) for name, outline in drawn.items() if is_mark(name)}
        numbered = _numbered(tissue)
        sections = _separate(numbered, whole - marks[PEN] if PEN in marks and not keep_pen else whole)
        cuts = {number: Cut(*map(found.facts.__getitem__, Cut._fields)) for number, found in numbered.items()}
        inside = unite(sections.values())
        classes = {name: clean(outline & inside) for name, outline in drawn.items() if name not in marks}
        for name in classes:
            if outside := sum((found.geometry & inside).area < found.geometry.area / 2 for found in by_class[name]):
                left_out[f'Annotations of the class "{name}" that lie mostly outside the sections were cut off'] = (
                    outside
                )
        notices = [f"{what}: {count}." for what, count in left_out.items()]
        return cls(sections, marks, classes, keep_pen, cuts), notices + [f"{path} holds no section."] * (not sections)

    def usable(self) -> dict[int, MultiPolygon]:
        """Each section less all marks."""
        marked = unite(self.marks.values())
        return {number: clean(outline - marked) for number, outline in self.sections.items()}

    def pieces(self) -> dict[int, list[int]]:
        """The sections of each piece."""
        pieces = defaultdict(list)
        for number, cut in self.cuts.items():
            pieces[cut.piece].append(number)
        return dict(pieces)

    def best_cuts(self) -> "Outlines":
        """Where the user has removed a piece's best cut, the one with the most usable tissue stands in."""
        kept, usable = {number for number, cut in self.cuts.items() if cut.best}, self.usable()
        orphans = [numbers for numbers in self.pieces().values() if kept.isdisjoint(numbers)]
        kept |= {max(numbers, key=lambda number: usable[number].area) for numbers in orphans}
        return self.without(self.sections.keys() - kept)

    def for_patches(self, slide: Slide, keep_blur: bool, progress: Progress = ignore_progress) -> "Outlines":
        """With `Blur*`, which is found now unless it was looked for before, or else with none."""
        marks = {name: mark for name, mark in self.marks.items() if not (keep_blur and name == BLUR)}
        if self.sections and not keep_blur and BLUR not in marks:
            from sectio.tumor.blur import find_blur

            blur = find_blur(slide, list(self.sections.values()), unite(marks.values()), progress)
            marks |= {} if blur is None else {BLUR: blur}
        return replace(self, marks=marks)

    def without(self, numbers: Collection[int]) -> "Outlines":
        """With these sections marked to be ignored. The others keep their numbers."""
        if unknown := sorted(set(numbers) - set(self.sections)):
            raise SectioError(f"There is no section {unknown[0]} to leave out.")
        if not numbers:
            return self
        gone = unite(self.sections[number] for number in numbers)
        kept = {number: outline for number, outline in self.sections.items() if number not in numbers}
        classes = {name: clean(outline - gone) for name, outline in self.classes.items()}
        ignored = unite([gone, self.marks.get(IGNORE, MultiPolygon())])
        return replace(self, sections=kept, classes=classes, marks={**self.marks, IGNORE: ignored})


def uncropped(outline: MultiPolygon, frame: Frame) -> MultiPolygon:
    """From QuPath's coordinates to those of the file's whole level 0, which every other tool here uses."""
    return clean(shapely.affinity.translate(outline, frame.origin_x, frame.origin_y))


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
