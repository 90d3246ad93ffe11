"""The coarse grid on which sections are told apart."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

SEAM_REACH_CELLS = 6
"""The network says where sections meet up to this far from the tissue."""
SIZE_PER_COARSENING_UM = 5500
MOST_COARSENING = 3


def coarsening(tissue: NDArray[Any], um_per_px: float) -> int:
    """By what whole factor to shrink a slide further, so that a resection looks about as large as a biopsy."""
    contours, _ = cv2.findContours((tissue > 0).view(np.uint8), cv2.RETR_EXTERNAL, cv2.CHAIN_APPROX_SIMPLE)
    size_um = math.sqrt(max(map(cv2.contourArea, contours), default=0)) * um_per_px
    return min(int(size_um / SIZE_PER_COARSENING_UM) + 1, MOST_COARSENING)
