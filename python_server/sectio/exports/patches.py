"""The patches that the `trident` and `clam` exports list."""

import io
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from pathlib import Path

import h5py
import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.exports.job import ExportJob
from sectio.geometry.frames import Frame

MAX_GRID_CELLS = 20_000_000
_UM_PER_PX_AT_1X = 10.0
_OBJECTIVES = (80, 60, 40, 20, 10, 5)


@dataclass(frozen=True)
class Patches:
    coords: NDArray[np.int64]
    """N x 2: x and y of the top left corners in the file's uncropped level 0, row by row."""
    sections: NDArray[np.int32]
    tissue_fractions: NDArray[np.float32]
    side_px: int
    """At level 0."""
    slide_magnification: float
    patch_magnification: float

    def save(self, path: Path, attributes: Mapping[str, object]) -> None:
        # On a full disk, HDF5's own writer fails inside destructors, where errors are only printed.
        content = io.BytesIO()
        with h5py.File(content, "w") as file:
            file.create_dataset("coords", data=self.coords).attrs.update(attributes)
            file["section"] = self.sections
            file["tissue_fraction"] = self.tissue_fractions
        path.write_bytes(content.getbuffer())


def find_patches(job: ExportJob) -> Patches:
    """Cells of one grid that lie in the frame, have enough tissue and no pen. Each goes to its largest section."""
    frame, settings = job.slide.frame, job.settings
    slide_magnification, patch_magnification = _magnification(frame), _UM_PER_PX_AT_1X / settings.patch_um_per_px
    side = max(round(settings.patch_px * slide_magnification / patch_magnification), 1)
    shape = frame.height // side, frame.width // side
    if math.prod(shape) > MAX_GRID_CELLS:
        raise SectioError(
            f"Patches of {side} of the slide's pixels would number up to {math.prod(shape):,}, and the limit is "
            f"{MAX_GRID_CELLS:,}. Choose a greater --patch-px or --patch-um-per-px."
        )

    tissue, largest, owner = np.zeros(shape, np.float32), np.zeros(shape, np.float32), np.zeros(shape, np.int32)
    for number, outline in job.outlines.sections.items():
        for cells, fractions in _coverage(outline, side, shape):
            tissue[cells] += fractions
            owner[cells][fractions > largest[cells]] = number
            largest[cells] = np.maximum(largest[cells], fractions)
    for cells, fractions in _coverage(job.outlines.pen, side, shape):
        tissue[cells][fractions > 0] = 0

    rows, columns = np.nonzero(tissue > max(settings.min_tissue - 1e-6, 0))
    coords = np.column_stack([columns * side + frame.origin_x, rows * side + frame.origin_y]).astype(np.int64)
    return Patches(coords, owner[rows, columns], tissue[rows, columns], side, slide_magnification, patch_magnification)


def _magnification(frame: Frame) -> float:
    """Both tools think in objectives: to them, a scan at 0.25 or 0.23 µm/px is 40x, and exactly twice 20x."""
    exact = _UM_PER_PX_AT_1X / math.sqrt(frame.um_per_px_x * frame.um_per_px_y)
    nearest = min(_OBJECTIVES, key=lambda objective: abs(exact / objective - 1))
    return nearest if abs(exact / nearest - 1) <= 0.15 else exact


def _coverage(
    outline: MultiPolygon, side: int, shape: tuple[int, int]
) -> Iterator[tuple[tuple[int, slice], NDArray[np.float64]]]:
    """Row by row, some cells of the grid and the exact fraction of each that the outline covers."""
    if outline.is_empty:
        return
    for row in range(shape[0])[_cells(outline.bounds[1], outline.bounds[3], side, shape[0])]:
        band = outline.intersection(shapely.box(0, row * side, shape[1] * side, (row + 1) * side))
        if band.area:
            columns = _cells(band.bounds[0], band.bounds[2], side, shape[1])
            lefts = np.arange(columns.start, columns.stop) * side
            boxes = shapely.box(lefts, row * side, lefts + side, (row + 1) * side)
            shapely.prepare(band)
            fractions = shapely.covers(band, boxes).astype(float)
            partial = shapely.intersects(band, boxes) & (fractions == 0)
            fractions[partial] = shapely.area(shapely.intersection(band, boxes[partial])) / side**2
            yield (row, columns), fractions


def _cells(start: float, end: float, side: int, count: int) -> slice:
    return slice(max(math.floor(start / side), 0), min(max(math.ceil(end / side), 0), count))
