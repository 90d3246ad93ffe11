"""One level of a client's pyramid, pulled in blocks of whole tiles, so that each is decoded and sent about once."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import groupby
from threading import Lock

from cachetools import LRUCache

from sectio.geometry.frames import RGB, Region
from sectio.rpc.link import Link
from sectio.rpc.pieces import LONGEST_SIDE, Piece, assemble
from sectio.rpc.wire import sectio_pb2 as wire

CACHE_BYTES = 64 << 20
LONGEST_DECODED_SIDE = 4096
"""Of what the client must decode for one answer, which keeps it quick."""
USUAL_BLOCK_SIDE = 256
USUAL_ANSWER_PIXELS = 1 << 18
"""Much larger buffers make Java's heap grow, and much smaller ones cost more messages."""


@dataclass
class BlockCache:
    """For each block, the piece that holds it and its own bytes. The images of one call share it."""

    blocks: LRUCache[object, tuple[Piece, int]] = field(
        default_factory=lambda: LRUCache(CACHE_BYTES, getsizeof=lambda entry: entry[1])
    )
    lock: Lock = field(default_factory=Lock)


class StreamedLevel:
    """The level at the downsample `stored`, which the client shrinks by a whole `factor`."""

    def __init__(
        self, link: Link, cache: BlockCache, image: wire.Image, index: int, stored: float, factor: int
    ) -> None:
        self._link, self._cache, self._image, self._index = link, cache, image, index
        self.downsample = stored * factor
        # Only whole pixels: QuPath answers for a ragged last row or column with black, nothing, or a stretched image.
        self.width = max(math.floor((image.width + 0.5) / self.downsample), 1)
        self.height = max(math.floor((image.height + 0.5) / self.downsample), 1)
        longest = min(LONGEST_SIDE, LONGEST_DECODED_SIDE // factor)
        self._block_width = _block_side(image.tile_width, factor, longest)
        self._block_height = _block_side(image.tile_height, factor, longest)
        widest = min(longest, USUAL_ANSWER_PIXELS // self._block_height)
        self._blocks_per_answer = max(widest // self._block_width, 1)

    def read(self, x: int, y: int, width: int, height: int) -> RGB:
        """Several threads may call this at once."""
        columns = range(x // self._block_width, math.ceil((x + width) / self._block_width))
        rows = range(y // self._block_height, math.ceil((y + height) / self._block_height))
        with self._cache.lock:
            pieces = dict.fromkeys(piece for row in rows for piece in self._pieces(row, columns))
        return assemble(self._link, self._region(x, y, width, height), pieces)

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
                    blocks[self._key(row, column)] = piece, 3 * self._block_width * self._block_height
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
        return Piece(self._region(x, y, width, height), self._link.ask(request))

    def _region(self, x: int, y: int, width: int, height: int) -> Region:
        return Region(x, y, width, height, self.downsample * self._image.um_per_px_x)

    def _key(self, row: int, column: int) -> object:
        return self._index, self.downsample, self._block_width, self._block_height, row, column


def _block_side(tile_side: int, factor: int, longest: int) -> int:
    """Whole tiles after shrinking, unless they are unknown or do not fit in an answer."""
    usual = min(USUAL_BLOCK_SIDE, longest)
    whole = math.lcm(tile_side, factor) // factor
    return whole * max(usual // whole, 1) if 0 < whole <= longest else usual
