"""Frames and regions: the one transform between a slide's pixels and the grids that networks work on."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

RGB = NDArray[np.uint8]
"""Height x width x 3."""
Mask = NDArray[np.bool_]
Shape = TypeVar("Shape", bound=BaseGeometry)


@dataclass(frozen=True)
class Frame:
    """A slide's full-resolution pixels as QuPath sees them, that is, cropped to the scanner's bounds."""

    width: int
    height: int
    um_per_px_x: float
    um_per_px_y: float
    origin_x: int = 0
    """Where the frame starts in the file's uncropped level 0, which most other tools use."""
    origin_y: int = 0

    def area_mm2(self, geometry: BaseGeometry) -> float:
        return float(geometry.area) * self.um_per_px_x * self.um_per_px_y / 1e6


@dataclass(frozen=True)
class Region:
    """A rectangle of square pixels of `um_per_px`, counted from the frame's top left corner."""

    x: int
    y: int
    width: int
    height: int
    um_per_px: float

    @classmethod
    def covering(cls, frame: Frame, um_per_px: float) -> "Region":
        """The whole frame. The last row and column may overhang it."""
        width = math.ceil(frame.width * frame.um_per_px_x / um_per_px - 1e-6)
        height = math.ceil(frame.height * frame.um_per_px_y / um_per_px - 1e-6)
        return cls(0, 0, max(width, 1), max(height, 1), um_per_px)

    def blocks(self, side: int) -> Iterator["Region"]:
        """Pieces of at most `side` pixels that cover this region once, row by row."""
        right, bottom = self.x + self.width, self.y + self.height
        for y in range(self.y, bottom, side):
            for x in range(self.x, right, side):
                yield Region(x, y, min(side, right - x), min(side, bottom - y), self.um_per_px)

    def within(self, other: "Region") -> "Region":
        """The part that lies in `other`, which may have no pixels."""
        x, y = max(self.x, other.x), max(self.y, other.y)
        right = min(self.x + self.width, other.x + other.width)
        bottom = min(self.y + self.height, other.y + other.height)
        return Region(x, y, max(right - x, 0), max(bottom - y, 0), self.um_per_px)

    def slices_in(self, other: "Region") -> tuple[slice, slice]:
        """This region's rows and columns in an image of `other`, which holds it."""
        top, left = self.y - other.y, self.x - other.x
        return slice(top, top + self.height), slice(left, left + self.width)

    def downsample(self, frame: Frame) -> tuple[float, float]:
        """How many of the frame's pixels one of this region's spans, along x and y."""
        return self.um_per_px / frame.um_per_px_x, self.um_per_px / frame.um_per_px_y

    def to_frame(self, geometry: Shape, frame: Frame) -> Shape:
        """From pixel corners counted within this region to full-resolution pixels."""
        return shapely.transform(
            geometry, lambda points: (points + np.array([self.x, self.y])) * self.downsample(frame)
        )

    def from_frame(self, geometry: Shape, frame: Frame) -> Shape:
        """The inverse of `to_frame`."""
        return shapely.transform(geometry, lambda points: points / self.downsample(frame) - (self.x, self.y))
