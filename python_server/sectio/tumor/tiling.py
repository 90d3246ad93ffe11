"""Runs a tumor model over the tissue, piece by piece and without seams."""

import math
from collections.abc import Sequence
from itertools import islice

import numpy as np
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.geometry.frames import RGB, Mask, Region
from sectio.geometry.raster import rasterize
from sectio.models.devices import in_parallel
from sectio.progress import Progress, ignore_progress
from sectio.slides.slide import Slide
from sectio.tumor.blur import BANDS, Bands, find_blur, measure_bands
from sectio.tumor.class_map import ClassMap, cells_around
from sectio.tumor.model import TumorModel
from sectio.tumor.sheets import Sheet, Strip, plan_sheets

STRIP_CONTEXTS = 7
"""A strip is this many times as wide as the network's context. Wider ones repeat less of it, but hold more glass."""
SHEET_PIXELS = 750_000


def classify_tissue(
    slide: Slide,
    outlines: Sequence[MultiPolygon],
    model: TumorModel,
    tta: bool = False,
    progress: Progress = ignore_progress,
) -> tuple[ClassMap, MultiPolygon]:
    """One map for all the outlines, and where they are blurred. Glass far from them is never read."""
    cell_px, context = model.cell_px, model.network.context
    whole = Region.covering(slide.frame, model.card.um_per_px)
    # Strips are planned on one lattice, so that strided layers treat a pixel alike in any of them.
    step_px = max(model.network.alignment, cell_px)
    step = step_px // cell_px
    tissue, grid = _tissue_cells(slide, outlines, whole.um_per_px * cell_px, step)
    width = math.ceil(STRIP_CONTEXTS * context / step_px)
    height = max(SHEET_PIXELS // (width * step_px + 2 * context) // step_px, width)
    blocks = _any_in_blocks(tissue, step)
    sheets = plan_sheets(blocks, width, height, gap=math.ceil(2 * context / step_px))

    def window(strip: Strip) -> Region:
        top, left, rows, columns = (length * step_px for length in strip)
        x, y = grid.x * cell_px + left - context, grid.y * cell_px + top - context
        return Region(x, y, columns + 2 * context, rows + 2 * context, whole.um_per_px)

    def classify(work: tuple[Sheet, list[RGB]]) -> tuple[NDArray[np.uint8], Bands]:
        pixels = np.zeros((height * step_px + 2 * context, width * step_px + 2 * context, 3), np.uint8)
        for (row, strip), rgb in zip(*work, strict=True):
            rgb = _reflect(rgb, window(strip), whole)
            pixels[row * step_px :][: len(rgb), : rgb.shape[1]] = rgb
        return model.classify(pixels, tta), measure_bands(pixels, whole.um_per_px, step_px, context)

    reads = slide.read(window(strip).within(whole) for sheet in sheets for _, strip in sheet)
    work = ((sheet, list(islice(reads, len(sheet)))) for sheet in sheets)
    calls = np.zeros((2, *tissue.shape), np.uint8)
    bands = np.zeros((*blocks.shape, BANDS), np.float32)
    progress("Scoring tumor", 0)
    for done, (cells, detail) in enumerate(in_parallel(classify, work) if model.is_light else map(classify, work)):
        for row, strip in sheets[done]:
            top, left, rows, columns = strip
            bands[top : top + rows, left : left + columns] = detail[row:][:rows, :columns]
            top, left, rows, columns = (length * step for length in strip)
            calls[:, top : top + rows, left : left + columns] = cells[:, row * step :][:, :rows, :columns]
        progress("Scoring tumor", (done + 1) / (len(sheets) + 1))
    calls[0] += 1
    calls *= tissue
    lattice = Region(grid.x // step, grid.y // step, grid.width // step, grid.height // step, grid.um_per_px * step)
    blur = find_blur(bands, blocks, lattice, slide.frame, model.card)
    return ClassMap(calls[0], calls[1], grid, model.card.classes), blur


def _tissue_cells(slide: Slide, outlines: Sequence[MultiPolygon], cell_um: float, step: int) -> tuple[Mask, Region]:
    """Which cells lie in an outline, on a grid whose edges are multiples of `step`."""
    box = cells_around(outlines, slide.frame, cell_um)
    left, top = box.x - box.x % step, box.y - box.y % step
    width, height = box.x + box.width - left, box.y + box.height - top
    grid = Region(left, top, width + -width % step, height + -height % step, cell_um)
    tissue = np.zeros((grid.height, grid.width), bool)
    for outline in outlines:
        around = cells_around([outline], slide.frame, cell_um)
        tissue[around.slices_in(grid)] |= rasterize(outline, around, slide.frame)
    return tissue, grid


def _any_in_blocks(mask: Mask, side: int) -> Mask:
    rows = np.logical_or.reduce([mask[first::side] for first in range(side)])
    return np.logical_or.reduce([rows[:, first::side] for first in range(side)])


def _reflect(rgb: RGB, window: Region, whole: Region) -> RGB:
    """Fill the part of the window that overhangs the slide."""
    inside = window.within(whole)
    if inside == window:
        return rgb
    rows, columns = inside.slices_in(window)
    padding = (rows.start, window.height - rows.stop), (columns.start, window.width - columns.stop), (0, 0)
    return np.pad(rgb, padding, "symmetric")
