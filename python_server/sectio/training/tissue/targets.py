"""What the network should output for a scene."""

import cv2
import numpy as np
from numpy.random import Generator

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


def seams(sections: Bytes) -> Array:
    """Tissue within two pixels of another section."""
    around = np.ones((5, 5), np.uint8)
    highest = cv2.dilate(sections, around)
    lowest = cv2.erode(np.where(sections > 0, sections, np.uint8(255)), around)
    return (sections > 0) & (highest != lowest)


def imperfect_tissue(sections: Bytes, rng: Generator) -> Bytes:
    """The tissue probability (0 to 255) as the fine network might give it, with soft edges and bridged gaps."""
    tissue = blur((sections > 0).astype(np.float32), rng.uniform(0.4, 1.3))
    error = smooth_noise(rng, (tissue.shape[0], tissue.shape[1]), rng.uniform(3, 20)) * rng.uniform(0, 0.12)
    return np.clip(((tissue + error - rng.uniform(0.3, 0.55)) * rng.uniform(1.5, 3) + 0.5) * 255, 0, 255).astype(
        np.uint8
    )
