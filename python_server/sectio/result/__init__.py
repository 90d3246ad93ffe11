"""What the pipeline returns. Geometry is in the slide's full-resolution pixels, as QuPath counts them."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.geometry.frames import RGB, Mask, Region
from sectio.geometry.polygons import clean, unite
from sectio.geometry.raster import rasterize
from sectio.result.classes import PEN, TISSUE, TUMOR
from sectio.result.probabilities import CELL_UM, Probabilities, probability_grid
from sectio.result.record import Affine, Microarray, ModelIdentity, Record, Section, Source, Task

if TYPE_CHECKING:
    from geopandas import GeoDataFrame
    from wsidata import WSIData

__all__ = ["Affine", "Microarray", "ModelIdentity", "Record", "Result", "Section", "Source", "Task"]

MAX_MASK_PIXELS = 400_000_000


@dataclass(frozen=True)
class Result(Record):
    """One slide's sections, marks and scores. The areas of marks and of usable tissue are measured when it is made."""

    marks: Mapping[str, MultiPolygon] = field(default_factory=dict)
    """By class, such as `Pen*` and `Blur*`. One that was looked for and not found is empty."""
    thumbnail: RGB | None = field(default=None, repr=False, compare=False)
    """The whole frame with square pixels, at most 2,000 on its long side."""
    probabilities: Probabilities = field(default_factory=dict, repr=False, compare=False)
    """What the networks gave for each class, before any threshold or rule. `probability` reads it."""

    def __post_init__(self) -> None:
        object.__setattr__(self, "marks", {PEN: MultiPolygon(), **self.marks})
        areas = {name: self.frame.area_mm2(mark) for name, mark in self.marks.items()}
        object.__setattr__(self, "pen_area_mm2", areas.pop(PEN))
        object.__setattr__(self, "mark_areas_mm2", areas)
        object.__setattr__(self, "sections", tuple(self._measured()))
        super().__post_init__()

    @property
    def pen(self) -> MultiPolygon:
        """On glass or over tissue."""
        return self.marks[PEN]

    def usable(self, section: Section) -> MultiPolygon:
        """The section less all marks. Only this is scored for tumor or cut into patches."""
        marks = [mark for mark in self.marks.values() if mark.intersects(section.geometry)]
        return clean(section.geometry - unite(marks)) if marks else section.geometry

    @property
    def tissue_classes(self) -> tuple[str, ...]:
        found = (region.name for section in self.sections for region in section.regions)
        return tuple(dict.fromkeys([*(self.tumor.class_areas_mm2 if self.tumor else ()), *found]))

    @property
    def classes(self) -> tuple[str, ...]:
        """All that was looked for: `Tissue`, the marks, and any tissue classes."""
        return TISSUE, *self.marks, *self.tissue_classes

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
        from sectio.result.storage import save_result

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
        for index, section in enumerate(self.sections):
            usable, areas = section.area_mm2 - marked[index], {name: each[index] for name, each in by_mark.items()}
            yield replace(section, usable_area_mm2=max(usable, 0.0), mark_areas_mm2=areas)


def find_class(name: str, classes: Sequence[str]) -> str:
    """The class that a user means."""
    meant = [each for each in classes if each.rstrip("*").casefold() == str(name).strip().rstrip("*").casefold()]
    if not meant:
        hint = "" if TUMOR in classes else " Tissue classes come with tumor scoring."
        raise SectioError(f'There is no class "{name}" here. Choose from {", ".join(classes)}.{hint}')
    return name if name in meant else meant[0]
