"""What the pipeline returns. Geometry is in the slide's full-resolution pixels, as QuPath counts them."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from shapely import MultiPolygon

from sectio.geometry.frames import RGB, Frame
from sectio.geometry.polygons import clean, unite
from sectio.options import Options
from sectio.result.classes import ADENOMA, EPITHELIUM, PEN
from sectio.result.scores import ClassRegion, Focus, TumorScores
from sectio.result.table import FLAGS
from sectio.version import __version__

Task = Literal["tissue", "tumor"]

UNCERTAIN_FRACTION = 0.1
PEN_OVER_TISSUE_MM2 = 0.01
ADENOMA_MM2 = 0.25
ADENOMA_SHARE = 0.1
"""Of a section's epithelium. Less of it, or less than `ADENOMA_MM2`, is a few stray crypts."""


@dataclass(frozen=True)
class ModelIdentity:
    """Says in a result which model made it."""

    task: Task
    name: str
    sha256: str
    """Of the card and the weights together."""


@dataclass(frozen=True)
class Section:
    """One cut through one piece of tissue, with all its fragments."""

    number: int
    """From 1, in reading order."""
    geometry: MultiPolygon
    area_mm2: float
    fragments: int
    """Counted before pen is cut out."""
    pen_area_mm2: float
    """The section's tissue that lies under pen."""
    fixed_id: str | None = None
    """The caller's id, if the caller supplied this outline."""
    tumor: TumorScores | None = None
    regions: tuple[ClassRegion, ...] = ()
    """At most one for each tissue class, inside `geometry`. Tumor's is the union of the foci."""
    foci: tuple[Focus, ...] = ()
    usable_area_mm2: float = 0.0
    """The area less all marks. The `Result` that holds the section measures it."""
    mark_areas_mm2: Mapping[str, float] = field(default_factory=dict)
    """How much of the section each mark covers, but for pen. The `Result` measures these too."""


@dataclass(frozen=True)
class Result:
    """One slide's sections, marks and scores.

    What follows from the rest is worked out whenever a result is made, so it cannot go stale: the areas of marks and of
    usable tissue in each section, and the flags that the numbers call for.
    """

    frame: Frame
    options: Options
    models: tuple[ModelIdentity, ...]
    sections: tuple[Section, ...]
    """Empty for a slide with no tissue."""
    marks: Mapping[str, MultiPolygon] = field(default_factory=dict)
    """By class, such as `Pen*` and `Blur*`. One that was looked for and not found is empty."""
    dropped_sections: int = 0
    """How many were smaller than `options.min_section_mm2`."""
    uncertain_fraction: float = 0.0
    """The area on which the network could not decide, over the tissue's area."""
    tumor: TumorScores | None = None
    """For the whole slide. None unless tumor scoring was chosen."""
    notices: tuple[str, ...] = ()
    """What the user should know about this run, such as a fallback to the CPU."""
    thumbnail: RGB | None = field(default=None, repr=False, compare=False)
    """The whole frame with square pixels, at most 2,000 on its long side."""
    flags: tuple[str, ...] = ()
    """Why the slide needs a look, the most urgent first. `sectio.result.table.FLAGS` explains each."""
    sectio_version: str = __version__

    def __post_init__(self) -> None:
        object.__setattr__(self, "marks", {PEN: MultiPolygon(), **self.marks})
        marked = unite(self.marks.values())
        object.__setattr__(self, "sections", tuple(self._measured(section, marked) for section in self.sections))
        raised = dict.fromkeys(self.flags, True) | self._flags_of_numbers()
        object.__setattr__(self, "flags", tuple(key for key in {**FLAGS, **raised} if raised.get(key)))

    @property
    def pen(self) -> MultiPolygon:
        """On glass or over tissue."""
        return self.marks[PEN]

    @property
    def foci(self) -> tuple[Focus, ...]:
        """Those of all sections, the most suspicious first."""
        return tuple(sorted((focus for section in self.sections for focus in section.foci), key=lambda f: f.number))

    @property
    def tissue_area_mm2(self) -> float:
        return sum((section.area_mm2 for section in self.sections), 0.0)

    @property
    def usable_area_mm2(self) -> float:
        return sum((section.usable_area_mm2 for section in self.sections), 0.0)

    @property
    def pen_area_mm2(self) -> float:
        return self.frame.area_mm2(self.pen)

    @property
    def mark_areas_mm2(self) -> dict[str, float]:
        """The area of each mark but for pen."""
        return {name: self.frame.area_mm2(mark) for name, mark in self.marks.items() if name != PEN}

    def usable(self, section: Section) -> MultiPolygon:
        """The section less all marks. Only this is scored for tumor or cut into patches."""
        marks = [mark for mark in self.marks.values() if mark.intersects(section.geometry)]
        return clean(section.geometry - unite(marks)) if marks else section.geometry

    def _measured(self, section: Section, marked: MultiPolygon) -> Section:
        def under(mark: MultiPolygon) -> float:
            return self.frame.area_mm2(section.geometry & mark)

        areas = {name: under(mark) for name, mark in self.marks.items() if name != PEN}
        return replace(section, usable_area_mm2=max(section.area_mm2 - under(marked), 0.0), mark_areas_mm2=areas)

    def _flags_of_numbers(self) -> dict[str, bool]:
        scores = [each.tumor for each in (self, *self.sections) if each.tumor]
        return {
            "no_tissue": not self.sections,
            "suspicious": any(each.suspicious for each in scores),
            "adenoma": any(_much_adenoma(each.class_areas_mm2) for each in scores),
            "not_scored": bool(self.sections) and any(each.not_scored for each in scores),
            "uncertain": self.uncertain_fraction > UNCERTAIN_FRACTION,
            "pen_over_tissue": sum(section.pen_area_mm2 for section in self.sections) >= PEN_OVER_TISSUE_MM2,
        }


def _much_adenoma(areas: Mapping[str, float]) -> bool:
    epithelium = sum(areas.get(name, 0.0) for name in EPITHELIUM)
    return areas.get(ADENOMA, 0.0) >= max(ADENOMA_MM2, ADENOMA_SHARE * epithelium)


def _init_with_pen(self, *args, pen=None, _init=Result.__init__, **named):  # type: ignore[no-untyped-def]
    # Until the last caller passes `marks`.
    if len(args) > 4 and isinstance(args[4], MultiPolygon):
        args = (*args[:4], {PEN: args[4]}, *args[5:])
    _init(self, *args, **named | ({} if pen is None else {"marks": {PEN: pen}}))


Result.__init__ = _init_with_pen  # type: ignore[method-assign]
