"""A slide with what exports get wrong: a ring with an island in its hole, a close neighbour, pen, and bounds."""

import numpy as np
import shapely

from sectio.exports.outlines import Outlines
from sectio.geometry.frames import Frame, Region
from sectio.geometry.polygons import clean
from sectio.geometry.raster import rasterize
from support.slide_files import GLASS, PINK, write_mrxs

FRAME = Frame(1920, 1280, 2.0, 2.0, 640, 2560)
UNCROPPED_SIZE = (2752, 3968)
PURPLE, GREEN = (140, 90, 180), (20, 130, 70)

_CENTRE = shapely.Point(600, 640)
HOLE = _CENTRE.buffer(330).difference(_CENTRE.buffer(130))
PEN = clean(shapely.LineString([(150, 100), (420, 330)]).buffer(25))
RING = clean(_CENTRE.buffer(560).difference(HOLE))
NEIGHBOUR = clean(shapely.box(1000, 100, 1800, 1100).difference(_CENTRE.buffer(566)))
TUMOR = clean(shapely.box(1300, 300, 1600, 700))
OUTLINES = Outlines({1: clean(RING.difference(PEN)), 2: NEIGHBOUR}, PEN, {"Tumor": TUMOR})


def write_scene(path):
    """As an MRXS slide, whose frame is cropped to its bounds."""
    rgb = np.full((FRAME.height, FRAME.width, 3), GLASS, np.uint8)
    for shape, color in ((RING, PINK), (NEIGHBOUR, PURPLE), (PEN, GREEN)):
        rgb[rasterize(shape, Region.covering(FRAME, 2), FRAME)] = color
    return write_mrxs(path, rgb, 2.0, (FRAME.origin_x, FRAME.origin_y))


def in_file(shape):
    return shapely.affinity.translate(shape, FRAME.origin_x, FRAME.origin_y)


def share_of(color, pixels):
    return (np.abs(np.asarray(pixels)[..., :3].astype(int) - color).max(axis=-1) < 16).mean()
