"""A Slide whose pixels are pulled from the client."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import groupby
from threading import Lock

import cv2
import numpy as np
from cachetools import LRUCache
from numpy.typing import DTypeLike

from sectio.errors import PixelSizeError, SlideError
from sectio.geometry.frames import RGB, Frame, Region
from sectio.rpc.link import MOST_IN_FLIGHT, Answer, Link
from sectio.rpc.wire import sectio_pb2 as wire
from sectio.slides.brightfield import Colors, Samples
from sectio.slides.pyramid import LEVEL_SLACK, Level, PyramidSlide
from sectio.slides.slide import check_frame, is_print_resolution

MOST_LEVELS = 64
LONGEST_REGION_SIDE = 16384
"""In full-resolution pixels, all of which a client that has no pyramid must decode within the server's patience."""
CACHE_BYTES = 64 << 20
LONGEST_DECODED_SIDE = 4096
"""Of what the client must decode for one answer, which keeps it quick."""
USUAL_BLOCK_SIDE = 256
USUAL_ANSWER_PIXELS = 1 << 18
"""Much larger buffers make Java's heap grow, and much smaller ones cost more messages."""
LONGEST_SIDE = 1024
"""Of one answer, which keeps it under gRPC's 4 MiB. With 16 bits it is three quarters of that."""


@dataclass(frozen=True)
class Piece:
    """Pixels that have been asked of the client."""

    region: Region
    answer: Answer


@dataclass
class BlockCache:
    """For each block, the piece that holds it and its own bytes. The images of one call share it."""

    blocks: LRUCache[object, tuple[Piece, int]] = field(
        default_factory=lambda: LRUCache(CACHE_BYTES, getsizeof=lambda entry: entry[1])
    )
    lock: Lock = field(default_factory=Lock)


class StreamedSlide:
    def __init__(self, link: Link, cache: BlockCache, image: wire.Image, index: int = 0) -> None:
        self.frame = Frame(image.width, image.height, image.um_per_px_x, image.um_per_px_y)
        check_frame(self.frame)
        # A client that reads regions has opened a file by our own rules. QuPath passes on whatever the file states.
        if not image.reads_regions and is_print_resolution(image.um_per_px_x):
            raise PixelSizeError(
                f"The pixel size of {image.um_per_px_x:.6g} µm is a printer's resolution, which programs write by "
                "default. In the Image tab, double-click 'Pixel width' and enter the true size, with two decimals."
            )
        if not all(1 <= downsample < math.inf for downsample in image.downsamples):
            raise SlideError("The downsample of each pyramid level must be a number of 1 or more.")
        if len(image.downsamples) > MOST_LEVELS:
            raise SlideError(f"A pyramid has at most {MOST_LEVELS} levels, not {len(image.downsamples):,}.")
        self._link, self._cache, self._image, self._index = link, cache, image, index
        self._colors: Colors | None = None

    def read(self, regions: Iterable[Region]) -> Iterator[RGB]:
        if self._image.reads_regions:
            yield from self._read_regions(regions)
            return
        for source, alike in groupby(regions, self._source):
            pulled = StreamedLevel(self._link, self._cache, self._image, self._index, *source)
            level = Level(pulled.width, pulled.height, (pulled.downsample, pulled.downsample), pulled.read)
            # The samples are as the client's reader found them, so they need what a file's do.
            self._colors = self._colors or Colors.of(level)
            yield from PyramidSlide(self.frame, [self._colors.convert(level)]).read(alike)

    def _read_regions(self, regions: Iterable[Region]) -> Iterator[RGB]:
        ahead: deque[tuple[Region, list[Piece]]] = deque()
        for region in regions:
            side = min(LONGEST_SIDE, math.ceil(LONGEST_REGION_SIDE / max(region.downsample(self.frame))))
            ahead.append((region, [self._ask(block) for block in region.blocks(side)]))
            if len(ahead) >= MOST_IN_FLIGHT:
                yield assemble(self._link, *ahead.popleft())
        while ahead:
            yield assemble(self._link, *ahead.popleft())

    def _ask(self, region: Region) -> Piece:
        return Piece(region, self._link.ask(wire.PixelRequest(image=self._index, region=wire.Region(**vars(region)))))

    def _source(self, region: Region) -> tuple[float, int]:
        """The client's level to read, and the factor by which the client shrinks it.

        Naming a level exactly keeps QuPath from falling back to a far finer one. It shrinks bilinearly, which is
        exact by 2 and aliases beyond, so it goes further only where the server is left to average 6 x 6 pixels or more.
        """
        wanted = min(region.downsample(self.frame))
        level = max((each for each in self._image.downsamples if each <= wanted * LEVEL_SLACK), default=1.0)
        return level, 1 if wanted / level < 3 else 2 * max(round(wanted / level / 16), 1)


