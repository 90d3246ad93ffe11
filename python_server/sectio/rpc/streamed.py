"""A Slide whose pixels are pulled from the client."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from itertools import groupby

from sectio.errors import SlideError
from sectio.geometry.frames import RGB, Frame, Region
from sectio.rpc.levels import BlockCache, StreamedLevel
from sectio.rpc.link import MOST_IN_FLIGHT, Link
from sectio.rpc.pieces import LONGEST_SIDE, Piece, assemble
from sectio.rpc.wire import sectio_pb2 as wire
from sectio.slides.limits import check_frame
from sectio.slides.pyramid import LEVEL_SLACK, Level, PyramidSlide

MOST_LEVELS = 64
LONGEST_REGION_SIDE = 16384
"""In full-resolution pixels, all of which a client that has no pyramid must decode within the server's patience."""


class StreamedSlide:
    def __init__(self, link: Link, cache: BlockCache, image: wire.Image, index: int = 0) -> None:
        self.frame = Frame(image.width, image.height, image.um_per_px_x, image.um_per_px_y)
        check_frame(self.frame)
        if not all(1 <= downsample < math.inf for downsample in image.downsamples):
            raise SlideError("The downsample of each pyramid level must be a number of 1 or more.")
        if len(image.downsamples) > MOST_LEVELS:
            raise SlideError(f"A pyramid has at most {MOST_LEVELS} levels, not {len(image.downsamples):,}.")
        self._link, self._cache, self._image, self._index = link, cache, image, index

    def read(self, regions: Iterable[Region]) -> Iterator[RGB]:
        if self._image.reads_regions:
            yield from self._read_regions(regions)
            return
        for source, alike in groupby(regions, self._source):
            pulled = StreamedLevel(self._link, self._cache, self._image, self._index, *source)
            level = Level(pulled.width, pulled.height, (pulled.downsample, pulled.downsample), pulled.read)
            yield from PyramidSlide(self.frame, [level]).read(alike)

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
