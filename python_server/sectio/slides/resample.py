"""Puts pixels of any scale and offset on to a region's grid, exact to a fraction of a pixel."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse import csr_array

from sectio.geometry.frames import RGB, Frame, Region

WHITE = 255
_BAND_PIXELS = 1 << 17
_NEARLY_WHOLE = 0.05
"""Scanners' pixels are seldom exactly 0.25 or 0.5 µm, so their levels miss a model's scale by a few percent."""
_LONGEST_WARP = 32767
"""OpenCV's limit."""


class Box(NamedTuple):
    """A rectangle in the frame's full-resolution pixels."""

    left: float
    top: float
    right: float
    bottom: float


def needed_box(region: Region, frame: Frame, source_downsample: tuple[float, float] = (1, 1)) -> Box | None:
    """What `resample` must be given so that neighbouring regions join without a seam. None is outside the frame."""
    inside = _inside(region, frame)
    if inside is None:
        return None
    step_x, step_y = region.downsample(frame)
    margin_x, margin_y = max(source_downsample[0] - step_x, 0) / 2, max(source_downsample[1] - step_y, 0) / 2
    return Box(
        max(inside.x * step_x - margin_x, 0),
        max(inside.y * step_y - margin_y, 0),
        min((inside.x + inside.width) * step_x + margin_x, frame.width),
        min((inside.y + inside.height) * step_y + margin_y, frame.height),
    )


def resample(pixels: RGB, covers: Box, region: Region, frame: Frame, result: RGB) -> None:
    """Fill `result` with the region's pixels, from an image whose outer edges lie at `covers`.

    Shrinking averages over each pixel's area, to within `_NEARLY_WHOLE`, and enlarging interpolates linearly. Pixels
    wholly outside the frame are white, and one that overhangs it shows the part inside. Where the image falls short,
    its edge is repeated.
    """
    inside = _inside(region, frame)
    if inside != region:
        result[:] = WHITE
    if inside is None:
        return
    step_x, step_y = region.downsample(frame)
    height, width = pixels.shape[:2]
    across = _Axis.of(inside.x * step_x, step_x, inside.width, frame.width, (covers.left, covers.right), width)
    down = _Axis.of(inside.y * step_y, step_y, inside.height, frame.height, (covers.top, covers.bottom), height)
    target = result[inside.slices_in(region)]
    if across.is_crop and down.is_crop:
        crop = pixels[round(down.start) :, round(across.start) :][: inside.height, : inside.width]
        rows, columns = crop.shape[:2]
        target[:rows, :columns] = crop
        target[:rows, columns:] = crop[:, -1:]
        target[rows:] = target[rows - 1]
    elif across.window and down.window:
        target[:] = _interpolate(pixels, down, across)
    else:
        _apply(pixels, _weights(down), _weights(across), target)


@dataclass(frozen=True)
class _Axis:
    """Where the target's pixels lie along one axis, in the source's pixels."""

    start: float
    span: float
    """Of one target pixel."""
    count: int
    frame_end: float
    source_count: int

    @classmethod
    def of(
        cls, start: float, step: float, count: int, frame_end: int, covers: tuple[float, float], source_count: int
    ) -> "_Axis":
        """From lengths in the frame's pixels."""
        scale = source_count / (covers[1] - covers[0])
        return cls((start - covers[0]) * scale, step * scale, count, (frame_end - covers[0]) * scale, source_count)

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


def _inside(region: Region, frame: Frame) -> Region | None:
    inside = region.within(Region.covering(frame, region.um_per_px))
    return inside if inside.width and inside.height else None


def _interpolate(pixels: RGB, down: _Axis, across: _Axis) -> np.ndarray:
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


def _weights(axis: _Axis) -> csr_array:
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
