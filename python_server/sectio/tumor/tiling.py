"""Runs a tumor model over the tissue, tile by tile and without seams."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.geometry.raster import rasterize
from sectio.progress import Progress, ignore_progress
from sectio.slides.slide import RGB, Frame, Mask, Region, Slide
from sectio.tumor.model import TumorModel

TILE_PX = 896
# Tiles shrink to their tissue in these steps. Each new shape costs the CPU a compilation of its kernels.
SIZE_STEP_PX = 128


@dataclass(frozen=True)
class ClassMap:
    labels: NDArray[np.uint8]
    """For each cell, 0 outside the tissue, else one more than the index into `classes`."""
    region: Region
    """Where the cells lie."""
    classes: tuple[str, ...]

    @property
    def cell_mm2(self) -> float:
        return (self.region.um_per_px / 1000) ** 2

    def mask_of(self, name: str) -> Mask:
        if name not in self.classes:
            return np.zeros(self.labels.shape, bool)
        return self.labels == self.classes.index(name) + 1


def classify_tissue(
    slide: Slide,
    outlines: Sequence[MultiPolygon],
    model: TumorModel,
    tta: bool = False,
    progress: Progress = ignore_progress,
    tile_px: int = TILE_PX,
) -> Iterator[ClassMap]:
    """One map for each outline. Tiles without tissue are never read, and the slide reads ahead of the network."""
    frame, cell_px, context = slide.frame, model.cell_px, model.network.context
    whole = Region.covering(frame, model.card.um_per_px)
    # Every tile starts on one lattice, so that strided layers treat a pixel alike in any tile.
    lattice = max(model.network.alignment // cell_px, 1)
    grids = [_cells_around(outline, frame, whole.um_per_px * cell_px, lattice) for outline in outlines]
    side = max(tile_px // cell_px // lattice, 1) * lattice
    plans = [
        list(_tiles(rasterize(outline, grid, frame), grid, side, lattice, max(SIZE_STEP_PX // cell_px, 1)))
        for outline, grid in zip(outlines, grids, strict=True)
    ]
    windows = [_window(tile, cell_px, context, whole.um_per_px) for plan in plans for tile in plan]
    pixels = zip(windows, slide.read(_clip(window, whole) for window in windows), strict=True)

    done = 0
    for outline, grid, plan in zip(outlines, grids, plans, strict=True):
        labels = rasterize(outline, grid, frame).astype(np.uint8)
        for tile in plan:
            progress("Scoring tumor", done / len(windows))
            window, rgb = next(pixels)
            classes = model.classify(_reflect(rgb, window, whole), tta)
            top, left = tile.y - grid.y, tile.x - grid.x
            cells = labels[top : top + tile.height, left : left + tile.width]
            cells *= classes[: cells.shape[0], : cells.shape[1]] + 1
            done += 1
        yield ClassMap(labels, grid, model.card.classes)


def _cells_around(outline: MultiPolygon, frame: Frame, cell_um: float, lattice: int) -> Region:
    whole = Region.covering(frame, cell_um)
    bounds = (0, 0, 0, 0) if outline.is_empty else whole.from_frame(outline.envelope, frame).bounds
    left = int(np.clip(bounds[0], 0, whole.width - 1)) // lattice * lattice
    top = int(np.clip(bounds[1], 0, whole.height - 1)) // lattice * lattice
    right, bottom = min(math.ceil(bounds[2]), whole.width), min(math.ceil(bounds[3]), whole.height)
    return Region(left, top, max(right - left, 1), max(bottom - top, 1), cell_um)


def _tiles(tissue: Mask, grid: Region, side: int, lattice: int, step: int) -> Iterator[Region]:
    """Disjoint rectangles of cells that cover the tissue. In each band they start where tissue does."""
    for band_top in range(0, grid.height, side):
        band = tissue[band_top : band_top + side]
        columns = np.flatnonzero(band.any(0))
        while columns.size:
            left = int(columns[0]) // lattice * lattice
            within, columns = np.split(columns, [np.searchsorted(columns, left + side)])
            rows = np.flatnonzero(band[:, left : left + side].any(1))
            top = int(rows[0]) // lattice * lattice
            width = min(math.ceil((within[-1] + 1 - left) / step) * step, side)
            height = min(math.ceil((rows[-1] + 1 - top) / step) * step, side)
            yield Region(grid.x + left, grid.y + band_top + min(top, side - height), width, height, grid.um_per_px)


def _window(tile: Region, cell_px: int, context: int, um_per_px: float) -> Region:
    """The pixels that the network needs for a tile of cells."""
    x, y, width, height = (cells * cell_px for cells in (tile.x, tile.y, tile.width, tile.height))
    return Region(x - context, y - context, width + 2 * context, height + 2 * context, um_per_px)


def _clip(window: Region, whole: Region) -> Region:
    x, y = max(window.x, 0), max(window.y, 0)
    right, bottom = min(window.x + window.width, whole.width), min(window.y + window.height, whole.height)
    return Region(x, y, right - x, bottom - y, window.um_per_px)


def _reflect(rgb: RGB, window: Region, whole: Region) -> RGB:
    """Fill the part of the window that overhangs the slide."""
    inside = _clip(window, whole)
    top, left = inside.y - window.y, inside.x - window.x
    bottom, right = window.height - inside.height - top, window.width - inside.width - left
    return np.pad(rgb, [(top, bottom), (left, right), (0, 0)], "symmetric")
