"""Puts pixels of any scale and offset on to a region's grid, exact to a fraction of a pixel."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from scipy.sparse import csr_array

from sectio.slides.slide import RGB, Frame, Region

WHITE = 255
_BAND_PIXELS = 1 << 17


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


def resample(pixels: RGB, covers: Box, region: Region, frame: Frame) -> RGB:
    """The region's pixels, from an image whose outer edges lie at `covers`.

    Shrinking averages over each pixel's area, and enlarging interpolates linearly. Pixels wholly outside the frame
    are white, and one that overhangs it shows the part inside. Where the image falls short, its edge is repeated.
    """
    result = np.empty((region.height, region.width, 3), np.uint8)
    inside = _inside(region, frame)
    if inside != region:
        result[:] = WHITE
    if inside is None:
        return result
    step_x, step_y = region.downsample(frame)
    height, width = pixels.shape[:2]
    scale_x, scale_y = width / (covers.right - covers.left), height / (covers.bottom - covers.top)
    edges_x = (np.arange(inside.x, inside.x + inside.width + 1) * step_x - covers.left) * scale_x
    edges_y = (np.arange(inside.y, inside.y + inside.height + 1) * step_y - covers.top) * scale_y
    across = _weights(edges_x, (frame.width - covers.left) * scale_x, width)
    down = _weights(edges_y, (frame.height - covers.top) * scale_y, height)

    target = result[inside.y - region.y :, inside.x - region.x :][: inside.height, : inside.width]
    if _is_crop(across) and _is_crop(down):
        crop = pixels[down.indices[0] : down.indices[-1] + 1, across.indices[0] : across.indices[-1] + 1]
        rows, columns = crop.shape[:2]
        target[:rows, :columns] = crop
        target[:rows, columns:] = crop[:, -1:]
        target[rows:] = target[rows - 1]
    else:
        _apply(pixels, down, across, target)
    return result


def _inside(region: Region, frame: Frame) -> Region | None:
    whole = Region.covering(frame, region.um_per_px)
    x, y = max(region.x, 0), max(region.y, 0)
    width, height = min(region.x + region.width, whole.width) - x, min(region.y + region.height, whole.height) - y
    return Region(x, y, width, height, region.um_per_px) if width > 0 and height > 0 else None


def _weights(edges: np.ndarray, frame_end: float, source_count: int) -> csr_array:
    """How much each source pixel gives to each target pixel, from their edges and the frame's in source pixels."""
    # A box one source pixel wide interpolates linearly, so one rule serves for shrinking and enlarging.
    centres, spans = (edges[:-1] + edges[1:]) / 2, np.maximum(np.diff(edges), 1)
    low, high = (centres - spans / 2).round(6)[:, None], (centres + spans / 2).round(6)[:, None]
    high = np.minimum(high, np.maximum(frame_end, low + 1))
    sources = np.floor(low).astype(np.intp) + np.arange(math.ceil(spans.max()) + 1)
    shares = (np.minimum(sources + 1, high) - np.maximum(sources, low)) / (high - low)
    used = shares > 0
    return csr_array(
        (shares[used].astype(np.float32), sources[used].clip(0, source_count - 1), np.r_[0, used.sum(axis=1).cumsum()]),
        shape=(len(centres), source_count),
    )


def _is_crop(weights: csr_array) -> bool:
    """Whether it copies consecutive pixels, perhaps repeating the last."""
    sources = weights.indices
    return np.array_equal(sources, np.minimum(sources[0] + np.arange(weights.shape[0]), sources[-1]))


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
