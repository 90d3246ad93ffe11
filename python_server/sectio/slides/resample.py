"""Puts pixels of any scale and offset on to a region's grid, exact to a fraction of a pixel."""

import math
from dataclasses import dataclass

import cv2
import numpy as np
from scipy.sparse import csr_array

from sectio.geometry.frames import RGB

WHITE = 255
_BAND_PIXELS = 1 << 17
_NEARLY_WHOLE = 0.05
"""Scanners' pixels are seldom exactly 0.25 or 0.5 µm, so their levels miss a model's scale by a few percent."""
_LONGEST_WARP = 32767
"""OpenCV's limit."""


@dataclass(frozen=True)
class Axis:
    """Where the target's `count` pixels lie along one axis. Lengths are in the source's pixels, from its `first`."""

    first: int
    source_count: int
    """How many must be read, so that neighbouring targets join without a seam."""
    start: float
    span: float
    """Of one target pixel."""
    count: int
    frame_end: float

    @classmethod
    def of(cls, start: float, span: float, count: int, frame: tuple[float, float], length: int) -> "Axis":
        """From lengths in the pixels of a source of that `length`, within which `frame` starts and ends."""
        margin = max(1 - span, 0) / 2
        # At least one pixel, since a level's rounded size can fall short of the frame.
        first = min(math.floor(max(start - margin, frame[0], 0) + 1e-6), length - 1)
        end = min(max(math.ceil(min(start + count * span + margin, frame[1]) - 1e-6), first + 1), length)
        return cls(first, end - first, start - first, span, count, frame[1] - first)

    @property
    def is_crop(self) -> bool:
        first = round(self.start)
        error = abs(self.start - first) + abs(self.span - 1) * self.count
        return error < 1e-5 and 0 <= first < self.source_count

    @property
    def window(self) -> int | None:
        """1 or 2, if a target pixel is nearly the mean of that many source pixels."""
        whole = max(round(self.span), 1)
        is_near = abs(max(self.span, 1) / whole - 1) <= _NEARLY_WHOLE
        return whole if is_near and whole <= 2 and max(self.source_count, self.count) < _LONGEST_WARP else None


def resample(pixels: RGB, across: Axis, down: Axis, target: RGB) -> None:
    """Shrinking averages over each pixel's area, to within `_NEARLY_WHOLE`, and enlarging interpolates linearly.

    A pixel that overhangs the frame shows the part inside. Where the image falls short, its edge is repeated.
    """
    if across.is_crop and down.is_crop:
        crop = pixels[round(down.start) :, round(across.start) :][: down.count, : across.count]
        rows, columns = crop.shape[:2]
        target[:rows, :columns] = crop
        target[:rows, columns:] = crop[:, -1:]
        target[rows:] = target[rows - 1]
    elif across.window and down.window:
        target[:] = _interpolate(pixels, down, across)
    else:
        _apply(pixels, _weights(down), _weights(across), target)


def _interpolate(pixels: RGB, down: Axis, across: Axis) -> np.ndarray:
    """Several times as fast as `_apply`. A running mean, interpolated linearly, is the mean over a sliding window."""
    window = across.window or 1, down.window or 1
    kernel = np.full(window[::-1], 1 / math.prod(window))
    means = cv2.filter2D(pixels, -1, kernel, borderType=cv2.BORDER_REPLICATE) if kernel.size > 1 else pixels
    # The mean of two is centred on a pixel's left or top edge, and a single pixel half a pixel further.
    x, y = (axis.start + (axis.span - side % 2) / 2 for axis, side in zip((across, down), window, strict=True))
    return cv2.warpAffine(
        means,
        np.array([[across.span, 0, x], [0, down.span, y]]),
        (across.count, down.count),
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )


def _weights(axis: Axis) -> csr_array:
    """How much each source pixel gives to each target pixel."""
    # A box one source pixel wide interpolates linearly, so one rule serves for shrinking and enlarging.
    centres, span = axis.start + (np.arange(axis.count) + 0.5) * axis.span, max(axis.span, 1)
    low, high = (centres - span / 2).round(6)[:, None], (centres + span / 2).round(6)[:, None]
    high = np.minimum(high, np.maximum(axis.frame_end, low + 1))
    sources = np.floor(low).astype(np.intp) + np.arange(math.ceil(span) + 1)
    shares = (np.minimum(sources + 1, high) - np.maximum(sources, low)) / (high - low)
    used = shares > 0
    indices, starts = sources[used].clip(0, axis.source_count - 1), np.r_[0, used.sum(axis=1).cumsum()]
    return csr_array((shares[used].astype(np.float32), indices, starts), shape=(axis.count, axis.source_count))


def _apply(pixels: RGB, down: csr_array, across: csr_array, target: RGB) -> None:
    """Works in bands of rows, whose floats fit the processor's cache."""
    width = pixels.shape[1]
    source_rows_per_row = max(down.nnz / down.shape[0] - 1, 1)
    rows = max(round(_BAND_PIXELS / max(width, len(target[0])) / source_rows_per_row), 4)
    for top in range(0, len(target), rows):
        starts = down.indptr[top : top + rows + 1]
        sources, shares = down.indices[starts[0] : starts[-1]], down.data[starts[0] : starts[-1]]
        first, end = sources.min(), sources.max() + 1
        band = csr_array((shares, sources - first, starts - starts[0]), shape=(len(starts) - 1, end - first))
        shrunk = band @ pixels[first:end].astype(np.float32).reshape(end - first, -1)
        columns = across @ cv2.transpose(shrunk.reshape(-1, width, 3)).reshape(width, -1)
        target[top : top + rows] = cv2.transpose(cv2.convertScaleAbs(columns).reshape(len(columns), -1, 3))
