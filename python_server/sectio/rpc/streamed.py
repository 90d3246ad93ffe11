"""A Slide whose pixels are pulled from the client."""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from functools import partial
from itertools import groupby

import cv2
import numpy as np

from sectio.errors import SlideError
from sectio.rpc.link import MOST_IN_FLIGHT, Answer, Link
from sectio.rpc.wire import sectio_pb2 as wire
from sectio.slides.limits import check_frame
from sectio.slides.pyramid import LEVEL_SLACK, Level, PyramidSlide
from sectio.slides.slide import RGB, Frame, Region

LONGEST_SIDE = 1024
"""Of one answer, which keeps it under gRPC's 4 MiB."""
LONGEST_DECODED_SIDE = 4096
"""Of what the client must decode for one answer, which keeps it quick."""
LONGEST_REGION_SIDE = 16384
"""In full-resolution pixels, all of which a client that has no pyramid must decode within the server's patience."""
Asked = list[tuple[Region, Answer]]


class StreamedSlide:
    def __init__(self, link: Link, image: wire.Image, index: int = 0) -> None:
        self.frame = Frame(image.width, image.height, image.um_per_px_x, image.um_per_px_y)
        check_frame(self.frame)
        if not all(1 <= downsample < math.inf for downsample in image.downsamples):
            raise SlideError("The downsample of each pyramid level must be a number of 1 or more.")
        self._link = link
        self._index = index
        self._downsamples = {1.0, *image.downsamples}
        self._reads_regions = image.reads_regions

    def read(self, regions: Iterable[Region]) -> Iterator[RGB]:
        if self._reads_regions:
            yield from self._read_regions(regions)
            return
        for source, alike in groupby(regions, self._source):
            yield from PyramidSlide(self.frame, [self._level(*source)]).read(alike)

    def _read_regions(self, regions: Iterable[Region]) -> Iterator[RGB]:
        ahead: deque[tuple[Region, Asked]] = deque()
        for region in regions:
            side = min(LONGEST_SIDE, math.ceil(LONGEST_REGION_SIDE / max(region.downsample(self.frame))))
            ahead.append((region, [(piece, self._ask_region(piece)) for piece in region.blocks(side)]))
            if len(ahead) >= MOST_IN_FLIGHT:
                yield self._assemble(*ahead.popleft())
        while ahead:
            yield self._assemble(*ahead.popleft())

    def _ask_region(self, region: Region) -> Answer:
        return self._link.ask(wire.PixelRequest(image=self._index, region=wire.Region(**vars(region))))

    def _source(self, region: Region) -> tuple[float, int]:
        """The client's level to read, and the factor by which the client shrinks it.

        Naming a level exactly keeps QuPath from falling back to a far finer one. It shrinks bilinearly, which is
        exact by 2 and aliases beyond, so it goes further only where the server is left to average 6 x 6 pixels or more.
        """
        wanted = min(region.downsample(self.frame))
        level = max((each for each in self._downsamples if each <= wanted * LEVEL_SLACK), default=1.0)
        return level, 1 if wanted / level < 3 else 2 * max(round(wanted / level / 16), 1)

    def _level(self, level: float, factor: int) -> Level:
        # Only whole pixels: QuPath answers for a ragged last row or column with black, nothing, or a stretched image.
        downsample = level * factor
        width, height = (
            max(math.floor((side + 0.5) / downsample), 1) for side in (self.frame.width, self.frame.height)
        )
        longest = min(LONGEST_SIDE, LONGEST_DECODED_SIDE // factor)
        return Level(width, height, (downsample, downsample), partial(self._read_level, downsample, longest))

    def _read_level(self, downsample: float, longest: int, x: int, y: int, width: int, height: int) -> RGB:
        wanted = Region(x, y, width, height, downsample * self.frame.um_per_px_x)
        # Equal pieces, so that one pixel too many does not cost a request for a sliver.
        side = max(math.ceil(length / math.ceil(length / longest)) for length in (width, height))
        return self._assemble(
            wanted, [(piece, self._ask_rectangle(piece, downsample)) for piece in wanted.blocks(side)]
        )

    def _ask_rectangle(self, piece: Region, downsample: float) -> Answer:
        left, top = round(piece.x * downsample), round(piece.y * downsample)
        right = min(round((piece.x + piece.width) * downsample), self.frame.width)
        bottom = min(round((piece.y + piece.height) * downsample), self.frame.height)
        return self._link.ask(
            wire.PixelRequest(
                image=self._index, x=left, y=top, width=right - left, height=bottom - top, downsample=downsample
            )
        )

    def _assemble(self, region: Region, asked: Asked) -> RGB:
        pixels = np.empty((region.height, region.width, 3), np.uint8)
        for piece, answer in asked:
            rgb = self._link.collect(answer)
            if rgb.shape[:2] != (piece.height, piece.width):
                rgb = np.asarray(cv2.resize(rgb, (piece.width, piece.height), interpolation=cv2.INTER_AREA))
            pixels[piece.y - region.y :, piece.x - region.x :][: piece.height, : piece.width] = rgb
        return pixels
