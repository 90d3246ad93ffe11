"""Drawn pieces of tissue, and slides that carry cuts through them. No network is needed: the outlines are known."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from shapely.affinity import affine_transform

from sectio.geometry.frames import Frame, Region
from sectio.geometry.polygons import clean
from sectio.geometry.raster import rasterize
from sectio.options import Options
from sectio.result import Result, Section

UM_PER_PX = 20
REACH = 100
"""Of a piece from its origin, in the picture's pixels."""
DISC = shapely.Point(0, 0).buffer(45)
RING = DISC - shapely.Point(0, 0).buffer(15)
NEEDLE = shapely.LineString([(0, -80), (0, 80)]).buffer(14)


def blob(seed, radius=45):
    rng, angles = np.random.default_rng(seed), np.linspace(0, 2 * np.pi, 90, endpoint=False)
    bumps = sum(0.3 / k * np.cos(k * angles + rng.uniform(0, 7)) for k in range(2, 8))
    return shapely.Polygon(radius * (1 + bumps)[:, None] * np.c_[np.cos(angles), np.sin(angles)])


@dataclass(frozen=True)
class Cut:
    outline: shapely.Geometry
    texture: int
    """Cuts with the same seed have the same fine pattern."""
    x: float
    y: float
    degrees: float = 0
    mirrored: bool = False
    zoom: float = 1

    @property
    def pose(self):
        """From the piece to the picture."""
        turn = cv2.getRotationMatrix2D((0, 0), self.degrees, self.zoom)[:, :2] * (-1 if self.mirrored else 1, 1)
        return np.vstack([np.column_stack([turn, (self.x, self.y)]), (0, 0, 1)])


def mounted(cuts, um_per_px=(UM_PER_PX, UM_PER_PX)):
    """A result with a section for each cut, in that order. Every piece has a dark rim."""
    width, height = (round(max(getattr(cut, axis) for cut in cuts)) + REACH for axis in "xy")
    zoom = UM_PER_PX / np.array(um_per_px)
    frame = Frame(round(width * zoom[0]), round(height * zoom[1]), *um_per_px)
    picture, sections = np.full((height, width, 3), 240, np.uint8), []
    for number, cut in enumerate(cuts, start=1):
        rng = np.random.default_rng(cut.texture)
        grain = sum(
            cv2.resize(rng.normal(size=(n, n)), (2 * REACH,) * 2, interpolation=cv2.INTER_CUBIC) for n in (30, 70)
        )
        left, top = max(round(cut.x) - REACH, 0), max(round(cut.y) - REACH, 0)
        box = Region(left, top, min(2 * REACH, width - left), min(2 * REACH, height - top), UM_PER_PX)
        from_grain = cut.pose @ [[1, 0, 0.5 - REACH], [0, 1, 0.5 - REACH], [0, 0, 1]]
        grain = cv2.warpAffine(grain, from_grain[:2] - [[0, 0, left + 0.5], [0, 0, top + 0.5]], (box.width, box.height))
        (a, b, x), (d, e, y) = cut.pose[:2] * zoom[:, None]
        outline = clean(affine_transform(cut.outline, (a, b, d, e, x, y)))
        inside = rasterize(outline, box, frame)
        layers = np.cos(cv2.distanceTransform(inside.view(np.uint8), cv2.DIST_L2, 5) / 2)
        density = 0.7 + 0.08 * grain + 0.15 * layers + np.random.default_rng(number).normal(0, 0.04, grain.shape)
        stained = 240 * np.exp(-density.clip(0)[..., None] * (0.4, 1, 0.5))
        picture[top : top + box.height, left : left + box.width][inside] = stained[inside]
        sections.append(Section(number, outline, frame.area_mm2(outline), 1, 0.0))
    return Result(frame, Options(), (), tuple(sections), thumbnail=picture)
