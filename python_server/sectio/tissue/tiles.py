"""Cuts an overview into tiles, and fits images to a network's grid."""

import math
from itertools import pairwise, product
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

LARGEST_TILE = 1536
LARGEST_SINGLE_TILE = 1024
"""A longer overview is cut in two, for two cores. Tiles never depend on the machine, since results would."""
TILE_CONTEXT = 192

Span = tuple[int, int]


def plan_tiles(height: int, width: int, multiple: int) -> list[tuple[Span, Span]]:
    """The rows and columns of equal tiles that start on the network's coarsest grid."""
    rows, columns = math.ceil(height / LARGEST_TILE), math.ceil(width / LARGEST_TILE)
    if rows == columns == 1 and max(height, width) > LARGEST_SINGLE_TILE:
        rows, columns = (2, 1) if height >= width else (1, 2)
    return list(product(_spans(height, rows, multiple), _spans(width, columns, multiple)))


def _spans(length: int, count: int, multiple: int) -> list[Span]:
    step = math.ceil(length / count / multiple) * multiple
    return list(pairwise(range(0, length + step, step)))


def pad(image: NDArray[Any], multiple: int, beyond: int) -> NDArray[Any]:
    height, width = image.shape[:2]
    padded = np.empty((height + -height % multiple, width + -width % multiple, *image.shape[2:]), np.uint8)
    padded[:height, :width], padded[height:], padded[:, width:] = image, beyond, beyond
    return padded


def shrink(image: NDArray[Any], factor: int, beyond: int) -> NDArray[np.uint8]:
    padded = pad(image, factor, beyond)
    return np.asarray(cv2.resize(padded, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA))
