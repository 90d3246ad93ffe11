"""A generated slide, for trying Sectio without one of your own. It is a drawing, and shows nobody's tissue."""

from pathlib import Path
from typing import Any

import cv2
import numpy as np
import tifffile
from numpy.random import Generator
from numpy.typing import NDArray

from sectio.geometry.frames import RGB

WIDTH_UM, HEIGHT_UM = 12288, 7168
FILE_UM_PER_PX = 4.0
# Optical density in red, green and blue.
HEMATOXYLIN, EOSIN, BLUE_INK = np.array([(0.62, 0.80, 0.36), (0.10, 0.62, 0.24), (2.4, 1.5, 0.25)], np.float32)
# Centre, radii and angle in degrees.
SECTIONS = [((2500, 2700), (1700, 1350), 25), ((6350, 2600), (1100, 1700), 12), ((9900, 4500), (1900, 1100), -35)]
PEN_RING = ((6500, 3200), (3700, 3700), 0)
PEN_WIDTH_UM = 380


def demo_image(um_per_px: float = 8.0) -> RGB:
    """Three sections, the last of them torn in two, and a ring of blue pen that crosses the second."""
    rng = np.random.default_rng(0)
    shape = round(HEIGHT_UM / um_per_px), round(WIDTH_UM / um_per_px)

    def noise(grain_um: float) -> NDArray[Any]:
        return _noise(rng, shape, grain_um)

    depth = _depth(shape, um_per_px) + 0.05 * noise(700) + 0.018 * noise(160) + 0.008 * noise(40)
    x_um = np.arange(shape[1], dtype=np.float32) * um_per_px
    tear = abs(x_um - 10250 + 50 * noise(500) + 15 * noise(90)) < 45
    tissue = cv2.GaussianBlur(((depth > 0) & ~tear).astype(np.float32), (0, 0), 5 / um_per_px)

    # A band of glands runs along the surface, over pink fibres with a few dense nodules.
    mucosa = np.clip((0.42 - depth + 0.05 * noise(600)) * 12, 0, 1)
    glands = noise(55)
    lumen, lining = np.clip(glands * 2.5 - 2, 0, 1), np.exp(-((glands - 0.3) ** 2) * 4)
    nodules = np.clip(noise(450) - 1.1, 0, 0.5)
    nuclei = (0.14 + mucosa * (0.2 + 0.42 * lining) + nodules) * np.exp(0.3 * noise(12))
    clefts = np.clip(abs(noise(130)) * 3 + 0.45, 0, 1)
    cytoplasm = (0.62 + 0.1 * noise(400) + 0.14 * noise(20)) * (clefts + mucosa * (0.85 - clefts))
    stained = tissue * (1 - 0.8 * lumen * mucosa)
    density = (stained * nuclei)[..., None] * HEMATOXYLIN + (stained * cytoplasm)[..., None] * EOSIN

    ink = np.zeros(shape, np.float32)
    cv2.ellipse(ink, _in_pixels(PEN_RING, um_per_px), 1, round(PEN_WIDTH_UM / um_per_px))
    density += (cv2.GaussianBlur(ink, (0, 0), 12 / um_per_px) * (1 + 0.1 * noise(500)))[..., None] * BLUE_INK
    return np.clip(243 * np.exp(-density), 0, 255).astype(np.uint8)


def write_demo_slide(path: Path) -> None:
    """A pyramidal TIFF that QuPath opens too."""
    with tifffile.TiffWriter(path) as tiff:
        image = demo_image(FILE_UM_PER_PX)
        for level in range(3):
            zoom = 0.5**level
            tiff.write(
                cv2.resize(image, None, fx=zoom, fy=zoom, interpolation=cv2.INTER_AREA),
                tile=(256, 256),
                compression="jpeg",
                resolution=(1e4 / FILE_UM_PER_PX * zoom,) * 2,
                resolutionunit="centimeter",
                subfiletype=int(level > 0),
                metadata=None,
            )


def _noise(rng: Generator, shape: tuple[int, int], grain_um: float) -> NDArray[Any]:
    """The same pattern at every pixel size."""
    coarse = rng.standard_normal((round(HEIGHT_UM / grain_um), round(WIDTH_UM / grain_um)), dtype=np.float32)
    return cv2.resize(coarse, shape[::-1], interpolation=cv2.INTER_CUBIC)


def _depth(shape: tuple[int, int], um_per_px: float) -> NDArray[Any]:
    """1 in the middle of a section, 0 at its edge and negative on glass."""
    y, x = np.indices(shape, dtype=np.float32) * um_per_px
    depth = np.full(shape, -1, np.float32)
    for (centre_x, centre_y), (long, short), degrees in SECTIONS:
        turned = (x - centre_x + 1j * (y - centre_y)) * np.complex64(np.exp(-1j * np.radians(degrees)))
        np.maximum(depth, 1 - np.hypot(turned.real / long, turned.imag / short), out=depth)
    return depth


def _in_pixels(ellipse: tuple[tuple[int, int], tuple[int, int], int], um_per_px: float) -> Any:
    centre, axes, degrees = ellipse
    return tuple(np.divide(centre, um_per_px)), tuple(np.divide(axes, um_per_px)), degrees
