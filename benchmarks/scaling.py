"""Two slides that differ only in how often they repeat one piece of tissue."""

from pathlib import Path

import cv2
import imagecodecs
import numpy as np
import tifffile

import sectio
from sectio.geometry.frames import RGB, Region
from sectio.slides.files import open_slide
from sectio.slides.slide import read_whole

UM_PER_PX = 2.0
PIECE_PX, MARGIN_PX, TILE_PX = 2560, 256, 256
GRIDS = {"once": (1, 1), "ten times": (2, 5)}


def write_scaling_slides(source: Path, folder: Path) -> dict[str, Path]:
    piece = _piece(source)
    paths = {name: folder / f"{name}.tif" for name in GRIDS}
    for name, grid in GRIDS.items():
        with tifffile.TiffWriter(paths[name]) as tiff:
            for downsample in (1, 4):
                _write_level(tiff, piece, grid, downsample)
    return paths


def _piece(source: Path) -> RGB:
    """From within the largest section, with glass around it."""
    inside = max(sectio.segment(source).sections, key=lambda section: section.area_mm2).geometry.point_on_surface()
    with open_slide(source) as slide:
        centre = Region.covering(slide.frame, UM_PER_PX).from_frame(inside, slide.frame)
        left, top = (max(round(coordinate) - PIECE_PX // 2, 0) for coordinate in (centre.x, centre.y))
        rgb = read_whole(slide, Region(left, top, PIECE_PX, PIECE_PX, UM_PER_PX))
    return np.pad(rgb, [(MARGIN_PX, MARGIN_PX), (MARGIN_PX, MARGIN_PX), (0, 0)], constant_values=243)


def _write_level(tiff: tifffile.TiffWriter, piece: RGB, grid: tuple[int, int], downsample: int) -> None:
    side = len(piece) // downsample
    level = cv2.resize(piece, (side, side), interpolation=cv2.INTER_AREA)
    starts = range(0, side, TILE_PX)
    tiles = [[imagecodecs.jpeg_encode(level[y : y + TILE_PX, x : x + TILE_PX].copy()) for x in starts] for y in starts]
    rows, columns = grid
    tiff.write(
        (bytes(tile) for row in tiles * rows for tile in row * columns),
        shape=(side * rows, side * columns, 3),
        dtype=np.uint8,
        tile=(TILE_PX, TILE_PX),
        compression="jpeg",
        photometric="rgb",
        resolution=(1e4 / UM_PER_PX / downsample,) * 2,
        resolutionunit="centimeter",
        subfiletype=int(downsample > 1),
        metadata=None,
    )
