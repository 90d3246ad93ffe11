"""Logits kept as bytes, and what is decided from them."""

import math

import cv2
import numpy as np
from numpy.typing import NDArray

from sectio.geometry.frames import RGB, Mask
from sectio.tissue.network import MASK_STRIDE

Logits = NDArray[np.uint8]
LOGIT_STEPS = 16
"""128 is a logit of 0, and this many steps make 1."""
PROBABILITY = (255 / (1 + np.exp((128 - np.arange(256)) / LOGIT_STEPS))).round().astype(np.uint8)
"""A look-up table from a logit's byte to its probability, in 255ths."""
SURE_PROBABILITY = 0.92
LEAST_SURE_SHARE = 0.2
BLACK_INK = 60
"""The lightest that any channel of it is."""


def level(probability: float) -> int:
    return round(128 + LOGIT_STEPS * math.log(probability / (1 - probability)))


def erase_doubts(logits: Logits, threshold: float, hidden: Mask | None = None) -> None:
    """Remove each island that has no core of which the network is sure: a smudge, a shadow, the halo of a stroke.

    `hidden`, at half the resolution of `logits`, is where being sure does not count.
    """
    coarse = logits[::2, ::2]
    present = coarse >= level(threshold)
    count, islands = cv2.connectedComponents(present.view(np.uint8))
    sure = coarse >= level(SURE_PROBABILITY)
    if hidden is not None:
        sure &= ~hidden
    sizes, cores = (np.bincount(islands[where], minlength=count) for where in (present, sure))
    doubtful = cores < LEAST_SURE_SHARE * sizes
    if doubtful.any():
        erased = cv2.resize(
            doubtful.view(np.uint8).take(np.asarray(islands, np.int32)),
            None,
            fx=2,
            fy=2,
            interpolation=cv2.INTER_NEAREST,
        )
        erased = cv2.dilate(erased, np.ones((3, 3), np.uint8))
        logits[erased[: logits.shape[0], : logits.shape[1]] > 0] = 0


def follow_black_ink(pen: Logits, tissue: Logits, overview: RGB, threshold: float) -> None:
    """Extend pen along the near-black glass that it touches.

    Up close, a straight black stroke looks like the slide's rim. Pure black is left out: it fills unscanned areas.
    """
    found = pen >= level(threshold)
    if not found.any():
        return
    pixels = cv2.resize(overview, pen.shape[::-1], interpolation=cv2.INTER_NEAREST)
    black = (cv2.inRange(pixels, np.full(3, 4), np.full(3, BLACK_INK)) > 0) & (tissue < 128) & ~found
    count, strokes = cv2.connectedComponents((found | black).view(np.uint8))
    is_pen = np.bincount(strokes[found], minlength=count) > 0
    pen[black] = np.where(is_pen[strokes[black].astype(np.intp)], level(SURE_PROBABILITY), pen[black])


def mask_of(logits: Logits, threshold: float, size: tuple[int, int]) -> Mask:
    enlarged = cv2.resize(logits, None, fx=MASK_STRIDE, fy=MASK_STRIDE, interpolation=cv2.INTER_LINEAR)
    return enlarged[: size[0], : size[1]] >= level(threshold)


def uncertain_fraction(tissue: Logits, pen: Logits) -> float:
    """Where, outside pen, the probability of tissue lies between 0.27 and 0.73, over where it is above 0.27."""
    logits = tissue[::2, ::2][pen[::2, ::2] < 128]
    possible = np.count_nonzero(logits > 128 - LOGIT_STEPS)
    return float(1 - np.count_nonzero(logits >= 128 + LOGIT_STEPS) / possible) if possible else 0.0
