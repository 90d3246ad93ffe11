"""The grid of patches that the exports list and `sectio.Patches` reads."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.exports import ExportSettings
from sectio.geometry.frames import RGB, Frame, Region
from sectio.result import Result, find_class
from sectio.result.classes import TISSUE
from sectio.slides.slide import Slide

MAX_GRID_CELLS = 20_000_000
_UM_PER_PX_AT_1X = 10.0
_OBJECTIVES = (80, 60, 40, 20, 10, 5)
_TOLERANCE = 0.15
_STRIP_PX = 2048


@dataclass(frozen=True)
class PatchList:
    corners: NDArray[np.int64]
    """N x 2: x and y of the top left corners in the frame, row by row."""
    sections: NDArray[np.int32]
    fractions: dict[str, NDArray[np.float32]]
    """How much of each patch `Tissue` and every tissue class covers."""
    cuts: Mapping[int, dict[str, Any]]
    """The piece and the core of each section."""
    size_px: int
    side_px: int
    """At level 0."""
    slide_magnification: float
    patch_magnification: float

    def read(self, slide: Slide, indices: Sequence[int]) -> Iterator[RGB]:
        """The pixels as they were scanned, which is what TRIDENT and CLAM read at the same corners."""
        # Neighbours in a row are read as one strip, since each read has a cost of its own.
        runs: list[list[Region]] = []
        for region in (self._region(index, slide.frame) for index in indices):
            last = runs[-1][-1] if runs and region.x + region.width - runs[-1][0].x <= _STRIP_PX else None
            if last and last.y == region.y and 0 < region.x - last.x <= last.width:
                runs[-1].append(region)
            else:
                runs.append([region])
        strips = [replace(run[0], width=run[-1].x + run[-1].width - run[0].x) for run in runs]
        for run, strip, pixels in zip(runs, strips, slide.read(strips), strict=True):
            # A patch is square in the slide's pixels, even if those are not. Otherwise this only copies.
            for each in run:
                yield np.asarray(cv2.resize(pixels[each.slices_in(strip)], (self.size_px,) * 2), np.uint8)

    def facts(self, index: int) -> dict[str, Any]:
        """They hold no None, which a DataLoader could not collate."""
        (x, y), section = self.corners[index].tolist(), int(self.sections[index])
        fractions = {name: float(shares[index]) for name, shares in self.fractions.items()}
        return {"x": x, "y": y, "section": section, **self.cuts[section], "fractions": fractions}

    def _region(self, index: int, frame: Frame) -> Region:
        (x, y), side, across, down = self.corners[index], self.side_px, frame.um_per_px_x, frame.um_per_px_y
        um_per_px = side * math.sqrt(across * down) / self.size_px
        left, top, width, height = (round(um / um_per_px) for um in (x * across, y * down, side * across, side * down))
        return Region(left, top, width, height, um_per_px)


def find_patches(result: Result, settings: ExportSettings) -> PatchList:
    """Cells of one grid that lie in the frame, with enough tissue and no mark. Each goes to its largest section."""
    frame, classes = result.frame, result.tissue_classes
    within = find_class(settings.patches_within or TISSUE, [TISSUE, *classes]) if result.sections else TISSUE
    slide_magnification, patch_magnification = _magnifications(frame, settings)
    zoom = slide_magnification / patch_magnification
    side = round(settings.patch_px * zoom)
    step = max(round((settings.patch_px - settings.patch_overlap_px) * zoom), 1)
    grid = _Grid(side, step, max((frame.height - side) // step + 1, 0), max((frame.width - side) // step + 1, 0))
    shape = grid.rows, grid.columns
    if math.prod(shape) > MAX_GRID_CELLS:
        raise SectioError(
            f"Patches of {side} of the slide's pixels would number up to {math.prod(shape):,}, and the limit is "
            f"{MAX_GRID_CELLS:,}. Choose larger or coarser patches."
        )

    tissue, largest, owner = np.zeros(shape, np.float32), np.zeros(shape, np.float32), np.zeros(shape, np.int32)
    for section in result.sections:
        for cells, fractions in grid.coverage(section.geometry):
            tissue[cells] += fractions
            owner[cells][fractions > largest[cells]] = section.number
            largest[cells] = np.maximum(largest[cells], fractions)
    for mark in result.marks.values():
        tissue[grid.covered(mark) > 0] = 0

    least = max(settings.min_tissue - 1e-6, 0)
    rows, columns = np.nonzero(tissue > least)
    shares = {TISSUE: tissue[rows, columns]}
    shares |= {name: grid.covered(result.geometry(name))[rows, columns] for name in classes}
    kept = shares[within] > least
    return PatchList(
        np.column_stack([columns, rows])[kept].astype(np.int64) * step,
        owner[rows, columns][kept],
        {name: share[kept] for name, share in shares.items()},
        {each.number: {"piece": each.piece, "core": each.core or ""} for each in result.sections},
        int(settings.patch_px),
        side,
        slide_magnification,
        patch_magnification,
    )


def _magnifications(frame: Frame, settings: ExportSettings) -> tuple[float, float]:
    """The slide's and the patches'.

    TRIDENT and CLAM think in objectives: to them, a scan at 0.25 or 0.23 µm/px is 40x, and exactly twice 20x. A scale
    that is no objective's is meant exactly.
    """
    um_per_px = math.sqrt(frame.um_per_px_x * frame.um_per_px_y)
    slide, patch = _UM_PER_PX_AT_1X / um_per_px, _UM_PER_PX_AT_1X / settings.patch_um_per_px
    if slide / patch < 1 - _TOLERANCE:
        raise SectioError(
            f"The slide has {um_per_px:.3g} µm/px, so patches at {settings.patch_um_per_px:g} µm/px would only be "
            f"enlarged. Ask for patches at {um_per_px:.3g} µm/px or more."
        )
    nearest = min(_OBJECTIVES, key=lambda objective: abs(slide / objective - 1))
    is_nominal = patch in (*_OBJECTIVES, 2.5, 1.25) and abs(slide / nearest - 1) <= _TOLERANCE
    return nearest if is_nominal else slide, patch


@dataclass(frozen=True)
class _Grid:
    side: int
    step: int
    rows: int
    columns: int

    def covered(self, outline: MultiPolygon) -> NDArray[np.float32]:
        """The exact fraction of each cell that the outline covers."""
        covered = np.zeros((self.rows, self.columns), np.float32)
        for part in outline.geoms:
            for cells, fractions in self.coverage(part):
                covered[cells] += fractions
        return covered

    def coverage(self, outline: shapely.Geometry) -> Iterator[tuple[tuple[int, slice], NDArray[np.float64]]]:
        """The same row by row, for the cells near the outline."""
        if outline.is_empty:
            return
        left, top, right, bottom = outline.bounds
        for row in self._reached(top, bottom, self.rows):
            y = row * self.step
            band = outline.intersection(shapely.box(left, y, right, y + self.side))
            if band.area:
                columns = self._reached(band.bounds[0], band.bounds[2], self.columns)
                lefts = np.array(columns) * self.step
                boxes = shapely.box(lefts, y, lefts + self.side, y + self.side)
                shapely.prepare(band)
                fractions = shapely.covers(band, boxes).astype(float)
                partial = shapely.intersects(band, boxes) & (fractions == 0)
                fractions[partial] = shapely.area(shapely.intersection(band, boxes[partial])) / self.side**2
                yield (row, slice(columns.start, columns.start + len(columns))), fractions

    def _reached(self, start: float, end: float, count: int) -> range:
        return range(max(math.floor((start - self.side) / self.step) + 1, 0), min(math.ceil(end / self.step), count))