class StreamedLevel:
    """The client's level at the downsample `stored`, which it shrinks by a whole `factor`.

    It is pulled in blocks of whole tiles, so that each is decoded and sent about once.
    """

    def __init__(
        self, link: Link, cache: BlockCache, image: wire.Image, index: int, stored: float, factor: int
    ) -> None:
        self._link, self._cache, self._image, self._index = link, cache, image, index
        self.downsample = stored * factor
        # Only whole pixels: QuPath answers for a ragged last row or column with black, nothing, or a stretched image.
        self.width = max(math.floor((image.width + 0.5) / self.downsample), 1)
        self.height = max(math.floor((image.height + 0.5) / self.downsample), 1)
        longest = min(LONGEST_SIDE * 3 // 4 if image.sixteen_bit else LONGEST_SIDE, LONGEST_DECODED_SIDE // factor)
        self._block_width = _block_side(image.tile_width, factor, longest)
        self._block_height = _block_side(image.tile_height, factor, longest)
        widest = min(longest, USUAL_ANSWER_PIXELS // self._block_height)
        self._dtype = np.dtype("<u2" if image.sixteen_bit else "u1")
        self._block_bytes = 3 * self._dtype.itemsize * self._block_width * self._block_height
        self._blocks_per_answer = max(widest // self._block_width, 1)

    def read(self, x: int, y: int, width: int, height: int) -> Samples:
        """Several threads may call this at once."""
        columns = range(x // self._block_width, math.ceil((x + width) / self._block_width))
        rows = range(y // self._block_height, math.ceil((y + height) / self._block_height))
        with self._cache.lock:
            pieces = dict.fromkeys(piece for row in rows for piece in self._pieces(row, columns))
        return assemble(self._link, self._region(x, y, width, height), pieces, self._dtype)

    def _pieces(self, row: int, columns: range) -> Iterator[Piece]:
        """Those that are known, and a new one for each run of blocks that are not."""
        blocks = self._cache.blocks
        known = {column: blocks.get(self._key(row, column)) for column in columns}
        for entry, alike in groupby(columns, known.get):
            if entry:
                yield entry[0]
                continue
            missing = list(alike)
            for start in range(0, len(missing), self._blocks_per_answer):
                run = missing[start : start + self._blocks_per_answer]
                piece = self._ask(row, run[0], len(run))
                for column in run:
                    blocks[self._key(row, column)] = piece, self._block_bytes
                yield piece

    def _ask(self, row: int, column: int, count: int) -> Piece:
        x, y = column * self._block_width, row * self._block_height
        width, height = min(count * self._block_width, self.width - x), min(self._block_height, self.height - y)
        left, top = round(x * self.downsample), round(y * self.downsample)
        right = min(round((x + width) * self.downsample), self._image.width)
        bottom = min(round((y + height) * self.downsample), self._image.height)
        request = wire.PixelRequest(
            image=self._index, x=left, y=top, width=right - left, height=bottom - top, downsample=self.downsample
        )
        return Piece(self._region(x, y, width, height), self._link.ask(request, self._dtype))

    def _region(self, x: int, y: int, width: int, height: int) -> Region:
        return Region(x, y, width, height, self.downsample * self._image.um_per_px_x)

    def _key(self, row: int, column: int) -> object:
        return self._index, self.downsample, self._block_width, self._block_height, row, column


def _block_side(tile_side: int, factor: int, longest: int) -> int:
    """Whole tiles after shrinking, unless they are unknown or do not fit in an answer."""
    usual = min(USUAL_BLOCK_SIDE, longest)
    whole = math.lcm(tile_side, factor) // factor
    return whole * max(usual // whole, 1) if 0 < whole <= longest else usual


def assemble(link: Link, region: Region, pieces: Iterable[Piece], dtype: DTypeLike = np.uint8) -> Samples:
    """Waits for the pieces, which cover the region and may overhang it."""
    pixels = np.empty((region.height, region.width, 3), dtype)
    for piece in pieces:
        rgb, place = link.collect(piece.answer), piece.region
        if rgb.shape[:2] != (place.height, place.width):
            rgb = np.asarray(cv2.resize(rgb, (place.width, place.height), interpolation=cv2.INTER_AREA))
        shared = place.within(region)
        pixels[shared.slices_in(region)] = rgb[shared.slices_in(place)]
    return pixels
