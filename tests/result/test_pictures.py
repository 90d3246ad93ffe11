import colorsys
from dataclasses import replace

import numpy as np
import pytest
from shapely import MultiPolygon, box

from sectio.geometry.frames import Frame
from sectio.result.classes import COLORECTAL
from sectio.result.pictures import INK, draw_overview, draw_thumbnail, scale_bar_mm
from sectio.result.scores import ClassRegion
from sectio.result.table import COLORS
from support.export_scene import scored

# The slide is 8 x 4 mm, and is drawn at 1400 x 700.
SCALE_X, SCALE_Y = 0.35, 0.7


def at(picture, x, y):
    return picture.getpixel((int(x * SCALE_X), int(y * SCALE_Y)))


def test_outlines_and_classes_lie_where_they_are_on_the_slide():
    picture = draw_overview(scored())
    assert at(picture, 3600, 300) == at(picture, 600, 400) == COLORS["Tissue"]
    assert at(picture, 3000, 800) == COLORS["Pen*"]
    assert at(picture, 350, 200) == (225, 115, 115)
    assert at(picture, 700, 400) == (255, 255, 255)


def test_the_first_focus_is_ringed():
    pixels = np.asarray(draw_overview(scored()))
    x, y = round(350 * SCALE_X), round(700 * SCALE_Y)
    assert tuple(pixels[y, x - 31]) == tuple(pixels[y - 31, x]) == COLORS["Tumor"]


def test_over_eosin_only_tumor_is_red():
    result, redness = replace(scored(), thumbnail=np.full((200, 400, 3), (230, 90, 150), np.uint8)), {}
    for name in COLORECTAL[1:]:
        section = replace(result.sections[0], regions=(ClassRegion(name, result.sections[0].geometry),), foci=())
        red, green, blue = draw_thumbnail(replace(result, sections=(section,))).getpixel((30, 140))
        hue, saturation, _ = colorsys.rgb_to_hsv(red, green, blue)
        redness[name] = min(hue, 1 - hue) < 25 / 360 and saturation > 0.1
    assert [name for name, is_red in redness.items() if is_red] == ["Tumor"]


def test_ink_stays_visible_under_its_hatching():
    ink = np.full((200, 400, 3), (10, 90, 20), np.uint8)
    inside = np.asarray(draw_overview(replace(scored(), thumbnail=ink)))[440:540, 850:1250]
    assert 0.7 < (inside == (10, 90, 20)).all(axis=2).mean() < 0.9


def test_a_tumor_focus_smaller_than_a_pixel_shows():
    result = scored()
    focus = ClassRegion("Tumor", MultiPolygon([box(2600, 200, 2602, 201)]))
    result = replace(result, sections=(replace(result.sections[1], regions=(focus,)),))
    assert np.asarray(draw_overview(result))[138:143, 908:913, 1].min() < 100


def test_the_scale_bar_has_its_stated_length():
    row = np.asarray(draw_overview(scored()))[700 + 22, :366]
    assert (row == INK).all(axis=1).sum() == 350  # 2 mm of 8
    assert [scale_bar_mm(longest) for longest in (0.07, 1, 4.9, 25)] == pytest.approx([0.05, 1, 2, 20])


@pytest.mark.parametrize("size", [(1, 1), (50_000, 2), (2, 50_000)])
def test_blank_slides_of_any_shape_are_drawn(size):
    result = replace(scored(), frame=Frame(*size, 1.0, 1.0), sections=(), marks={}, tumor=None)
    assert draw_overview(result).width >= 720
    assert max(draw_thumbnail(result).size) == 360
