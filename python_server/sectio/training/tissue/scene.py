"""A training image under construction, held as optical density so that stain and ink add up as they do on glass."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from sectio.geometry.frames import RGB, Mask
from sectio.geometry.raster import nearest_label
from sectio.models.unet import SEAM_REACH_CELLS
from sectio.result.classes import BUBBLE, FOLD, PEN

Floats = NDArray[np.float32]
Bytes = NDArray[np.uint8]
Array = NDArray[Any]

# The bits of Scene.marks.
INKED = 1
TISSUE_UNKNOWN = 2
PEN_UNKNOWN = 4
FOLDED = 8
FOLD_UNKNOWN = 16
BUBBLED = 32
BUBBLE_UNKNOWN = 64
MARK_BITS = {PEN: (INKED, PEN_UNKNOWN), FOLD: (FOLDED, FOLD_UNKNOWN), BUBBLE: (BUBBLED, BUBBLE_UNKNOWN)}


@dataclass
class Scene:
    density: Floats
    """Height x width x 3; 0 is clear glass."""
    sections: Bytes
    """0 is glass. It goes on under pen."""
    marks: Bytes
    um_per_px: float
    glass: tuple[float, float, float] = (243, 243, 243)

    @classmethod
    def blank(cls, height: int, width: int, um_per_px: float) -> "Scene":
        labels = np.zeros((height, width), np.uint8)
        return cls(np.zeros((height, width, 3), np.float32), labels, labels.copy(), um_per_px)

    @property
    def shape(self) -> tuple[int, int]:
        return self.sections.shape[0], self.sections.shape[1]

    def marked(self, bit: int) -> Mask:
        return (self.marks & bit) > 0

    def bare_tissue(self) -> Floats:
        """1 where tissue is free of ink."""
        return ((self.sections > 0) & ~self.marked(INKED)).astype(np.float32)

    def px(self, um: float) -> float:
        return um / self.um_per_px

    def absorb(self, amount: Array, colour: Array) -> None:
        """Add a layer whose density is `amount` (height x width) times `colour` (one value for each channel)."""
        self.density += cv2.merge([amount * np.float32(channel) for channel in colour])

    def render(self) -> RGB:
        light = cv2.exp(-self.density)
        return np.asarray(cv2.convertScaleAbs(cv2.transform(light, np.diag(self.glass))))


def to_density(image: Array, glass: tuple[float, float, float]) -> Floats:
    table = -np.log(np.maximum(np.arange(256)[:, None], 2) / np.array(glass)).astype(np.float32)
    return np.asarray(cv2.LUT(image, table[:, None]))


def grey(density: Array) -> Array:
    """The mean of the channels, many times as fast as numpy's."""
    return cv2.transform(density, np.full((1, 3), 1 / 3))


def log_uniform(rng: Generator, low: float, high: float) -> float:
    return float(np.exp(rng.uniform(np.log(low), np.log(high))))


def smooth_noise(rng: Generator, shape: tuple[int, int], grain_px: float) -> Floats:
    """Roughly unit normal values that change over about `grain_px`."""
    coarse = rng.standard_normal([int(side / max(grain_px, 1)) + 2 for side in shape], dtype=np.float32)
    return np.asarray(cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC))


def blur(image: Array, sigma_px: float) -> Array:
    return cv2.GaussianBlur(image, (0, 0), max(sigma_px, 0.3))


def filled(shape: tuple[int, int], outline: Array) -> Floats:
    """How much of each pixel a polygon of points (x, y) covers."""
    cover = cv2.fillPoly(np.zeros(shape, np.uint8), [(outline * 16).astype(np.int32)], 255, cv2.LINE_AA, shift=4)
    return np.divide(cover, 255, dtype=np.float32)


def random_pose(rng: Generator, zoom: float, stretch: float = 1.15) -> Array:
    """A 2 x 2 matrix that turns, flips, scales by `zoom`, and stretches a little."""
    angle = rng.uniform(0, 2 * np.pi) if rng.random() < 0.75 else rng.integers(4) * np.pi / 2
    turn = np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]])
    aspect = log_uniform(rng, 1 / stretch, stretch)
    return turn @ np.diag([zoom * aspect * rng.choice([-1, 1]), zoom / aspect])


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
