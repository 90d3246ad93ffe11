"""What the pipeline returns. Geometry is in the slide's full-resolution pixels, as QuPath counts them."""

import itertools
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.geometry.frames import RGB, Frame, Mask, Region
from sectio.geometry.polygons import clean, unite
from sectio.geometry.raster import rasterize
from sectio.options import Options
from sectio.result.classes import ADENOMA, BLUR, EPITHELIUM, PEN, TISSUE, TUMOR
from sectio.result.probabilities import CELL_UM, Probabilities, probability_grid
from sectio.result.scores import ClassRegion, Focus, TumorScores
from sectio.result.table import FLAGS
from sectio.version import __version__

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from wsidata import WSIData

    from sectio.result.record import Record, Source

Task = Literal["tissue", "tumor"]

Affine = tuple[float, float, float, float, float, float]
"""As `shapely.affinity.affine_transform` takes it: x becomes a x + b y + xoff, and y becomes d x + e y + yoff."""

MAX_MASK_PIXELS = 400_000_000
MANY_PATIENTS = "A tissue microarray holds many patients, so only its cores have scores."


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
    """From 1. The cuts through one piece of tissue share it. The `Result` gives a section with 0 a piece of its own."""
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
    uncertain_spot: tuple[float, float] | None = field(default=None, compare=False)
    """The x and y around which the network was most undecided."""
    source: "Source | None" = field(default=None, repr=False, compare=False)
    """The slide's file, where the result knows it."""
    microarray: Microarray | None = None
    """None unless the slide is a tissue microarray, which has no serial cuts and no tumor score of its own."""
    probabilities: Probabilities = field(default_factory=dict, repr=False, compare=False)
    """What the networks gave for each class, before any threshold or rule. `probability` reads it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "marks", {PEN: MultiPolygon(), **self.marks})
        object.__setattr__(self, "sections", tuple(self._measured()))
        if self.microarray and self.tumor and not self.tumor.not_scored:
            unpooled = TumorScores(self.tumor.class_areas_mm2, not_scored=MANY_PATIENTS, cut_off=self.tumor.cut_off)
            object.__setattr__(self, "tumor", unpooled)
        object.__setattr__(self, "flags", flags_of(self))

    @property
    def pen(self) -> MultiPolygon:
        """On glass or over tissue."""
        return self.marks[PEN]

    @property
    def foci(self) -> tuple[Focus, ...]:
        """Those of all sections, the most suspicious first."""
        return tuple(sorted((focus for section in self.sections for focus in section.foci), key=lambda f: f.number))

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

    @property
    def classes(self) -> tuple[str, ...]:
        """All that was looked for: `Tissue`, the marks, and any tissue classes."""
        found = (region.name for section in self.sections for region in section.regions)
        return tuple(dict.fromkeys([TISSUE, *self.marks, *(self.tumor.class_areas_mm2 if self.tumor else ()), *found]))

    def geometry(self, class_name: str) -> MultiPolygon:
        """All of one class on the slide. Letter case and a mark's star do not matter."""
        name = find_class(class_name, self.classes)
        if name in self.marks:
            return self.marks[name]
        if name == TISSUE:
            return unite(section.geometry for section in self.sections)
        return unite(region.geometry for section in self.sections for region in section.regions if region.name == name)

    def mask(self, class_name: str = TISSUE, um_per_px: float = 8.0) -> Mask:
        """One class as a boolean array that covers the frame, as in `result.mask("Tumor", um_per_px=4)`."""
        return rasterize(self.geometry(class_name), self._grid(um_per_px), self.frame)

    def probability(self, class_name: str = TUMOR, um_per_px: float = CELL_UM) -> NDArray[np.float32]:
        """A network's probability of one class, 0 to 1, on the grid of `mask`. It holds no detail under 32 µm."""
        if not self.probabilities:
            raise SectioError("This result holds no probabilities. Segment the slide again.")
        kept = self.probabilities[find_class(class_name, list(self.probabilities))] / np.float32(255)
        region, cell_um = self._grid(um_per_px), probability_grid(self.frame).um_per_px
        zoom = um_per_px / cell_um
        smooth = cv2.blur(kept, (min(int(zoom), max(kept.shape)) | 1,) * 2)
        to_kept = np.array([[zoom, 0, zoom / 2 - 0.5], [0, zoom, zoom / 2 - 0.5]])
        size, flags = (region.width, region.height), cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(smooth, to_kept, size, flags=flags, borderMode=cv2.BORDER_REPLICATE))

    def save(self, folder: str | PathLike[str]) -> None:
        """Write the files that the command line writes for a slide. `sectio.load` reads them back."""
        from sectio.result.record import save_result

        save_result(self, Path(folder))

    def to_geopandas(self) -> "GeoDataFrame":
        """One row for each section, focus, class region and mark, in pixels and with its measurements as columns."""
        from sectio.result.views import geodataframe

        return geodataframe(self)

    def to_wsidata(
        self, slide: str | PathLike[str] | None = None, best_only: bool = False, **options: Any
    ) -> "WSIData":
        """The slide opened for LazySlide, with the usable tissue as its `tissues`. `options` go to `open_wsi`.

        wsi = result.to_wsidata(best_only=True)
        lazyslide.pp.tile_tissues(wsi, 256, mpp=0.5)
        """
        from sectio.result.views import wsidata_of

        return wsidata_of(self, slide, best_only, options)

    def _repr_html_(self) -> str:
        from sectio.result.views import notebook_html

        return notebook_html(self)

    def _grid(self, um_per_px: float) -> Region:
        if not 0 < um_per_px < math.inf:
            raise SectioError(f"um_per_px must be above 0, not {um_per_px}.")
        region = Region.covering(self.frame, um_per_px)
        if region.width * region.height > MAX_MASK_PIXELS:
            raise SectioError(
                f"The array would have {region.width} x {region.height} pixels, and the limit is "
                f"{MAX_MASK_PIXELS // 10**6} megapixels. Choose a greater um_per_px."
            )
        return region

    def _measured(self) -> Iterator[Section]:
        def under(mark: MultiPolygon) -> list[float]:
            """Each section meets only the parts near it: an array has thousands of both."""
            parts, areas = shapely.STRtree(mark.geoms), [0.0] * len(self.sections)
            for index, part in parts.query(np.array([each.geometry for each in self.sections], object)).T:
                areas[index] += self.frame.area_mm2(self.sections[index].geometry & parts.geometries[part])
            return areas

        marked = under(unite(self.marks.values()))
        by_mark = {name: under(mark) for name, mark in self.marks.items() if name != PEN}
        unused = itertools.count(max((section.piece for section in self.sections), default=0) + 1)
        for index, section in enumerate(self.sections):
            yield replace(
                section,
                usable_area_mm2=max(section.area_mm2 - marked[index], 0.0),
                mark_areas_mm2={name: areas[index] for name, areas in by_mark.items()},
                piece=section.piece or next(unused),
            )


