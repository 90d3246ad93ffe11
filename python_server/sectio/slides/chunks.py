"""Levels that are stored as a grid of tiles or strips, with a cache so that each is decoded about once."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from threading import Condition

import numpy as np
from cachetools import LRUCache, cached

from sectio.geometry.frames import RGB, Frame, Region
from sectio.slides.pyramid import LEVEL_SLACK, Level
from sectio.slides.resample import Box, resample

ReadChunk = Callable[[int, int], RGB]
"""Takes a row and a column of the grid. A chunk at the far edge may be cut short or padded."""

TILE_CACHE_BYTES = 64 << 20
STRIP_CACHE_BYTES = 256 << 20
_BAND_PIXELS = 1 << 23
_SMALLEST_SIDE = 256
_SAMPLE_PX = 32


class ChunkCache:
    """Shared by several levels, so that its memory is bounded whichever are read."""

    def __init__(self, limit_bytes: int) -> None:
        chunks: LRUCache[object, RGB] = LRUCache(limit_bytes, getsizeof=lambda chunk: chunk.nbytes)
        self._fetch = cached(chunks, condition=Condition())(lambda read_chunk, row, column: read_chunk(row, column))

    def wrap(self, read_chunk: ReadChunk) -> ReadChunk:
        return partial(self._fetch, read_chunk)


def assemble(read_chunk: ReadChunk, chunk_size: tuple[int, int], x: int, y: int, width: int, height: int) -> RGB:
    """`Level.read` for a grid whose chunks have a width and height of `chunk_size`."""
    chunk_width, chunk_height = chunk_size
    pixels = np.empty((height, width, 3), np.uint8)
    for top in range(y - y % chunk_height, y + height, chunk_height):
        for left in range(x - x % chunk_width, x + width, chunk_width):
            chunk = read_chunk(top // chunk_height, left // chunk_width)
            target = pixels[max(top - y, 0) : top + chunk_height - y, max(left - x, 0) : left + chunk_width - x]
            target[:] = chunk[max(y - top, 0) :, max(x - left, 0) :][: target.shape[0], : target.shape[1]]
    return pixels


def chunked_levels(
    read_chunk: Callable[[int, int, int], RGB],
    size: tuple[int, int],
    chunk_size: tuple[int, int],
    downsample: tuple[float, float],
    cache: ChunkCache,
    is_jpeg: bool,
) -> list[Level]:
    """A stored level, then the halvings that JPEG can decode directly, at a fraction of the cost.

    `read_chunk` takes the factor to shrink by, a row and a column.
    """
    can_shrink = is_jpeg and not any(side % 8 for side in chunk_size) and min(size) >= 8
    return [
        Level(
            size[0] // by,
            size[1] // by,
            (downsample[0] * by, downsample[1] * by),
            partial(assemble, cache.wrap(partial(read_chunk, by)), (chunk_size[0] // by, chunk_size[1] // by)),
            is_halving=by > 1,
        )
        for by in ((1, 2, 4, 8) if can_shrink else (1,))
    ]


def if_same_pixels(shortcut: list[Level], level: Level) -> list[Level]:
    """Where a file's tags and its tiles disagree about the colour space, `level`'s reading stands."""
    sample = 0, 0, min(_SAMPLE_PX, level.width), min(_SAMPLE_PX, level.height)
    return shortcut if np.allclose(shortcut[0].read(*sample), level.read(*sample), atol=2) else [level]


def interleave(groups: Sequence[Sequence[Level]]) -> list[Level]:
    """One pyramid from stored levels, each followed by its reductions. Those serve only up to the next stored level."""
    limits = [group[0].downsample[0] / LEVEL_SLACK for group in groups[1:]] + [math.inf]
    return [
        level
        for group, limit in zip(groups, limits, strict=True)
        for level in group
        if level is group[0] or level.downsample[0] < limit
    ]


def shrunk_levels(base: Level, cache: ChunkCache) -> list[Level]:
    """A pyramid for an image in strips, made band by band as it is read.

    A strip spans the whole width. Without this, every block in a row would decode the same strips again.
    """
    levels = []
    for factor in (2**power for power in range(1, int(math.log2(max(base.width / _SMALLEST_SIDE, 1))) + 1)):
        width, height = math.ceil(base.width / factor), math.ceil(base.height / factor)
        rows = max(_BAND_PIXELS // (base.width * factor), 1)
        read_band = cache.wrap(partial(_shrink_band, base, factor, rows))
        downsample = base.downsample[0] * factor, base.downsample[1] * factor
        levels.append(Level(width, height, downsample, partial(assemble, read_band, (width, rows))))
    return levels


def _shrink_band(base: Level, factor: int, rows: int, band: int, _column: int) -> RGB:
    top, bottom = band * rows * factor, min((band + 1) * rows * factor, base.height)
    region = Region(0, band * rows, math.ceil(base.width / factor), rows, factor)
    pixels = base.read(0, top, base.width, bottom - top)
    shrunk = np.empty((region.height, region.width, 3), np.uint8)
    resample(pixels, Box(0, top, base.width, bottom), region, Frame(base.width, base.height, 1, 1), shrunk)
    return shrunk
