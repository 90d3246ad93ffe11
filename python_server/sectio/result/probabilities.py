"""The networks' probabilities, on a grid that is coarse enough to keep and to send."""

from collections.abc import Mapping

import cv2
import numpy as np
from numpy.typing import NDArray

from sectio.geometry.frames import Frame, Region

Probabilities = Mapping[str, NDArray[np.uint8]]
"""By class: rows x columns of `probability_grid`, in 255ths."""
CELL_UM = 32.0
MOST_CELLS = 2048
"""Along a side. A slide too large for that gets cells of twice the size."""


def probability_grid(frame: Frame) -> Region:
    grid = Region.covering(frame, CELL_UM)
    return grid if max(grid.width, grid.height) <= MOST_CELLS else Region.covering(frame, 2 * CELL_UM)


def to_probability_grid(values: NDArray[np.uint8], region: Region, frame: Frame) -> NDArray[np.uint8]:
    """The mean in each cell of a map that lies on `region`, and is 0 elsewhere."""
    grid = probability_grid(frame)
    zoom = region.um_per_px / grid.um_per_px
    whole = Region(0, 0, round(grid.width / zoom), round(grid.height / zoom), region.um_per_px)
    canvas, shared = np.zeros((max(whole.height, 1), max(whole.width, 1)), np.uint8), region.within(whole)
    canvas[shared.slices_in(whole)] = values[shared.slices_in(region)]
    return np.asarray(cv2.resize(canvas, (grid.width, grid.height), interpolation=cv2.INTER_AREA), np.uint8)
