"""From classified cells to the few, simple polygons that a viewer can show."""

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.geometry.outlines import outline_labels
from sectio.geometry.polygons import clean
from sectio.slides.slide import Frame
from sectio.tumor.classes import BACKGROUND, TUMOR
from sectio.tumor.scores import ClassRegion
from sectio.tumor.tiling import ClassMap

MIN_FOCUS_MM2 = 0.01
MIN_PATCH_MM2 = 0.03
"""Smaller patches of classes other than tumor are drawn as their neighbours."""
MIN_SLIVER_MM2 = 0.002
# Clipping this far inside keeps a region within its section after rounding to the coordinate grid.
INSET_PX = 0.05


def class_regions(class_map: ClassMap, outline: MultiPolygon, frame: Frame) -> tuple[ClassRegion, ...]:
    """One region for each class that is left after small patches are absorbed, inside `outline`."""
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
    kept = np.zeros_like(labels)
    tenth_of_section = np.count_nonzero(labels) / 10
    for label, name in enumerate(class_map.classes, 1):
        mask = (labels == label).view(np.uint8)
        if not mask.any():
            continue
        if name != TUMOR:
            mask = cv2.morphologyEx(mask, cv2.MORPH_OPEN, np.ones((3, 3), np.uint8))
        _, patches, statistics, _ = cv2.connectedComponentsWithStats(mask, connectivity=8 if name == TUMOR else 4)
        smallest = (MIN_FOCUS_MM2 if name == TUMOR else MIN_PATCH_MM2) / class_map.cell_mm2
        large = statistics[:, cv2.CC_STAT_AREA] >= min(smallest, tenth_of_section)
        large[0] = False
        kept |= (large * label).astype(np.uint8).take(patches)
    if not kept.any():
        return kept

    distance, nearest = cv2.distanceTransformWithLabels(
        (kept == 0).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    drawn = np.concatenate([np.zeros(1, np.uint8), kept[kept > 0]]).take(nearest)
    drawn[cv2.dilate(labels, np.ones((5, 5), np.uint8)) == 0] = 0
    # Tumor fills only its own pinholes, and no class leaps to a far fragment.
    reach = (MIN_PATCH_MM2 / class_map.cell_mm2) ** 0.5
    drawn[distance > reach] = 0
    if TUMOR in class_map.classes:
        drawn[(drawn == class_map.classes.index(TUMOR) + 1) & (distance > reach / 3)] = 0
    if BACKGROUND in class_map.classes:
        drawn[drawn == class_map.classes.index(BACKGROUND) + 1] = 0
    return drawn
