"""Groups Tumor cells into foci, and weighs the evidence of each.

A focus scores the highest mean probability of Tumor in a round window. So a score is high only where the network is
sure over some area: neither a few sure cells nor a wide faint haze reach it, and the tissue elsewhere has no say.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from sectio.geometry.frames import Mask
from sectio.geometry.raster import block_sums, tidy
from sectio.models.card import ModelCard
from sectio.result.classes import TUMOR
from sectio.tumor.class_map import ClassMap

THRESHOLDS = {
    # The window's diameter. That is a quarter of a square millimetre.
    "focus_window_um": 560.0,
    # Glands that lie closer together are one focus.
    "focus_gap_um": 200.0,
    # A focus that scores less is not drawn, and its cells go to the classes around it.
    "min_focus_score": 0.05,
}
"""Where the card gives no other."""
MIN_GLAND_MM2 = 0.001
MIN_HOLE_MM2 = 0.002
BLOCK_UM = 32.0


class Peak(NamedTuple):
    score: float
    row: float
    """With `column`, the middle of the best window, in cells."""
    column: float


@dataclass(frozen=True)
class FocusMap:
    glands: Mask
    """The cells of all foci."""
    groups: NDArray[np.int32]
    """For each block of `block` x `block` cells, the key of the focus whose glands lie near."""
    block: int
    peaks: dict[int, Peak]

    def group_at(self, row: float, column: float) -> int:
        return int(self.groups[int(row) // self.block, int(column) // self.block])


def find_foci(class_map: ClassMap, card: ModelCard) -> FocusMap:
    thresholds = THRESHOLDS | card.thresholds
    cell_um, (rows, columns) = class_map.region.um_per_px, class_map.labels.shape
    block = max(round(BLOCK_UM / cell_um), 1)
    glands = tidy(class_map.mask_of(TUMOR), MIN_GLAND_MM2 / class_map.cell_mm2, MIN_HOLE_MM2 / class_map.cell_mm2)
    if not glands.any():
        return FocusMap(glands, np.zeros((0, 0), np.int32), block, {})
    occupied = block_sums(glands.view(np.uint8), block) > 0
    near = cv2.dilate(occupied.view(np.uint8), _disc(thresholds["focus_gap_um"] / cell_um / block))
    groups = np.asarray(cv2.connectedComponents(near)[1], np.int32)
    probability = block_sums(class_map.tumor_probability, block) / (255 * block**2)
    window = _disc(thresholds["focus_window_um"] / cell_um / block).astype(np.float32)

    peaks = {}
    for key, box in enumerate(ndimage.find_objects(groups), 1):
        # Only its own blocks count, or a speck beside a carcinoma would take that one's score.
        own = probability[box] * (groups[box] == key)
        means = cv2.filter2D(own, -1, window / window.sum(), borderType=cv2.BORDER_CONSTANT)
        if (score := float(means.max())) >= thresholds["min_focus_score"]:
            # Every window that holds a small focus whole is as good as the next, so its densest place decides.
            column, row = cv2.minMaxLoc(means + 0.1 * cv2.GaussianBlur(own, (0, 0), len(window) / 6))[3]
            peaks[key] = Peak(
                min(score, 1.0), (box[0].start + row + 0.5) * block, (box[1].start + column + 0.5) * block
            )
    kept = np.isin(groups, list(peaks)).repeat(block, 0).repeat(block, 1)
    return FocusMap(glands & kept[:rows, :columns], groups, block, peaks)


def _disc(diameter: float) -> NDArray[np.uint8]:
    offsets = np.arange(-math.floor(diameter / 2), math.floor(diameter / 2) + 1)
    return (np.hypot(offsets[:, None], offsets) <= diameter / 2).astype(np.uint8)
