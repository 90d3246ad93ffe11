"""From classified cells to areas and scores. Nothing here sees the simplified outlines."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import cv2
import numpy as np
import shapely

from sectio.geometry.frames import Frame
from sectio.result.classes import ADENOMA, BACKGROUND, EPITHELIUM, MUCOSA, STROMA, TUMOR
from sectio.result.scores import TumorScores
from sectio.tumor.class_map import ClassMap

MIN_EPITHELIUM_MM2 = 0.01
"""About one crypt. A ratio over less is noise."""


@dataclass(frozen=True)
class Focus:
    """Tumor cells that touch, if only at a corner."""

    area_mm2: float = 0.0
    box: tuple[float, float, float, float] | None = None


def class_areas(class_map: ClassMap) -> dict[str, float]:
    names = (name for name in class_map.classes if name != BACKGROUND)
    return {name: int(np.count_nonzero(class_map.mask_of(name))) * class_map.cell_mm2 for name in names}


def largest_focus(class_map: ClassMap, frame: Frame) -> Focus:
    tumor = class_map.mask_of(TUMOR)
    if not tumor.any():
        return Focus()
    _, foci = cv2.connectedComponents(tumor.view(np.uint8))
    sizes = np.bincount(foci[tumor])
    left, top, width, height = cv2.boundingRect((foci == int(sizes.argmax())).view(np.uint8))
    box = class_map.region.to_frame(shapely.box(left, top, left + width, top + height), frame)
    inside = shapely.clip_by_rect(box, 0, 0, frame.width, frame.height)
    return Focus(int(sizes.max()) * class_map.cell_mm2, inside.bounds)


def score(areas: dict[str, float], foci: Sequence[Focus]) -> TumorScores:
    if TUMOR not in areas:
        return TumorScores(areas, not_scored=f"The model has no class named {TUMOR}.")
    focus = max(foci, key=lambda focus: focus.area_mm2, default=Focus())
    tumor, epithelium = areas[TUMOR], sum(areas.get(name, 0.0) for name in EPITHELIUM)
    scores = TumorScores(areas, largest_focus_mm2=focus.area_mm2, most_suspicious_box=focus.box)
    if epithelium < MIN_EPITHELIUM_MM2:
        return replace(scores, not_scored="No epithelium was found.")
    # Without tumor the ratio would be 0, which reads as a tumor that is all stroma.
    if STROMA in areas and tumor >= MIN_EPITHELIUM_MM2:
        scores = replace(scores, tumor_stroma_ratio=tumor / (tumor + areas[STROMA]))
    if MUCOSA not in areas and ADENOMA not in areas:
        return replace(scores, not_scored=f"The model has no class named {MUCOSA} to compare {TUMOR} with.")
    return replace(scores, tumor_score=tumor / epithelium)
