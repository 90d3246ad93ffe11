"""A slide's sections and numbers: all that result.json holds, and all that the tables and the report need."""

import itertools
from collections.abc import Mapping
from dataclasses import KW_ONLY, dataclass, field, replace
from typing import Literal

from shapely import MultiPolygon

from sectio.geometry.frames import Frame
from sectio.options import Options
from sectio.result.flags import flags_of
from sectio.result.scores import ClassRegion, Focus, TumorScores
from sectio.version import __version__

Task = Literal["tissue", "tumor"]

Affine = tuple[float, float, float, float, float, float]
"""As `shapely.affinity.affine_transform` takes it: x becomes a x + b y + xoff, and y becomes d x + e y + yoff."""

MANY_PATIENTS = "A tissue microarray holds many patients, so only its cores have scores."


@dataclass(frozen=True)
class Source:
    """The slide's file, as it was when it was segmented."""

    path: str = ""
    """Absolute, or a URL without its secrets."""
    name: str = "slide"
    """As in the tables: the file's name, under its subfolders."""
    size_bytes: int = 0
    """With the other files of a DICOM series or an MRXS slide."""
    modified_ns: int = 0
    pixel_size_from: Literal["file", "override", "fallback"] = "file"
    fingerprint: str = ""
    """Of the content."""
    region: int | None = None
    """From 1, in a file that holds several scan regions."""


@dataclass(frozen=True)
class ModelIdentity:
    """Says in a result which model made it."""

    task: Task
    name: str
    sha256: str
    """Of the card and the weights together."""


@dataclass(frozen=True)
class Microarray:
    """The grid of a tissue microarray. It has no rows where the grid is unclear, or is the user's own."""

    rows: int = 0
    columns: int = 0
    core_diameter_um: float = 0.0
    centres: tuple[tuple[float, float], ...] = ()
    """The x and y of every place, row by row, those of missing cores too."""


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
    name: str | None = None
    """The user's."""
    piece: int = 0
    """From 1. The cuts through one piece of tissue share it. With 0, a section gets a piece of its own."""
    best: bool = True
    """True for one cut of each piece: the user's choice, or else the one with the most usable tissue."""
    to_best: Affine | None = None
    """From this cut's pixels to the same spot on the best cut. None for the best cut, and where no fit was found."""
    core: str | None = None
    """Its place in a tissue microarray: `B-4` is the second row's fourth column."""
    corrected: bool = False
    """Whether the user drew or changed its outline."""
    reviewed: bool = False


@dataclass(frozen=True)
class Record:
    """A `Result` without its geometry and pictures, so that thousands fit in memory.

    The totals, and the flags that the numbers call for, are worked out here, so they cannot go stale.
    """

    frame: Frame
    options: Options
    models: tuple[ModelIdentity, ...]
    sections: tuple[Section, ...]
    """Empty for a slide with no tissue."""
    _: KW_ONLY
    pen_area_mm2: float = 0.0
    """On glass or over tissue. A `Result` measures it."""
    mark_areas_mm2: Mapping[str, float] = field(default_factory=dict)
    """The area of each other mark. A `Result` measures these too."""
    dropped_sections: int = 0
    """How many were smaller than `options.min_section_mm2`."""
    uncertain_fraction: float = 0.0
    """The area on which the network could not decide, over the tissue's area."""
    uncertain_spot: tuple[float, float] | None = field(default=None, compare=False)
    """The x and y around which the network was most undecided."""
    tumor: TumorScores | None = None
    """For the whole slide. None unless tumor scoring was chosen."""
    microarray: Microarray | None = None
    """None unless the slide is a tissue microarray, which has no serial cuts and no tumor score of its own."""
    flags: tuple[str, ...] = ()
    """Why the slide needs a look, the most urgent first. `sectio.result.table.FLAGS` explains each."""
    notices: tuple[str, ...] = ()
    """What the user should know about this run, such as a fallback to the CPU."""
    source: Source = field(default=Source(), repr=False, compare=False)
    sectio_version: str = __version__
    code_sha256: str = field(default="", repr=False, compare=False)
    """Of the code that computed it, which tells a rerun whether it would get the same."""
    annotations_sha256: str = field(default="", repr=False, compare=False)
    """Of the annotations.geojson that it was saved with."""

    def __post_init__(self) -> None:
        unused = itertools.count(max((section.piece for section in self.sections), default=0) + 1)
        sections = tuple(replace(each, piece=each.piece or next(unused)) for each in self.sections)
        object.__setattr__(self, "sections", sections)
        if self.microarray and self.tumor and not self.tumor.not_scored:
            unpooled = TumorScores(self.tumor.class_areas_mm2, not_scored=MANY_PATIENTS, cut_off=self.tumor.cut_off)
            object.__setattr__(self, "tumor", unpooled)
        object.__setattr__(self, "flags", flags_of(self))

    @property
    def status(self) -> str:
        return "ok" if self.sections else "no tissue"

    @property
    def foci(self) -> tuple[Focus, ...]:
        """Those of all sections, the most suspicious first."""
        return tuple(focus for focus, _ in self.foci_in_sections)

    @property
    def foci_in_sections(self) -> list[tuple[Focus, Section]]:
        return sorted(((focus, each) for each in self.sections for focus in each.foci), key=lambda pair: pair[0].number)

    @property
    def pieces(self) -> dict[int, tuple[Section, ...]]:
        """The cuts through each piece of tissue, in reading order, by the piece's number."""
        cuts = sorted(self.sections, key=lambda section: section.piece)
        return {piece: tuple(same) for piece, same in itertools.groupby(cuts, lambda section: section.piece)}

    @property
    def tissue_area_mm2(self) -> float:
        return sum((section.area_mm2 for section in self.sections), 0.0)

    @property
    def usable_area_mm2(self) -> float:
        return sum((section.usable_area_mm2 for section in self.sections), 0.0)

    @property
    def best_tissue_area_mm2(self) -> float:
        """Over the best cuts, so that no piece counts twice."""
        return sum((section.area_mm2 for section in self.sections if section.best), 0.0)

    @property
    def best_usable_area_mm2(self) -> float:
        return sum((section.usable_area_mm2 for section in self.sections if section.best), 0.0)
