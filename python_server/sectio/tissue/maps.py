"""What a tissue model makes of an overview."""

from dataclasses import dataclass
from typing import Protocol

import cv2
import numpy as np
from numpy.typing import NDArray

from sectio.geometry.frames import RGB, Mask
from sectio.models.card import ModelIdentity
from sectio.progress import Progress, ignore_progress
from sectio.tissue.votes import Peaks

SMALLEST_HOLE_MM2 = 0.05
SMALLEST_FRAGMENT_MM2 = 0.005
SMALLEST_PEN_MARK_MM2 = 0.03


@dataclass(frozen=True)
class TissueMaps:
    tissue: Mask
    """Under pen too."""
    pen: Mask
    cell: int
    """The side, in overview pixels, of the cells that `distances` and `seams` lie on."""
    distances: NDArray[np.float32]
    """2 x rows x columns: how far each cell lies right of and below its section's centroid, in cells."""
    seams: NDArray[np.float32] | None
    """The probability that another section begins here, from the models that predict it."""
    uncertain_fraction: float
    paper_peaks: Peaks | None = None
    """From the paper's network, whose sections are separated by the four steps alone, with these settings."""


class Predictor(Protocol):
    @property
    def identity(self) -> ModelIdentity: ...

    @property
    def um_per_px(self) -> float: ...

    def predict(self, overview: RGB, progress: Progress = ignore_progress) -> TissueMaps: ...


def tidy_tissue(tissue: Mask, um_per_px: float) -> Mask:
    return _tidy(tissue, SMALLEST_FRAGMENT_MM2 * 1e6 / um_per_px**2, SMALLEST_HOLE_MM2 * 1e6 / um_per_px**2)


def tidy_pen(pen: Mask, um_per_px: float) -> Mask:
    return _tidy(pen, SMALLEST_PEN_MARK_MM2 * 1e6 / um_per_px**2, SMALLEST_PEN_MARK_MM2 * 1e6 / um_per_px**2)


def _tidy(mask: Mask, smallest_island_px: float, smallest_hole_px: float) -> Mask:
    """Remove specks and fill pinholes, in place. Contours need far less time and memory than a label image."""
    canvas = mask.view(np.uint8)
    contours, _ = cv2.findContours(canvas, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    # OpenCV winds holes the other way round, which gives their area a positive sign.
    areas = [cv2.contourArea(contour, oriented=True) for contour in contours]
    for contour, area in zip(contours, areas, strict=True):
        if 0 < area < smallest_hole_px:
            cv2.fillPoly(canvas, [contour], 1)
    contours, _ = cv2.findContours(canvas, cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE)
    for contour in contours:
        if -smallest_island_px < cv2.contourArea(contour, oriented=True) <= 0:
            cv2.fillPoly(canvas, [contour], 0)
    return mask
