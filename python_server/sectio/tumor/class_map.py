"""The class of each small cell of tissue, and the few, simple polygons that show them."""

from dataclasses import dataclass

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.geometry.frames import Frame, Mask, Region
from sectio.geometry.outlines import outline_labels
from sectio.geometry.polygons import clean
from sectio.geometry.raster import nearest_label, rasterize
from sectio.result.classes import BACKGROUND, TUMOR
from sectio.result.scores import ClassRegion
from sectio.tumor.tiling import cells_around

MIN_PATCH_MM2 = 0.03
"""Smaller patches of classes other than tumor are drawn as their neighbours."""
MIN_SLIVER_MM2 = 0.002
# Clipping this far inside keeps a region within its section after rounding to the coordinate grid.
INSET_PX = 0.05


@dataclass(frozen=True)
class ClassMap:
    labels: NDArray[np.uint8]
    """For each cell, 0 outside the tissue, else one more than the index into `classes`."""
    tumor_probability: NDArray[np.uint8]
    """In 255ths."""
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
        box, inside = region.slices_in(self.region), rasterize(outline, region, frame)
        return ClassMap(self.labels[box] * inside, self.tumor_probability[box] * inside, region, self.classes)


def class_regions(class_map: ClassMap, glands: Mask, outline: MultiPolygon, frame: Frame) -> tuple[ClassRegion, ...]:
    """One region in `outline` for each class that outlasts the tidying. Tumor is `glands`, and comes first."""
    shapes = outline_labels(_drawn_labels(class_map, glands), class_map.region, frame)
    inside = outline.buffer(-INSET_PX, join_style="mitre")
    shapely.prepare(inside)
    regions = []
    for label, shape in sorted(shapes.items()):
        name = class_map.classes[label - 1]
        parts = shapely.get_parts(shape)
        crossing = ~shapely.contains(inside, parts)
        cut = shapely.get_parts(clean(MultiPolygon(list(parts[crossing])).intersection(inside)))
        kept = [part for part in cut if name == TUMOR or frame.area_mm2(part) >= MIN_SLIVER_MM2]
        if whole := [*parts[~crossing], *kept]:
            regions.append(ClassRegion(name, clean(MultiPolygon(whole))))
    return tuple(sorted(regions, key=lambda region: region.name != TUMOR))


def _drawn_labels(class_map: ClassMap, glands: Mask) -> NDArray[np.uint8]:
    """Small patches take the nearest large one's class, and classes reach a little past the tissue's edge.

    The glands are laid on last, so they swallow nothing, and the thin stroma between them counts as one large patch.
    """
    labels, tumor = class_map.labels, class_map.mask_of(TUMOR)
    others = labels * ~tumor
    if tumor.any():
        box = _bounding_box(tumor)
        np.copyto(others[box], nearest_label(others[box])[0], where=tumor[box])
    patch = MIN_PATCH_MM2 / class_map.cell_mm2
    drawn, distance = nearest_label(others * _large_patches(others, min(patch, np.count_nonzero(labels) / 10)))
    square = np.ones((5, 5), np.uint8)
    # No class leaps to a far fragment.
    drawn[(cv2.dilate(labels, square) == 0) | (distance > patch**0.5)] = 0
    if BACKGROUND in class_map.classes:
        drawn[drawn == class_map.classes.index(BACKGROUND) + 1] = 0
    if glands.any():
        near_others = cv2.dilate(labels * ~glands, square[:3, :3])
        past_the_edge = cv2.dilate(glands.view(np.uint8), square).view(bool) & (near_others == 0)
        drawn[glands | past_the_edge] = class_map.classes.index(TUMOR) + 1
    return drawn


def _bounding_box(mask: Mask) -> tuple[slice, slice]:
    """With a rim of one cell."""
    left, top, width, height = cv2.boundingRect(mask.view(np.uint8))
    return slice(max(top - 1, 0), top + height + 1), slice(max(left - 1, 0), left + width + 1)


def _large_patches(labels: NDArray[np.uint8], cells: float) -> Mask:
    """The patches of that size, where they are at least three cells wide."""
    square = np.ones((3, 3), np.uint8)
    # A core is a patch less its outermost cells.
    cores = (cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, square) == 0) & (labels > 0)
    wide = labels * cv2.dilate(cores.view(np.uint8), square)
    # With a cut wherever two classes meet, one pass finds the patches of them all.
    apart = wide > 0
    for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        apart[here] &= (wide[here] == wide[there]) | (wide[there] == 0)
    pieces = cv2.connectedComponents(apart.view(np.uint8), connectivity=4)[1][apart].astype(np.intp)
    large = np.zeros_like(apart)
    large[apart] = (np.bincount(pieces) >= cells)[pieces]
    return np.asarray(cv2.dilate((cores & large).view(np.uint8), square).view(bool))
