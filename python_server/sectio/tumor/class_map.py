"""The class of each small cell of tissue."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.geometry.frames import Frame, Mask, Region
from sectio.geometry.raster import rasterize


@dataclass(frozen=True)
class ClassMap:
    labels: NDArray[np.uint8]
    """For each cell, 0 outside the tissue, else one more than the index into `classes`."""
    region: Region
    """Where the cells lie."""
    classes: tuple[str, ...]

    @property
    def cell_mm2(self) -> float:
        return (self.region.um_per_px / 1000) ** 2

    def mask_of(self, name: str) -> Mask:
        if name not in self.classes:
            return np.zeros(self.labels.shape, bool)
        return self.labels == self.classes.index(name) + 1

    def within(self, outline: MultiPolygon, frame: Frame) -> "ClassMap":
        """Cut down to one of the outlines that it was made for."""
        region = cells_around([outline], frame, self.region.um_per_px)
        labels = self.labels[region.slices_in(self.region)]
        return ClassMap(labels * rasterize(outline, region, frame), region, self.classes)


def cells_around(outlines: Sequence[MultiPolygon], frame: Frame, cell_um: float) -> Region:
    """Their bounding box within the frame. It has no cells if they are empty."""
    whole = Region.covering(frame, cell_um)
    corners = np.nan_to_num(shapely.total_bounds([*outlines, MultiPolygon()])).reshape(2, 2) / whole.downsample(frame)
    (left, top), (right, bottom) = corners.clip(0, (whole.width, whole.height)).tolist()
    return Region(int(left), int(top), math.ceil(right) - int(left), math.ceil(bottom) - int(top), cell_um)
