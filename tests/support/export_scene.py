"""A slide with what exports get wrong: a ring with an island in its hole, a close neighbour, pen, and bounds.

And a scored result with all that its files must hold.
"""

from dataclasses import replace

import numpy as np
import shapely
from shapely import MultiPolygon, box

from sectio.geometry.frames import Frame, Region
from sectio.geometry.polygons import clean
from sectio.geometry.raster import rasterize
from sectio.options import Options
from sectio.result import Microarray, ModelIdentity, Result, Section
from sectio.result.scores import ClassRegion, Focus, TumorScores
from sectio.result.storage import read_record, write_outlines, write_record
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
SECTIONS = {1: clean(RING.difference(PEN)), 2: NEIGHBOUR}


def outlined(sections=SECTIONS, frame=FRAME, facts=None, **fields):
    """A result with these outlines, and these further facts of them, each by its number."""
    made = (
        Section(number, outline, frame.area_mm2(outline), 1, 0.0, **(facts or {}).get(number, {}))
        for number, outline in sections.items()
    )
    return Result(frame, Options(), (), tuple(made), **fields)


RESULT = outlined(
    facts={2: {"regions": (ClassRegion("Tumor", TUMOR),)}}, marks={"Pen*": PEN}, tumor=TumorScores({"Tumor": 0.48})
)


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


def scored():
    """Two sections: one with a hole, an island and two foci, and one that is blurred. Pixels are 2 x 4 µm."""
    frame = Frame(4000, 1000, 2.0, 4.0, origin_x=700, origin_y=900)
    first = MultiPolygon([box(200, 100, 1800, 900) - box(600, 300, 1400, 700), box(900, 450, 1100, 550.25)])
    second = clean(box(2400, 100, 3600, 600))
    foci = (
        Focus(1, clean(box(200, 100, 500, 900)), 1.92, 0.75, 350.0, 700.0),
        Focus(2, clean(box(1600, 800, 1620, 820)), 0.0032, 0.3, 1610.0, 810.0, "confirmed"),
    )
    regions = (
        ClassRegion("Tumor", clean(foci[0].geometry | foci[1].geometry)),
        ClassRegion("Mucosa", clean(box(1500, 100, 1800, 500))),
    )
    areas = {region.name: frame.area_mm2(region.geometry) for region in regions}
    scores = TumorScores(areas, 0.75, 0.6, 1.92, (200.0, 100.0, 500.0, 900.0), tumor_fraction=0.667, cut_off=0.5)
    unscored = TumorScores(dict.fromkeys(areas, 0.0), not_scored="It is mostly out of focus.", cut_off=0.5)
    return Result(
        frame=frame,
        options=Options(tumor_model="colorectal"),
        models=(ModelIdentity("tissue", "tissue", "a" * 64), ModelIdentity("tumor", "colorectal", "b" * 64)),
        sections=(
            Section(1, first, frame.area_mm2(first), 2, 0.0, tumor=scores, regions=regions, foci=foci),
            Section(2, second, frame.area_mm2(second), 1, 0.5, tumor=unscored),
        ),
        marks={"Pen*": clean(box(2300, 600, 3700, 800)), "Blur*": clean(box(2400, 100, 3400, 600))},
        dropped_sections=3,
        uncertain_fraction=0.02,
        tumor=scores,
        notices=("The GPU ran out of memory, so the CPU was used.",),
    )


def serial():
    """The two sections as cuts through one piece, with all that a user can say of them."""
    first, second = scored().sections
    to_best = (0.0, -1.5, 0.375, 0.0, 3750.25, -25.0)
    first = replace(first, name="=Antrum é", piece=1, best=False, to_best=to_best, corrected=True)
    return replace(scored(), sections=(first, replace(second, piece=1, reviewed=True)))


def arrayed():
    """The first section as the one core that is left of a tissue microarray."""
    grid = Microarray(1, 2, 3200.0, ((-600.0, 500.0), (1000.0, 500.0)))
    return replace(scored(), sections=(replace(scored().sections[0], core="A-2"),), microarray=grid, flags=())


def unscored():
    """Its first section alone, which needs no look."""
    result = scored()
    section = Section(1, result.sections[0].geometry, result.sections[0].area_mm2, 2, 0.0)
    return Result(result.frame, Options(), result.models[:1], (section,))


def saved(result, folder):
    write_record(write_outlines(result, folder), folder)
    return read_record(folder)
