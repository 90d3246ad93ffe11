"""What the network should output for a scene."""

import cv2
import numpy as np
from numpy.random import Generator

from sectio.geometry.nearest import nearest_label
from sectio.tissue.cells import SEAM_REACH_CELLS
from sectio.training.tissue.scene import Array, Bytes, Floats, blur, smooth_noise


def distance_maps(sections: Bytes) -> tuple[Floats, Floats]:
    """Each tissue pixel's horizontal and vertical distance from its section's centroid, and that section's area."""
    rows, columns = np.nonzero(sections)
    numbers = sections[rows, columns]
    areas = np.maximum(np.bincount(numbers, minlength=256), 1)
    distances = np.zeros((2, *sections.shape), np.float32)
    for axis, positions in enumerate((columns, rows)):
        distances[axis, rows, columns] = positions - (np.bincount(numbers, positions, 256) / areas)[numbers]
    return distances, areas.astype(np.float32)[sections]


def seams(sections: Bytes) -> tuple[Array, Array]:
    """The band where the nearest section changes, through tissue or over glass, and where that is worth learning."""
    nearest, gaps = nearest_label(sections)
    narrow, wide = (cv2.morphologyEx(nearest, cv2.MORPH_GRADIENT, np.ones((side, side), np.uint8)) for side in (3, 5))
    # The middle of a wide gap is hard to pin down, so the band is broader there.
    return np.where(gaps > 1.5, wide, narrow) > 0, gaps <= SEAM_REACH_CELLS + 2


def imperfect_tissue(sections: Bytes, rng: Generator) -> Bytes:
    """The tissue probability (0 to 255) as the fine network might give it, with soft edges and bridged gaps."""
    tissue = blur((sections > 0).astype(np.float32), rng.uniform(0.4, 1.3))
    error = smooth_noise(rng, (tissue.shape[0], tissue.shape[1]), rng.uniform(3, 20)) * rng.uniform(0, 0.12)
    return np.clip(((tissue + error - rng.uniform(0.3, 0.55)) * rng.uniform(1.5, 3) + 0.5) * 255, 0, 255).astype(
        np.uint8
    )
