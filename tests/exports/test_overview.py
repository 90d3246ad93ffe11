from dataclasses import replace

import numpy as np
import pytest
from shapely import MultiPolygon, box

from sectio.exports.legend import INK, scale_bar_mm
from sectio.exports.overview import draw_overview, draw_thumbnail
from sectio.geometry.frames import Frame
from sectio.result.scores import ClassRegion
from sectio.result.vocabulary import CLASS_COLORS
from support.cohorts import scored_result

# The slide is 8 x 4 mm, and is drawn at 1400 x 700.
SCALE_X, SCALE_Y = 0.35, 0.7


def at(picture, x, y):
    return picture.getpixel((int(x * SCALE_X), int(y * SCALE_Y)))


def test_outlines_and_classes_lie_where_they_are_on_the_slide():
    picture = draw_overview(scored_result())
    assert at(picture, 3600, 300) == at(picture, 600, 400) == CLASS_COLORS["Tissue"]
    assert at(picture, 3000, 800) == CLASS_COLORS["Pen*"]
    assert at(picture, 350, 200) == (225, 115, 115)
    assert at(picture, 700, 400) == (255, 255, 255)


def test_ink_stays_visible_under_its_hatching():
    ink = np.full((200, 400, 3), (10, 90, 20), np.uint8)
    inside = np.asarray(draw_overview(replace(scored_result(), thumbnail=ink)))[440:540, 850:1250]
    assert 0.7 < (inside == (10, 90, 20)).all(axis=2).mean() < 0.9


def test_a_tumor_focus_smaller_than_a_pixel_shows():
    result = scored_result()
    focus = ClassRegion("Tumor", MultiPolygon([box(2600, 200, 2602, 201)]))
    result = replace(result, sections=(replace(result.sections[1], regions=(focus,)),))
    assert np.asarray(draw_overview(result))[138:143, 908:913, 1].min() < 100


def test_the_scale_bar_has_its_stated_length():
    row = np.asarray(draw_overview(scored_result()))[700 + 22, :366]
    assert (row == INK).all(axis=1).sum() == 350  # 2 mm of 8
    assert [scale_bar_mm(longest) for longest in (0.07, 1, 4.9, 25)] == pytest.approx([0.05, 1, 2, 20])


@pytest.mark.parametrize("size", [(1, 1), (50_000, 2), (2, 50_000)])
def test_blank_slides_of_any_shape_are_drawn(size):
    result = replace(scored_result(), frame=Frame(*size, 1.0, 1.0), sections=(), pen=MultiPolygon(), tumor=None)
    assert draw_overview(result).width >= 720
    assert max(draw_thumbnail(result).size) == 360
