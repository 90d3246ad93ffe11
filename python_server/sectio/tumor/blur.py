"""Finds tissue that is out of focus, in any stain and without a network.

Blur takes away fine detail sooner than coarse detail, so it shows in the ratios of neighbouring frequency bands. Ratios
do not depend on stain or contrast, which keeps pale fat, mucin and muscle sharp. A place with no detail at all, such as
a pool of fluid, goes by what lies around it.

A wide window finds the blurred places, but stops short of their edges, where it also sees sharp tissue. So each place
then spreads over what a narrow window calls blurred too.
"""

import itertools
import math
from collections.abc import Sequence
from functools import partial

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from shapely import MultiPolygon

from sectio.geometry.frames import RGB, Frame, Mask
from sectio.geometry.outlines import outline_mask
from sectio.geometry.polygons import clean, unite
from sectio.geometry.raster import tidy
from sectio.progress import Progress, ignore_progress
from sectio.slides.slide import Slide
from sectio.tumor.tiling import Tiling, clear_of

Bands = NDArray[np.float32]
"""Rows x columns x `BANDS`: the energy in each band, from fine to coarse."""
BANDS = 4
UM_PER_PX = 2.0
"""The finest pixels that are measured. A model with coarser ones bears more blur in proportion."""
COARSEST_UM_PER_PX = 3.0
"""Coarser pixels have themselves lost the detail that is looked for."""
TOO_COARSE = f"Focus was not checked: that needs {COARSEST_UM_PER_PX:g} µm/px or finer."
MAX_BLUR_UM = 2.5
"""The standard deviation of the most Gaussian blur that passes for sharp, unless a tumor model's card gives another."""
WIDE_UM, NARROW_UM = 140.0, 48.0
"""The standard deviations of the two windows."""
SPREAD_UM = 400.0
MIN_PATCH_MM2 = 0.1

_SIGMAS_PX = (0.7, 1.1, 1.7, 2.6)
# The median log ratio of the two finest bands on 26 slides, with that much blur added.
_BLUR_UM, _LOG_RATIO = (0, 2, 3, 4, 8), (0.09, -0.65, -0.98, -1.17, -1.46)
# Under heavy blur, noise and JPEG's blocks fill the fine bands. Then the coarser pairs tell.
_HEAVY_LOG_RATIOS = (-1.1, -2.45)
_FAINT_ENERGY = 4.0
_ROUNDING_ENERGY = np.array([0.004, 0.0016, 0.0007, 0.0007], np.float32)
"""What rounding to 8 bits adds to each band."""


def find_blur(
    slide: Slide, sections: Sequence[MultiPolygon], excluded: MultiPolygon, progress: Progress = ignore_progress
) -> MultiPolygon | None:
    """The sections' tissue that is out of focus, judged away from `excluded`. None if the image is too coarse."""
    frame = slide.frame
    if max(frame.um_per_px_x, frame.um_per_px_y) > COARSEST_UM_PER_PX:
        return None
    # As for the bundled tumor model, so that scoring a slide does not move its marks.
    cell_px, block_px, context = 4, 16, 64
    tiling = Tiling.of(clear_of(excluded, sections, frame), frame, cell_px * UM_PER_PX, cell_px, block_px)
    if not tiling.blocks.any():
        return MultiPolygon()
    bands = np.zeros((*tiling.blocks.shape, BANDS), np.float32)
    report = partial(progress, "Checking focus")
    tiling.fill([bands], lambda rgb: [measure_bands(rgb, UM_PER_PX, block_px, context)], slide, context, report)
    report(1)
    return confine(outline_blur(bands, tiling, frame, MAX_BLUR_UM), sections)


def confine(blur: MultiPolygon, sections: Sequence[MultiPolygon]) -> MultiPolygon:
    return blur if blur.is_empty else clean(blur & unite(sections))


def measure_bands(rgb: RGB, um_per_px: float, block_px: int, rim_px: int) -> Bands:
    """For each block of the image within its rim."""
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY).astype(np.float32)
    blocks = [(side - 2 * rim_px) // block_px for side in grey.shape]
    zoom = min(um_per_px / UM_PER_PX, 1)
    if zoom < 1:
        grey = np.asarray(cv2.resize(grey, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA))
    levels = [cv2.GaussianBlur(grey, (2 * round(3 * sigma) + 1,) * 2, sigma) for sigma in _SIGMAS_PX]
    levels.append(cv2.blur(levels[-1], (17, 17)))
    inner = tuple(slice(round(rim_px * zoom), round((rim_px + count * block_px) * zoom)) for count in blocks)
    energies = (np.square(fine[inner] - coarse[inner]) for fine, coarse in itertools.pairwise(levels))
    return np.dstack([cv2.resize(energy, blocks[::-1], interpolation=cv2.INTER_AREA) for energy in energies])


def _log_ratios(bands: Bands, tissue: Mask, window_blocks: float) -> NDArray[np.float32]:
    """Of each band to the next coarser, averaged around each block. NaN where there is no detail to go by."""
    # With its neighbours, a block beside an edge also sees the edge itself.
    near = np.maximum(cv2.blur(bands, (3, 3)) - _ROUNDING_ENERGY, 1e-3)
    # Each block with detail gets one vote, or a little sharp tissue would speak for all the blur around it.
    strongest = np.asarray(cv2.dilate(near[..., -1], np.ones((3, 3), np.uint8)))
    weight = (tissue * bands[..., -1] / (strongest + _FAINT_ENERGY))[..., None]
    votes = np.dstack([np.log(near[..., :-1] / near[..., 1:]) * weight, weight])
    window = np.asarray(cv2.GaussianBlur(votes, (0, 0), max(window_blocks, 1)))
    weights = np.where(window[..., -1:] > 0.003, window[..., -1:], np.float32("nan"))
    return np.asarray(window[..., :-1] / weights, np.float32)


def outline_blur(bands: Bands, tiling: Tiling, frame: Frame, limit_um: float) -> MultiPolygon:
    """Reaches a little past the tissue."""
    tissue, block_um = tiling.blocks, tiling.block_grid.um_per_px
    limits = np.array([np.interp(limit_um, _BLUR_UM, _LOG_RATIO), *_HEAVY_LOG_RATIOS], np.float32)
    near_tissue = cv2.dilate(tissue.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool)
    # A small section that is blurred as a whole is no speck.
    patch = min(MIN_PATCH_MM2 / (block_um / 1000) ** 2, np.count_nonzero(tissue) / 4)
    blurred = tidy((_log_ratios(bands, tissue, WIDE_UM / block_um) < limits).any(2) & near_tissue, patch, patch)
    if blurred.any():
        soft = (_log_ratios(bands, tissue, NARROW_UM / block_um) < limits).any(2)
        blurred = ndimage.binary_dilation(blurred, iterations=math.ceil(SPREAD_UM / block_um), mask=tissue & soft)
        # Even the narrow window, and each block's neighbours, reach that far into the blur.
        blurred = tidy(ndimage.binary_dilation(blurred, iterations=2), 0, patch)
    return outline_mask(blurred, tiling.block_grid, frame)
