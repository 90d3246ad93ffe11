"""Cuts tissue into upright strips, and stacks those into sheets of one size.

Strips follow the tissue closely, so the network sees little glass. Sheets give it a single shape of input, and each
new shape would cost the CPU a compilation of its kernels.
"""

import heapq
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from sectio.geometry.frames import Mask


class Strip(NamedTuple):
    top: int
    left: int
    height: int
    width: int


Sheet = list[tuple[int, Strip]]
"""Each strip, after the row of the sheet at which it starts."""


def plan_sheets(tissue: Mask, width: int, height: int, gap: int) -> list[Sheet]:
    """Strips that hold all the tissue. On a sheet, `gap` rows between them leave room for their context."""
    # Roughly in reading order, which is how files store their pixels and what their readers' caches rely on.
    waiting = sorted((strip.top // height, strip.left, strip) for strip in _strips(tissue, width, gap))
    sheets: list[Sheet] = []
    row = height
    while waiting:
        top, left, rows, columns = strip = heapq.heappop(waiting)[-1]
        if height - row < min(rows, gap):
            sheets.append([])
            row = 0
        if rows > (room := height - row):
            strip = _shrunk(tissue, Strip(top, left, room, columns))
            rest = _shrunk(tissue, Strip(top + room, left, rows - room, columns))
            heapq.heappush(waiting, (rest.top // height, rest.left, rest))
        sheets[-1].append((row, strip))
        row += strip.height + gap
    return sheets


def _strips(tissue: Mask, width: int, gap: int) -> Iterator[Strip]:
    """Each starts at the leftmost tissue that is left, and reaches up and down to where a cut would save rows."""
    left_over = tissue.copy()
    for left in np.flatnonzero(tissue.any(0)).tolist():
        if not left_over[:, left].any():
            continue
        band = left_over[:, left : left + width]
        rows = np.flatnonzero(band.any(1))
        for run in np.split(rows, np.flatnonzero(np.diff(rows) > gap + 1) + 1):
            top, bottom = int(run[0]), int(run[-1]) + 1
            if band[top:bottom, 0].any():
                yield _shrunk(left_over, Strip(top, left, bottom - top, width))
                band[top:bottom] = False


def _shrunk(tissue: Mask, strip: Strip) -> Strip:
    inside = tissue[strip.top : strip.top + strip.height, strip.left : strip.left + strip.width]
    (top, bottom), (left, right) = (np.flatnonzero(inside.any(axis))[[0, -1]].tolist() for axis in (1, 0))
    return Strip(strip.top + top, strip.left + left, bottom + 1 - top, right + 1 - left)
