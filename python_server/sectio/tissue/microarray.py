"""Finds the cores of a tissue microarray by their shape.

The network takes a crowd of small, like pieces for the shreds of one section. But cores are punched: many discs of one
size, which no other specimen has.
"""

import math

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy.spatial import KDTree

from sectio.geometry.frames import Mask

GRID_UM = 32
"""The pixel size at which to look for them."""
RADII_UM = 150 * 1.15 ** np.arange(17)
"""Those that are tried: cores of 0.3 to 2.8 mm."""
FEWEST_CORES = 9
LEAST_SHARE = 0.25
"""Of the tissue, that whole and round cores must hold."""
NECK = 0.6
"""Where cores touch, the tissue is narrower than this share of their width."""
CLOSEST = 1.5
"""In radii, between two centres. What lies closer is one torn core."""
THICKEST = 1.6
"""In radii. A thicker piece is control tissue."""
MOST_UNSURE = 0.05
"""Of the cores. With more, the division is doubtful."""


def core_radius(tissue: Mask, um_per_px: float) -> float | None:
    """In pixels, or None if this is no array."""
    return _whole_cores(tissue, _depth(tissue), um_per_px)[0]


def find_cores(tissue: Mask, um_per_px: float) -> tuple[NDArray[np.int32], bool] | None:
    """A number for each core and each other piece, and whether that is doubtful. None for no array.

    Every place that the tissue is deepest around is a core's centre, and tissue belongs to the nearest. So cores that
    touch come apart, and the shreds of a torn one stay together.
    """
    depth = _depth(tissue)
    radius, discs = _whole_cores(tissue, depth, um_per_px)
    if radius is None:
        return None
    core_area = math.pi * radius**2
    count, fragments, stats, _ = cv2.connectedComponentsWithStats(tissue.view(np.uint8))
    holds_disc, is_thick = (
        np.bincount(found, minlength=count) > 0 for found in (fragments[*discs.T], fragments[depth > THICKEST * radius])
    )
    is_other = ~holds_disc & (is_thick | (stats[:, cv2.CC_STAT_AREA] > 4 * core_area))
    of_cores = tissue & ~is_other[np.asarray(fragments, np.int32)]
    centres = _centres(of_cores, depth, radius)
    labels = np.where(tissue, fragments + len(centres), 0).astype(np.int32)
    labels[of_cores] = 1 + KDTree(centres).query(np.argwhere(of_cores))[1]
    # A core too large may be two, and a piece that is divided though no round core is in it may be one.
    shares = np.bincount(np.asarray(fragments, np.int32)[*centres.T], minlength=count) * ~holds_disc
    unsure = np.count_nonzero(np.bincount(labels[tissue]) > 2 * core_area) + shares[1:][shares[1:] > 1].sum()
    return labels, bool(unsure > MOST_UNSURE * len(centres))


def _depth(tissue: Mask) -> NDArray[np.float32]:
    return np.asarray(cv2.distanceTransform(np.pad(tissue, 1).view(np.uint8), cv2.DIST_L2, 5)[1:-1, 1:-1])


def _whole_cores(tissue: Mask, depth: NDArray[np.float32], um_per_px: float) -> tuple[float | None, NDArray[np.intp]]:
    """Their radius and their middles."""

    def enough(count: int, radius: float) -> bool:
        return count >= FEWEST_CORES and count * math.pi * radius**2 >= least_area

    # Every disc has a peak of its own depth, which rules out most radii at little cost.
    least_area = LEAST_SHARE * float(np.count_nonzero(tissue))
    peaks = depth[tissue & (depth == cv2.dilate(depth, np.ones((7, 7), np.uint8)))]
    radii = [each for each in RADII_UM / um_per_px if enough(np.sum(abs(peaks / each - 1) < 0.25), 1.25 * each)]
    discs = max((_discs(depth, radius) for radius in radii), key=len, default=np.empty((0, 2), np.intp))
    radius = float(np.median(depth[*discs.T])) if len(discs) else 0
    return radius if enough(len(discs), radius) else None, discs


def _discs(depth: NDArray[np.float32], radius: float) -> NDArray[np.intp]:
    """The row and column of each round body of about this radius, whether or not it touches another."""
    _, _, stats, middles = cv2.connectedComponentsWithStats((depth > NECK * radius).view(np.uint8))
    middles = middles[1:, ::-1].round().astype(np.intp)
    own = depth[*middles.T]
    extent = stats[1:, [cv2.CC_STAT_WIDTH, cv2.CC_STAT_HEIGHT]].max(axis=1) / 2 + NECK * radius
    return middles[(own > 0.8 * radius) & (own < 1.25 * radius) & (extent < 1.35 * own)]


def _centres(tissue: Mask, depth: NDArray[np.float32], radius: float) -> NDArray[np.intp]:
    """The deepest places first, so that whole cores come before the middles of torn ones."""
    fit = cv2.GaussianBlur(tissue.astype(np.float32), (0, 0), radius / 2) + depth * tissue / radius
    peaks = np.argwhere((fit == cv2.dilate(fit, np.ones((5, 5), np.uint8))) & (fit > 0.01))
    peaks = peaks[np.argsort(-fit[*peaks.T], kind="stable")]
    tree, kept = KDTree(peaks), np.ones(len(peaks), bool)
    for index, peak in enumerate(peaks):
        if kept[index]:
            kept[tree.query_ball_point(peak, CLOSEST * radius)] = False
            kept[index] = True
    return peaks[kept]