def flags_of(slide: "Result | Record") -> tuple[str, ...]:
    """The flags that a slide was given and those that its numbers call for, the most urgent first."""
    pooled = None if slide.microarray else slide.tumor
    scores = [each for each in (pooled, *(section.tumor for section in slide.sections)) if each]
    # Unless it is kept, the tissue under pen is no part of a section's area.
    tissue = sum(each.area_mm2 + each.pen_area_mm2 * (not slide.options.keep_pen) for each in slide.sections)
    raised = dict.fromkeys(slide.flags, True) | {
        "no_tissue": not slide.sections,
        "suspicious": any(each.suspicious for each in scores),
        "adenoma": any(has_much_adenoma(each) for each in scores),
        "not_scored": bool(slide.sections) and any(each.not_scored for each in scores),
        "blurred": sum(each.mark_areas_mm2.get(BLUR, 0.0) for each in slide.sections) >= FLAGS["blurred"].mm2,
        "little_usable": sum(each.usable_area_mm2 for each in slide.sections) < FLAGS["little_usable"].share * tissue,
        "uncertain": slide.uncertain_fraction > FLAGS["uncertain"].share,
        "pen_over_tissue": sum(section.pen_area_mm2 for section in slide.sections) >= FLAGS["pen_over_tissue"].mm2,
    }
    return tuple(key for key in {**FLAGS, **raised} if raised.get(key))


def find_class(name: str, classes: Sequence[str]) -> str:
    """The class that a user means."""
    meant = [each for each in classes if each.rstrip("*").casefold() == str(name).strip().rstrip("*").casefold()]
    if not meant:
        hint = "" if TUMOR in classes else " Tissue classes come with tumor scoring."
        raise SectioError(f'There is no class "{name}" here. Choose from {", ".join(classes)}.{hint}')
    return name if name in meant else meant[0]


def has_much_adenoma(scores: TumorScores) -> bool:
    """More than a few stray crypts: by area, and as a share of the epithelium."""
    areas, flag = scores.class_areas_mm2, FLAGS["adenoma"]
    epithelium = sum(areas.get(name, 0.0) for name in EPITHELIUM)
    return areas.get(ADENOMA, 0.0) >= max(flag.mm2, flag.share * epithelium)
