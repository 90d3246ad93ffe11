"""The slide's own glass: the measure of its brightness and tint, and the last check on a result."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from sectio.geometry.frames import RGB, Frame, Mask, Region
from sectio.models.tissue_network import GLASS_LEVEL
from sectio.slides.slide import Slide

Table = NDArray[np.uint8]
"""A look-up table for each channel."""

SAMPLES = 20_000
FLAT_LEVELS = 3
LEAST_GLASS_SHARE = 0.05
DARKEST_GLASS = 150
STRONGEST_TINT = 30
"""Of the glass that `white_balance` evens out."""
DIM_GLASS = 190
"""With a channel under this, the whole slide is brightened first."""
BLACK = 40
"""What is darker is ink or unscanned, and never glass."""
BLOCK_UM = 256
"""Wider than a fat cell, so that fat is not even."""
BLOCKS_PER_SIDE = 24
EVEN_LEVELS = 1.5
"""A standard deviation."""
MOST_COVERED_GLASS = 0.25


@dataclass(frozen=True)
class BrightenedSlide:
    slide: Slide
    table: Table

    @property
    def frame(self) -> Frame:
        return self.slide.frame

    def read(self, regions: Iterable[Region]) -> Iterator[RGB]:
        return (np.asarray(cv2.LUT(rgb, self.table)) for rgb in self.slide.read(regions))


def brightening(overview: RGB) -> Table | None:
    """What undoes a scan's low exposure or strong tint, or None for a scan that has neither.

    However dim, glass is even and nothing scanned is lighter. An image with no glass is brightened only if even its
    lightest tissue is darker than any well-lit scan's.
    """
    pixels, flat = _samples(overview)
    scanned = pixels.min(axis=1) < 250
    if not scanned.any():
        return None
    brightness = pixels.mean(axis=1)
    glass = pixels[flat & scanned & (brightness >= 0.92 * np.percentile(brightness[scanned], 99))]
    if len(glass) > LEAST_GLASS_SHARE * len(pixels):
        red, green, blue = colour = np.median(glass, axis=0)
        # Blurred tissue is even too. It is pink or strongly coloured, or has white around it.
        is_grey = np.ptp(colour) <= 0.15 * colour.max()
        is_tinted = np.ptp(colour) <= 0.35 * colour.max() and green >= min(red, blue) and scanned.mean() > 0.99
        if is_grey or is_tinted:
            is_poor = colour.min() < DIM_GLASS or (is_tinted and np.ptp(colour) > STRONGEST_TINT)
            return _table(GLASS_LEVEL / colour) if is_poor and colour.min() >= BLACK else None
    lightest = np.percentile(pixels.max(axis=1), 99.5)
    return _table(np.full(3, GLASS_LEVEL / lightest)) if BLACK <= lightest < DIM_GLASS else None


def brightened(overview: RGB) -> RGB:
    table = brightening(overview)
    return overview if table is None else np.asarray(cv2.LUT(overview, table))


def white_balance(overview: RGB) -> Table:
    """Makes the glass a standard grey, so that a tint is not taken for pale tissue. Without glass, it does nothing."""
    pixels, flat = _samples(overview)
    # Pure white is more often padding than glass.
    darkest = pixels.min(axis=1)
    glass = pixels[flat & (darkest >= DARKEST_GLASS) & (darkest < 255)]
    if len(glass) > LEAST_GLASS_SHARE * len(pixels):
        colour = np.median(glass, axis=0)
        # Blurred tissue is even too, but it is strongly coloured or has something lighter around it.
        if np.ptp(colour) <= STRONGEST_TINT and np.mean(pixels[:, 1] > colour[1] + 8) < LEAST_GLASS_SHARE:
            return _table(GLASS_LEVEL / colour)
    return _table(np.ones(3))


def glass_is_covered(overview: RGB, um_per_px: float, masks: Iterable[Mask]) -> bool:
    """Whether the masks have taken much of what is as even as only glass is, whatever its colour."""
    side = 2 * math.ceil(BLOCK_UM / um_per_px / 2)
    if min(overview.shape[:2]) < side:
        return False
    tops, lefts = (np.linspace(0, length - side, BLOCKS_PER_SIDE).astype(int) for length in overview.shape[:2])
    blocks = [overview[top : top + side, left : left + side] for top in tops for left in lefts]
    # Halving averages much of a camera's noise away.
    pixels = cv2.resize(np.vstack(blocks), None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA).reshape(
        len(blocks), -1, 3
    )
    colours = pixels.mean(axis=1)
    even = (
        (pixels.std(axis=1).max(axis=1) <= EVEN_LEVELS) & (colours.max(axis=1) >= BLACK) & (colours.min(axis=1) < 255)
    )
    covered = even & np.any([mask[np.ix_(tops + side // 2, lefts + side // 2)].ravel() for mask in masks], axis=0)
    return bool(covered.mean() > LEAST_GLASS_SHARE and covered.sum() > MOST_COVERED_GLASS * even.sum())


def _samples(overview: RGB) -> tuple[NDArray[np.int16], Mask]:
    """Pixels from all over the image, and whether each is like its neighbour."""
    step = max(1, round(math.sqrt(overview.shape[0] * overview.shape[1] / SAMPLES)))
    here, beside = (overview[::step, first::step].astype(np.int16) for first in (0, 4))
    here = here[:, : beside.shape[1]]
    return here.reshape(-1, 3), (abs(here - beside).max(axis=2) <= FLAT_LEVELS).ravel()


def _table(gains: NDArray[np.float64]) -> Table:
    return np.minimum(np.arange(256)[:, None, None] * gains, 255).round().astype(np.uint8)
