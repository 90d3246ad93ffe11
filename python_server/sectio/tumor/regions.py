"""From classified cells to the few, simple polygons that a viewer can show."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.geometry.frames import Frame, Mask
from sectio.geometry.nearest import nearest_label
from sectio.geometry.outlines import outline_labels
from sectio.geometry.polygons import clean
from sectio.result.classes import BACKGROUND, TUMOR
from sectio.result.scores import ClassRegion
from sectio.tumor.class_map import ClassMap

MIN_FOCUS_MM2 = 0.01
MIN_PATCH_MM2 = 0.03
"""Smaller patches of classes other than tumor are drawn as their neighbours."""
MIN_SLIVER_MM2 = 0.002
# Clipping this far inside keeps a region within its section after rounding to the coordinate grid.
INSET_PX = 0.05


def class_regions(class_map: ClassMap, outline: MultiPolygon, frame: Frame) -> tuple[ClassRegion, ...]:
    """One region for each class that is left after small patches are absorbed, inside `outline`."""
    if not class_map.labels.any():
        return ()
    shapes = outline_labels(_drawn_labels(class_map), class_map.region, frame)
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
    return tuple(regions)


def _drawn_labels(class_map: ClassMap) -> NDArray[np.uint8]:
    """Small patches take the nearest large one's class, and classes reach a little past the tissue's edge."""
    labels = class_map.labels
    drawn, distance = nearest_label(labels * _large_patches(class_map))
    drawn[cv2.dilate(labels, np.ones((5, 5), np.uint8)) == 0] = 0
    # Tumor fills only its own pinholes, and no class leaps to a far fragment.
    reach = (MIN_PATCH_MM2 / class_map.cell_mm2) ** 0.5
    drawn[distance > reach] = 0
    if TUMOR in class_map.classes:
        drawn[(drawn == class_map.classes.index(TUMOR) + 1) & (distance > reach / 3)] = 0
    if BACKGROUND in class_map.classes:
        drawn[drawn == class_map.classes.index(BACKGROUND) + 1] = 0
    return drawn


def _large_patches(class_map: ClassMap) -> Mask:
    """Tumor's foci, and of the other classes what is at least three cells wide."""
    labels, square = class_map.labels, np.ones((3, 3), np.uint8)
    tenth_of_section = np.count_nonzero(labels) / 10
    focus, patch = (min(mm2 / class_map.cell_mm2, tenth_of_section) for mm2 in (MIN_FOCUS_MM2, MIN_PATCH_MM2))
    tumor = class_map.mask_of(TUMOR)
    # A core is a patch less its outermost cells.
    cores = (cv2.morphologyEx(labels, cv2.MORPH_GRADIENT, square) == 0) & (labels > 0) & ~tumor
    wide = labels * cv2.dilate(cores.view(np.uint8), square)
    # With a cut wherever two classes meet, one pass finds the patches of them all.
    apart = wide > 0
    for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        apart[here] &= (wide[here] == wide[there]) | (wide[there] == 0)
    cores &= _at_least(apart, patch, connectivity=4)
    return cv2.dilate(cores.view(np.uint8), square).view(bool) | _at_least(tumor, focus, connectivity=8)


def _at_least(mask: Mask, cells: float, connectivity: int) -> Mask:
    """The mask's pieces of that size."""
    large = np.zeros_like(mask)
    if mask.any():
        pieces = cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)[1][mask].astype(np.intp)
        large[mask] = (np.bincount(pieces) >= cells)[pieces]
    return large
