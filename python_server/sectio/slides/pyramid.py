"""A Slide made of resolution levels. It is read in pieces, so memory does not follow the slide's size."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass

import numpy as np

from sectio.errors import SlideError
from sectio.geometry.frames import RGB, Frame, Region
from sectio.slides.resample import WHITE, Box, needed_box, resample

_PIECE_SIDE = 2048
"""In a level's pixels."""
_THREADS = min(os.cpu_count() or 1, 4)
# A level at 8.06 µm/px serves a request for 8, where the next finer one would cost up to 16 times as much.
LEVEL_SLACK = 1.05
_LEAST_SHRINKAGE_AFTER_HALVING = 1.5
"""Resampling to nearly the same scale blurs. QuPath's pixels are spared that, and tumor scores would differ."""


@dataclass(frozen=True)
class Level:
    width: int
    height: int
    downsample: tuple[float, float]
    """How many pixels of level 0 one of this level's spans, along x and y."""
    read: Callable[[int, int, int, int], RGB]
    """Takes x, y, width and height within the level. Several threads call it at once."""
    is_halving: bool = False
    """Whether it is only a quicker way to read a finer level."""

    def serves(self, shrinkage: float) -> bool:
        if self.is_halving:
            return math.isclose(shrinkage, 1) or shrinkage >= _LEAST_SHRINKAGE_AFTER_HALVING
        return shrinkage * LEVEL_SLACK >= 1


class PyramidSlide:
    def __init__(self, frame: Frame, levels: Sequence[Level]) -> None:
        """`levels` start with the finest, and show the whole file, of which the frame may be a part."""
        self.frame = frame
        self._levels = levels

    def read(self, regions: Iterable[Region]) -> Iterator[RGB]:
        pool = ThreadPoolExecutor(_THREADS, thread_name_prefix="sectio-read")
        ahead: deque[tuple[RGB, list[Future[None]]]] = deque()
        try:
            for region in regions:
                ahead.append(self._start(region, pool))
                if len(ahead) > _THREADS:
                    yield _finish(*ahead.popleft())
            while ahead:
                yield _finish(*ahead.popleft())
        finally:
            pool.shutdown(cancel_futures=True)

    def _start(self, region: Region, pool: ThreadPoolExecutor) -> tuple[RGB, list[Future[None]]]:
        step_x, step_y = region.downsample(self.frame)
        shrinkage = [(min(step_x / level.downsample[0], step_y / level.downsample[1]), level) for level in self._levels]
        sharp_enough = [pair for pair in shrinkage if pair[1].serves(pair[0])] or shrinkage[:1]
        level = min(sharp_enough, key=lambda pair: pair[0])[1]
        side = max(round(_PIECE_SIDE / max(step_x / level.downsample[0], step_y / level.downsample[1], 1)), 1)

        pixels = np.empty((region.height, region.width, 3), np.uint8)
        pieces = region.blocks(side)
        return pixels, [pool.submit(self._fill, pixels[piece.slices_in(region)], piece, level) for piece in pieces]

    def _fill(self, target: RGB, piece: Region, level: Level) -> None:
        box = needed_box(piece, self.frame, level.downsample)
        if box is None:
            target[:] = WHITE
            return
        (step_x, step_y), origin_x, origin_y = level.downsample, self.frame.origin_x, self.frame.origin_y
        left, right = _whole_pixels((box.left + origin_x) / step_x, (box.right + origin_x) / step_x, level.width)
        top, bottom = _whole_pixels((box.top + origin_y) / step_y, (box.bottom + origin_y) / step_y, level.height)
        covers = Box(
            left * step_x - origin_x, top * step_y - origin_y, right * step_x - origin_x, bottom * step_y - origin_y
        )
        resample(level.read(left, top, right - left, bottom - top), covers, piece, self.frame, target)


class ArraySlide(PyramidSlide):
    def __init__(self, rgb: RGB, um_per_px: float) -> None:
        if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8:
            raise SlideError(f"An image must be height x width x 3 of uint8, not {rgb.shape} of {rgb.dtype}.")
        super().__init__(Frame(rgb.shape[1], rgb.shape[0], um_per_px, um_per_px), [array_level(rgb)])


def array_level(rgb: RGB) -> Level:
    return Level(rgb.shape[1], rgb.shape[0], (1, 1), lambda x, y, width, height: rgb[y : y + height, x : x + width])


def _whole_pixels(start: float, end: float, count: int) -> tuple[int, int]:
    """At least one pixel, since a level's rounded size can fall short of the frame."""
    first = min(max(math.floor(start + 1e-6), 0), count - 1)
    return first, min(max(math.ceil(end - 1e-6), first + 1), count)


def _finish(pixels: RGB, pieces: list[Future[None]]) -> RGB:
    for piece in pieces:
        piece.result()
    return pixels
