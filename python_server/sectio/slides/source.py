"""What each file reader provides, and what they share."""

import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from sectio.errors import SectioError, SlideError
from sectio.geometry.frames import RGB
from sectio.slides.pyramid import Level

MAX_UNTILED_PIXELS = 250_000_000
"""For images that can only be decoded in one piece."""


@dataclass(frozen=True)
class Source:
    levels: Sequence[Level]
    """The finest first. Never a label, macro or thumbnail image."""
    um_per_px: tuple[float, float] | None
    """Along x and y as the file states them, plausible or not."""
    bounds: tuple[int, int, int, int] | None = None
    """The scanned part of level 0, as x, y, width and height."""


@contextmanager
def blamed_on_file(problem: str) -> Iterator[None]:
    """Decoders raise errors of every kind on damaged files. This makes them one line that names the cause."""
    try:
        yield
    except (SectioError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split()).rstrip(".") or type(error).__name__
        raise SlideError(f"{problem}: {cause}.") from error


def check_untiled_size(width: int, height: int) -> None:
    if width * height > MAX_UNTILED_PIXELS:
        raise SlideError(
            f"The image stores {width} x {height} pixels in one piece, and the limit for that is "
            f"{MAX_UNTILED_PIXELS // 10**6} megapixels. Convert it to a tiled TIFF."
        )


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


def over_white(rgba: NDArray[np.uint8], premultiplied: bool = False) -> RGB:
    colors, alpha = rgba[..., :3].astype(np.uint16), rgba[..., 3:]
    if not premultiplied:
        colors = (colors * alpha + 127) // 255
    return np.minimum(colors + (255 - alpha), 255).astype(np.uint8)
