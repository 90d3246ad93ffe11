"""What the pipeline asks of any source of pixels, and what counts as a plausible slide."""

from collections.abc import Iterable, Iterator
from typing import Protocol

import numpy as np

from sectio.errors import PixelSizeError, SlideError
from sectio.geometry.frames import RGB, Frame, Region
from sectio.progress import Progress, ignore_progress

MIN_UM_PER_PX = 0.05
MAX_UM_PER_PX = 64.0
MAX_SIDE_MM = 100.0
PLAUSIBLE_RANGE = f"{MIN_UM_PER_PX:g} to {MAX_UM_PER_PX:g} µm/px"
UM_PER_INCH = 25400
BLOCK_SIDE = 1024


class Slide(Protocol):
    @property
    def frame(self) -> Frame: ...

    def read(self, regions: Iterable[Region]) -> Iterator[RGB]:
        """Yield each region's pixels, in order and at exactly its size, reading a few regions ahead.

        Whatever lies outside the frame or was not scanned is white. Raises `SlideError` for unreadable pixels.
        """


def read_whole(slide: Slide, region: Region, progress: Progress = ignore_progress, stage: str = "Reading") -> RGB:
    """Block by block, so that no single read is large and the job can be cancelled between them."""
    pixels = np.empty((region.height, region.width, 3), np.uint8)
    blocks = list(region.blocks(BLOCK_SIDE))
    progress(stage, 0.0)
    for done, (block, block_pixels) in enumerate(zip(blocks, slide.read(blocks), strict=True), start=1):
        pixels[block.slices_in(region)] = block_pixels
        progress(stage, done / len(blocks))
    return pixels


def is_plausible(um_per_px: float) -> bool:
    """False for NaN too."""
    return MIN_UM_PER_PX <= um_per_px <= MAX_UM_PER_PX


def is_print_resolution(um_per_px: float) -> bool:
    """Whether a stated size is just a round number of dots per inch, which says nothing about the specimen.

    Picture editors write one by default, and converters carry it on into OME-XML.
    """
    if not 1.3 < um_per_px < UM_PER_INCH:
        return False
    dpi, per_cm = UM_PER_INCH / um_per_px, 1e4 / um_per_px
    # Some programs round to whole dots per centimetre: 236 for 600 dpi.
    if any(abs(per_cm - round(usual / 2.54)) < 0.005 for usual in (300, 600, 1200, 2400, 4800)):
        return True
    whole = round(dpi)
    is_round = whole <= 1200 or whole % 100 == 0 or whole % 360 == 0
    # An inch is 127 x 200 µm, so a multiple of 127 is a round size in µm: 12,700 dpi is 2 µm/px.
    return abs(dpi - whole) < 0.02 and is_round and whole % 127 != 0


def check_frame(frame: Frame) -> None:
    """Refuse a frame with an implausible pixel size (`PixelSizeError`) or an impossible size (`SlideError`)."""
    for um_per_px in (frame.um_per_px_x, frame.um_per_px_y):
        if not is_plausible(um_per_px):
            raise PixelSizeError(f"The pixel size of {um_per_px:.10g} µm/px is outside {PLAUSIBLE_RANGE}.")
    if frame.width < 1 or frame.height < 1:
        raise SlideError(f"The image has no pixels: it is {frame.width} x {frame.height}.")
    sides_mm = frame.width * frame.um_per_px_x / 1000, frame.height * frame.um_per_px_y / 1000
    if max(sides_mm) > MAX_SIDE_MM + 1e-6:
        # With as many decimals as it takes to show the excess.
        decimals = next(count for count in range(1, 7) if round(max(sides_mm), count) > MAX_SIDE_MM)
        raise SlideError(
            f"The image measures {sides_mm[0]:.{decimals}f} x {sides_mm[1]:.{decimals}f} mm at {frame.um_per_px_x:.4g} "
            f"µm/px, and the limit is {MAX_SIDE_MM:g} x {MAX_SIDE_MM:g} mm. Is the pixel size right?"
        )
