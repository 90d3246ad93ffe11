"""Spreads labels over the pixels that have none."""

from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray


def nearest_label(labels: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """For each pixel, the nearest label other than 0, and the distance to it."""
    if not labels.any():
        return labels, np.full(labels.shape, np.inf, np.float32)
    gaps, nearest = cv2.distanceTransformWithLabels(
        (labels == 0).view(np.uint8), cv2.DIST_L2, 5, labelType=cv2.DIST_LABEL_PIXEL
    )
    nearest -= 1
    return labels[labels > 0].take(nearest), gaps
