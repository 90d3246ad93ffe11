"""A slide whose pixels are already in memory."""

import numpy as np

from sectio.errors import SlideError
from sectio.geometry.frames import RGB, Frame
from sectio.slides.pyramid import Level, PyramidSlide


class ArraySlide(PyramidSlide):
    def __init__(self, rgb: RGB, um_per_px: float) -> None:
        if rgb.ndim != 3 or rgb.shape[2] != 3 or rgb.dtype != np.uint8:
            raise SlideError(f"An image must be height x width x 3 of uint8, not {rgb.shape} of {rgb.dtype}.")
        super().__init__(Frame(rgb.shape[1], rgb.shape[0], um_per_px, um_per_px), [array_level(rgb)])


def array_level(rgb: RGB) -> Level:
    return Level(rgb.shape[1], rgb.shape[0], (1, 1), lambda x, y, width, height: rgb[y : y + height, x : x + width])
