"""What the pipeline asks of any source of pixels."""

from collections.abc import Iterable, Iterator
from typing import Protocol

from sectio.geometry.frames import RGB, Frame, Region


class Slide(Protocol):
    @property
    def frame(self) -> Frame: ...

    def read(self, regions: Iterable[Region]) -> Iterator[RGB]:
        """Yield each region's pixels, in order and at exactly its size, reading a few regions ahead.

        Whatever lies outside the frame or was not scanned is white. Raises `SlideError` for unreadable pixels.
        """
