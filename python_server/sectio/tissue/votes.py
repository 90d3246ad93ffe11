"""The four steps of Lucassen et al.: centroid maps, smoothed histogram, non-maximum suppression, nearest centroid."""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from sectio.geometry.frames import Mask

Points = NDArray[np.float32]
"""N x 2, as x and y."""


class Peaks(NamedTuple):
    bin_um: float
    sigma_bins: float
    window_bins: float
    percentile: float
    """A peak must exceed this percentile of all bins. At 0, the amount of empty glass makes no difference."""


def four_steps(tissue: Mask, distances: NDArray[np.float32], um_per_px: float, peaks: Peaks) -> NDArray[np.int32]:
    """A label image in which 0 is glass, from distances on the tissue's own pixels."""
    sections = np.zeros(tissue.shape, np.int32)
    if tissue.any():
        votes = centroid_votes(tissue, distances)
        sections[tissue] = 1 + nearest_centroid(votes, find_centroids(votes, tissue.shape, um_per_px, peaks))
    return sections


def centroid_votes(tissue: Mask, distances: NDArray[np.float32]) -> Points:
    """Where each tissue pixel puts its section's centroid."""
    rows, columns = np.nonzero(tissue)
    positions = np.column_stack([columns, rows]).astype(np.float32) + 0.5
    return positions - distances[:, rows, columns].T


def find_centroids(votes: Points, shape: tuple[int, ...], um_per_px: float, peaks: Peaks) -> Points:
    """At least one, given any vote. A vote outside the image counts at its edge."""
    bin_px = peaks.bin_um / um_per_px
    rows, columns = (int(side / bin_px) + 1 for side in shape)
    x, y = np.clip(votes / bin_px, 0, (columns - 1, rows - 1)).astype(int).T
    histogram = np.bincount(y * columns + x, minlength=rows * columns).reshape(rows, columns).astype(np.float32)
    smooth = ndimage.gaussian_filter(histogram, peaks.sigma_bins)
    floor = np.percentile(smooth, peaks.percentile) if peaks.percentile else 0
    highest = cv2.dilate(smooth, np.ones((int(peaks.window_bins),) * 2, np.uint8))
    is_peak = (smooth == highest) & ((smooth > floor) | (smooth == smooth.max()))
    return ((np.argwhere(is_peak)[:, ::-1] + 0.5) * bin_px).astype(np.float32)


def nearest_centroid(votes: Points, centroids: Points) -> NDArray[np.intp]:
    return KDTree(centroids).query(votes)[1]
