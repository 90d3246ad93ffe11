"""A Slide made of resolution levels. It is read in pieces, so memory does not follow the slide's size."""

import math
import os
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from dataclasses import dataclass, replace
from functools import partial
from threading import Condition

import numpy as np
from cachetools import LRUCache, cached

from sectio.geometry.frames import RGB, Frame, Region
from sectio.slides.resample import WHITE, Axis, resample

_PIECE_SIDE = 2048
"""In a level's pixels."""
_THREADS = min(os.cpu_count() or 1, 4)
# A level at 8.06 µm/px serves a request for 8, where the next finer one would cost up to 16 times as much.
LEVEL_SLACK = 1.05
_BAND_PIXELS = 1 << 23
_SMALLEST_SIDE = 256
_BAND_CACHE_BYTES = 256 << 20

ReadChunk = Callable[[int, int], RGB]
"""Takes a row and a column of a grid. A chunk at the far edge may be cut short or padded."""


@dataclass(frozen=True)
class Level:
    width: int
    height: int
    downsample: tuple[float, float]
    """How many pixels of level 0 one of this level's spans, along x and y."""
    read: Callable[[int, int, int, int], RGB]
    """Takes x, y, width and height within the level. Several threads call it at once."""

    def draw(self, region: Region, frame: Frame, target: RGB) -> RGB:
        """Fills `target` with the region's pixels. Those wholly outside the frame are white."""
        inside = region.within(Region.covering(frame, region.um_per_px))
        if inside != region:
            target[:] = WHITE
        if inside.width and inside.height:
            origin = np.divide((frame.origin_x, frame.origin_y), self.downsample)
            span = np.divide(region.downsample(frame), self.downsample)
            start = origin + span * (inside.x, inside.y)
            end = origin + np.divide((frame.width, frame.height), self.downsample)
            across = Axis.of(start[0], span[0], inside.width, (origin[0], end[0]), self.width)
            down = Axis.of(start[1], span[1], inside.height, (origin[1], end[1]), self.height)
            pixels = self.read(across.first, down.first, across.source_count, down.source_count)
            resample(pixels, across, down, target[inside.slices_in(region)])
        return target


class PyramidSlide:
    def __init__(self, frame: Frame, levels: Sequence[Level]) -> None:
        """`levels` start with the finest, and show the whole file, of which the frame may be a part."""
        self.frame = frame
        self._levels = levels

    def read(self, regions: Iterable[Region]) -> Iterator[RGB]:
        pool = ThreadPoolExecutor(_THREADS, thread_name_prefix="sectio-read")
        ahead: deque[tuple[RGB, list[Future[RGB]]]] = deque()
        try:
            for region in regions:
                ahead.append(self._start(region, pool))
                if len(ahead) > _THREADS:
                    yield _finish(*ahead.popleft())
            while ahead:
                yield _finish(*ahead.popleft())
        finally:
            pool.shutdown(cancel_futures=True)

    def _start(self, region: Region, pool: ThreadPoolExecutor) -> tuple[RGB, list[Future[RGB]]]:
        step_x, step_y = region.downsample(self.frame)
        shrinkage = [(min(step_x / level.downsample[0], step_y / level.downsample[1]), level) for level in self._levels]
        sharp_enough = [pair for pair in shrinkage if pair[0] * LEVEL_SLACK >= 1] or shrinkage[:1]
        level = min(sharp_enough, key=lambda pair: pair[0])[1]
        side = max(round(_PIECE_SIDE / max(step_x / level.downsample[0], step_y / level.downsample[1], 1)), 1)

        pixels = np.empty((region.height, region.width, 3), np.uint8)
        pieces = region.blocks(side)
        return pixels, [pool.submit(level.draw, piece, self.frame, pixels[piece.slices_in(region)]) for piece in pieces]


class ArraySlide(PyramidSlide):
    def __init__(self, rgb: RGB, um_per_px: float) -> None:
        super().__init__(Frame(rgb.shape[1], rgb.shape[0], um_per_px, um_per_px), [array_level(rgb)])


def array_level(rgb: RGB) -> Level:
    return Level(rgb.shape[1], rgb.shape[0], (1, 1), lambda x, y, width, height: rgb[y : y + height, x : x + width])


class ChunkCache:
    """Has each chunk of a grid decoded about once. Levels share it, so that memory is bounded whichever are read."""

    def __init__(self, limit_bytes: int) -> None:
        chunks: LRUCache[object, RGB] = LRUCache(limit_bytes, getsizeof=lambda chunk: chunk.nbytes)
        self._fetch = cached(chunks, condition=Condition())(lambda read_chunk, row, column: read_chunk(row, column))

    def reader(self, read_chunk: ReadChunk, chunk_size: tuple[int, int]) -> Callable[[int, int, int, int], RGB]:
        """`Level.read` for a grid whose chunks have a width and height of `chunk_size`."""
        chunk_width, chunk_height = chunk_size

        def read(x: int, y: int, width: int, height: int) -> RGB:
            first = self._fetch(read_chunk, y // chunk_height, x // chunk_width)
            pixels = np.empty((height, width, first.shape[2]), first.dtype)
            for top in range(y - y % chunk_height, y + height, chunk_height):
                for left in range(x - x % chunk_width, x + width, chunk_width):
                    chunk = self._fetch(read_chunk, top // chunk_height, left // chunk_width)
                    target = pixels[max(top - y, 0) : top + chunk_height - y, max(left - x, 0) : left + chunk_width - x]
                    target[:] = chunk[max(y - top, 0) :, max(x - left, 0) :][: target.shape[0], : target.shape[1]]
            return pixels

        return read


def shrunk_levels(base: Level) -> list[Level]:
    """A pyramid for an image in strips, made band by band as it is read.

    A strip spans the whole width. Without this, every block in a row would decode the same strips again.
    """
    levels, cache = [], ChunkCache(_BAND_CACHE_BYTES)
    for factor in (2**power for power in range(1, int(math.log2(max(base.width / _SMALLEST_SIDE, 1))) + 1)):
        width, height = math.ceil(base.width / factor), math.ceil(base.height / factor)
        rows = max(_BAND_PIXELS // (base.width * factor), 1)
        read = cache.reader(partial(_shrink_band, base, factor, rows), (width, rows))
        levels.append(Level(width, height, (base.downsample[0] * factor, base.downsample[1] * factor), read))
    return levels


def whole_downsample(base: tuple[int, int], size: tuple[int, int], tile: tuple[int, int] = (1, 1)) -> int | None:
    """The whole factor by which a level of `size` was shrunk, if its size was just rounded or padded to whole tiles.

    The ratio of the two sizes would stretch such a level, and shift its far corner.
    """
    ratio = max(base[0] / size[0], base[1] / size[1])
    for factor in (2 ** max(round(math.log2(ratio)), 0), max(round(ratio), 1)):
        if all(abs(full / factor - side) < 1 for full, side in zip(base, size, strict=True)):
            return factor
    for factor in (2**power for power in range(1, 12)):
        if all(
            math.ceil(full // factor / step) * step == side for full, side, step in zip(base, size, tile, strict=True)
        ):
            return factor
    return None


def _shrink_band(base: Level, factor: int, rows: int, band: int, _column: int) -> RGB:
    region = Region(0, band * rows, math.ceil(base.width / factor), rows, factor)
    shrunk = np.empty((region.height, region.width, 3), np.uint8)
    return replace(base, downsample=(1, 1)).draw(region, Frame(base.width, base.height, 1, 1), shrunk)


def _finish(pixels: RGB, pieces: list[Future[RGB]]) -> RGB:
    for piece in pieces:
        piece.result()
    return pixels
