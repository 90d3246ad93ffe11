"""Runs a function over the tissue's pixels, piece by piece and without seams.

The tissue is cut into upright strips, and those are stacked into sheets of one size. Strips follow the tissue closely,
so little glass is read. Sheets give a network a single shape of input, and each new shape would cost the CPU a
compilation of its kernels.
"""

import heapq
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.geometry.frames import RGB, Frame, Mask, Region
from sectio.geometry.polygons import subtract
from sectio.geometry.raster import block_sums, rasterize
from sectio.slides.slide import Slide

STRIP_CONTEXTS = 7
"""A strip is this many times as wide as its context. Wider ones repeat less of it, but hold more glass."""
SHEET_PIXELS = 750_000
MARK_MARGIN_UM = 24.0
"""A pen's stroke fades out past its outline, and its dark rim can pass for tumor."""


class Strip(NamedTuple):
    top: int
    left: int
    height: int
    width: int


Sheet = list[tuple[int, Strip]]
"""Each strip, after the row of the sheet at which it starts."""


@dataclass(frozen=True)
class Tiling:
    """Where the tissue lies, in small square cells and in blocks of them.

    Strips are made of whole blocks, on one lattice, so that strided layers treat a pixel alike in any of them.
    """

    cells: Mask
    cell_grid: Region
    blocks: Mask
    block_grid: Region
    block_px: int

    @classmethod
    def of(
        cls, outlines: Sequence[MultiPolygon], frame: Frame, cell_um: float, cell_px: int, block_px: int
    ) -> "Tiling":
        step, box = block_px // cell_px, cells_around(outlines, frame, cell_um)
        left, top = box.x // step, box.y // step
        width, height = math.ceil((box.x + box.width) / step) - left, math.ceil((box.y + box.height) / step) - top
        grid = Region(left * step, top * step, width * step, height * step, cell_um)
        cells = np.zeros((grid.height, grid.width), bool)
        for outline in outlines:
            around = cells_around([outline], frame, cell_um)
            cells[around.slices_in(grid)] |= rasterize(outline, around, frame)
        blocks = block_sums(cells.view(np.uint8), step) > 0
        return cls(cells, grid, blocks, Region(left, top, width, height, cell_um * step), block_px)

    def fill(
        self,
        maps: Sequence[NDArray[Any]],
        function: Callable[[RGB], Sequence[NDArray[Any]]],
        slide: Slide,
        context: int,
        progress: Callable[[float], None],
        mapper: Callable[..., Iterator[Any]] = map,
    ) -> None:
        """`function` gets pixels with `context` more on each side, and returns a piece of each map.

        A map's first two axes are those of `cells` or of `blocks`.
        """
        side, grid = self.block_px, self.block_grid
        whole = Region.covering(slide.frame, grid.um_per_px / side)
        width = math.ceil(STRIP_CONTEXTS * context / side)
        height = max(SHEET_PIXELS // (width * side + 2 * context) // side, width)
        sheets = plan_sheets(self.blocks, width, height, gap=math.ceil(2 * context / side))

        def window(strip: Strip) -> Region:
            x, y = (grid.x + strip.left) * side - context, (grid.y + strip.top) * side - context
            return Region(x, y, strip.width * side + 2 * context, strip.height * side + 2 * context, whole.um_per_px)

        def on_sheet(work: tuple[Sheet, list[RGB]]) -> Sequence[NDArray[Any]]:
            pixels = np.zeros((height * side + 2 * context, width * side + 2 * context, 3), np.uint8)
            for (row, strip), rgb in zip(*work, strict=True):
                rgb = _reflect(rgb, window(strip), whole)
                pixels[row * side :][: len(rgb), : rgb.shape[1]] = rgb
            return function(pixels)

        reads = slide.read(window(strip).within(whole) for sheet in sheets for _, strip in sheet)
        work = ((sheet, list(islice(reads, len(sheet)))) for sheet in sheets)
        progress(0)
        for done, pieces in enumerate(mapper(on_sheet, work)):
            for target, piece in zip(maps, pieces, strict=True):
                scale = len(target) // grid.height
                for row, strip in sheets[done]:
                    top, left, rows, columns = (length * scale for length in strip)
                    target[top : top + rows, left : left + columns] = piece[row * scale :][:rows, :columns]
            progress((done + 1) / (len(sheets) + 1))


def clear_of(marks: MultiPolygon, outlines: Sequence[MultiPolygon], frame: Frame) -> list[MultiPolygon]:
    near = marks.buffer(MARK_MARGIN_UM / min(frame.um_per_px_x, frame.um_per_px_y), quad_segs=2)
    return [subtract(outline, near) for outline in outlines]


def cells_around(outlines: Sequence[MultiPolygon], frame: Frame, cell_um: float) -> Region:
    """Their bounding box within the frame. It has no cells if they are empty."""
    whole = Region.covering(frame, cell_um)
    corners = np.nan_to_num(shapely.total_bounds([*outlines, MultiPolygon()])).reshape(2, 2) / whole.downsample(frame)
    (left, top), (right, bottom) = corners.clip(0, (whole.width, whole.height)).tolist()
    return Region(int(left), int(top), math.ceil(right) - int(left), math.ceil(bottom) - int(top), cell_um)


def plan_sheets(tissue: Mask, width: int, height: int, gap: int) -> list[Sheet]:
    """Strips that hold all the tissue. On a sheet, `gap` rows between them leave room for their context."""
    # Roughly in reading order, which is how files store their pixels and what their readers' caches rely on.
    waiting = sorted((strip.top // height, strip.left, strip) for strip in _strips(tissue, width, gap))
    sheets: list[Sheet] = []
    row = height
    while waiting:
        top, left, rows, columns = strip = heapq.heappop(waiting)[-1]
        if height - row < min(rows, gap):
            sheets.append([])
            row = 0
        if rows > (room := height - row):
            strip = _shrunk(tissue, Strip(top, left, room, columns))
            rest = _shrunk(tissue, Strip(top + room, left, rows - room, columns))
            heapq.heappush(waiting, (rest.top // height, rest.left, rest))
        sheets[-1].append((row, strip))
        row += strip.height + gap
    return sheets


def _strips(tissue: Mask, width: int, gap: int) -> Iterator[Strip]:
    """Each starts at the leftmost tissue that is left, and reaches up and down to where a cut would save rows."""
    left_over = tissue.copy()
    for left in np.flatnonzero(tissue.any(0)).tolist():
        if not left_over[:, left].any():
            continue
        band = left_over[:, left : left + width]
        rows = np.flatnonzero(band.any(1))
        for run in np.split(rows, np.flatnonzero(np.diff(rows) > gap + 1) + 1):
            top, bottom = int(run[0]), int(run[-1]) + 1
            if band[top:bottom, 0].any():
                yield _shrunk(left_over, Strip(top, left, bottom - top, width))
                band[top:bottom] = False


def _shrunk(tissue: Mask, strip: Strip) -> Strip:
    inside = tissue[strip.top : strip.top + strip.height, strip.left : strip.left + strip.width]
    (top, bottom), (left, right) = (np.flatnonzero(inside.any(axis))[[0, -1]].tolist() for axis in (1, 0))
    return Strip(strip.top + top, strip.left + left, bottom + 1 - top, right + 1 - left)


def _reflect(rgb: RGB, window: Region, whole: Region) -> RGB:
    """Fill the part of the window that overhangs the slide."""
    inside = window.within(whole)
    if inside == window:
        return rgb
    rows, columns = inside.slices_in(window)
    padding = (rows.start, window.height - rows.stop), (columns.start, window.width - columns.stop), (0, 0)
    return np.pad(rgb, padding, "symmetric")
