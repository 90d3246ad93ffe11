"""Groups Tumor cells into foci, and weighs the evidence of each.

A focus scores the highest mean probability of Tumor in a round window. So a score is high only where the network is
sure over some area: neither a few sure cells nor a wide faint haze reach it, and the tissue elsewhere has no say.
"""

import math
from collections import defaultdict

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from scipy import ndimage
from shapely import MultiPolygon, Point

from sectio.geometry.frames import Frame
from sectio.geometry.raster import block_sums, tidy
from sectio.models.card import ModelCard
from sectio.result.classes import TUMOR
from sectio.result.scores import Focus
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


class FocusMap:
    """`glands` are the cells of all foci. Once they are drawn, `foci` shares the polygons out."""

    def __init__(self, class_map: ClassMap, card: ModelCard) -> None:
        thresholds, cell_mm2, self._region = THRESHOLDS | card.thresholds, class_map.cell_mm2, class_map.region
        cell_um, (rows, columns) = self._region.um_per_px, class_map.labels.shape
        self._block = block = max(round(BLOCK_UM / cell_um), 1)
        self.glands = tidy(class_map.mask_of(TUMOR), MIN_GLAND_MM2 / cell_mm2, MIN_HOLE_MM2 / cell_mm2)
        if not self.glands.any():
            return
        occupied = block_sums(self.glands.view(np.uint8), block) > 0
        near = cv2.dilate(occupied.view(np.uint8), _disc(thresholds["focus_gap_um"] / cell_um / block))
        self._groups = np.asarray(cv2.connectedComponents(near)[1], np.int32)
        """For each block of cells, the key of the focus whose glands lie near."""
        self._peaks: dict[int, tuple[float, Point]] = {}
        """Each focus's score, and the middle of its best window, in cells."""
        probability = block_sums(class_map.tumor_probability, block) / (255 * block**2)
        window = _disc(thresholds["focus_window_um"] / cell_um / block).astype(np.float32)
        for key, box in enumerate(ndimage.find_objects(self._groups), 1):
            # Only its own blocks count, or a speck beside a carcinoma would take that one's score.
            own = probability[box] * (self._groups[box] == key)
            means = cv2.filter2D(own, -1, window / window.sum(), borderType=cv2.BORDER_CONSTANT)
            if (score := float(means.max())) >= thresholds["min_focus_score"]:
                # Every window that holds a small focus whole is as good as the next, so its densest place decides.
                place = cv2.minMaxLoc(means + 0.1 * cv2.GaussianBlur(own, (0, 0), len(window) / 6))[3]
                self._peaks[key] = min(score, 1.0), Point((np.add(place, (box[1].start, box[0].start)) + 0.5) * block)
        self.glands &= np.isin(self._groups, list(self._peaks)).repeat(block, 0).repeat(block, 1)[:rows, :columns]

    def foci(self, tumor: MultiPolygon, frame: Frame) -> list[Focus]:
        """They are not yet numbered."""
        glands, foci = defaultdict(list), []
        for gland in tumor.geoms:
            inside = self._region.from_frame(gland.point_on_surface(), frame)
            glands[self._groups[int(inside.y) // self._block, int(inside.x) // self._block]].append(gland)
        for key, parts in glands.items():
            (score, middle), geometry = self._peaks[key], MultiPolygon(parts)
            x, y = shapely.shortest_line(geometry, self._region.to_frame(middle, frame)).coords[0]
            foci.append(Focus(0, geometry, frame.area_mm2(geometry), score, round(x, 2), round(y, 2)))
        return foci


def _disc(diameter: float) -> NDArray[np.uint8]:
    offsets = np.arange(-math.floor(diameter / 2), math.floor(diameter / 2) + 1)
    return (np.hypot(offsets[:, None], offsets) <= diameter / 2).astype(np.uint8)
