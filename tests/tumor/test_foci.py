import numpy as np
import pytest
from shapely import MultiPolygon, Point, box

from sectio.slides.pyramid import ArraySlide
from sectio.tumor.analysis import analyse
from support.painted import model_of, paint

WHOLE = box(0, 0, 1200, 800)


def analysed(*boxes, ground="Mucosa", sections=(WHOLE,), change=None, **thresholds):
    """At 2 µm/px, 500 x 500 px are 1 mm²."""
    rgb = paint(1200, 800, (ground, 0, 0, 1200, 800), *boxes)
    if change:
        change(rgb)
    model = model_of(thresholds={"tumor_cut_off": 0.4, **thresholds})
    return analyse(ArraySlide(rgb, 2.0), [MultiPolygon([each]) for each in sections], MultiPolygon(), model)


def glands(left, top, count, pitch=60):
    corners = [(left + pitch * column, top + pitch * row) for row in range(count) for column in range(count)]
    return [("Tumor", x, y, x + 40, y + 40) for x, y in corners]


def test_close_glands_are_one_focus_and_the_stroma_between_them_stays():
    analysis = analysed(*glands(100, 100, 6), ground="Stroma")
    [[focus]] = analysis.foci
    assert len(focus.geometry.geoms) == 36
    assert focus.area_mm2 == pytest.approx(36 * 0.08**2, rel=0.01)
    assert focus.tumor_score == pytest.approx(4 / 9, abs=0.04)
    assert analysis.slide.class_areas_mm2["Stroma"] == pytest.approx(3.84 - focus.area_mm2, rel=0.001)
    assert focus.geometry.distance(Point(focus.x, focus.y)) < 0.01


def test_foci_are_numbered_over_the_slide_by_score_and_not_by_size():
    sections = (box(0, 0, 600, 800), box(600, 0, 1200, 800))
    analysis = analysed(("Tumor", 40, 0, 120, 800), ("Tumor", 800, 200, 1000, 400), sections=sections)
    [band], [square] = analysis.foci
    assert (square.number, band.number) == (1, 2)
    assert band.area_mm2 > square.area_mm2
    assert [scores.tumor_score for scores in analysis.sections] == [band.tumor_score, square.tumor_score]
    assert (analysis.slide.tumor_score, analysis.slide.largest_focus_mm2) == (square.tumor_score, band.area_mm2)
    assert (square.x, square.y) == pytest.approx((900, 300), abs=16)


def test_the_score_does_not_rise_when_benign_epithelium_is_absent():
    among_mucosa, alone = (analysed(("Tumor", 100, 100, 180, 180), ground=name).slide for name in ("Mucosa", "Stroma"))
    assert alone.tumor_fraction == 1
    assert alone.tumor_score == among_mucosa.tumor_score == pytest.approx(0.16**2 / 0.246, abs=0.01)


def test_specks_are_neither_drawn_nor_measured_nor_scored():
    analysis = analysed(("Tumor", 100, 100, 140, 140), ("Tumor", 600, 100, 608, 108))
    assert (analysis.slide.tumor_score, analysis.slide.class_areas_mm2["Tumor"], analysis.foci) == (0, 0, ((),))
    assert [(region.name, region.geometry.area) for region in analysis.regions[0]] == [
        ("Mucosa", pytest.approx(WHOLE.area, rel=0.001))
    ]


def test_a_small_focus_does_not_borrow_its_neighbours_score():
    [[large, small]] = analysed(("Tumor", 100, 100, 500, 500), ("Tumor", 640, 260, 720, 340)).foci
    assert (large.tumor_score, small.tumor_score) == pytest.approx((1, 0.104), abs=0.01)
    assert (small.x, small.y) == pytest.approx((680, 300), abs=16)


def test_a_doubtful_focus_scores_less_than_a_sure_one():
    def weaken(rgb):
        rgb[100:500, 100:500] = (139, 20, 130)  # Just nearer to Tumor than to Adenoma.

    [[sure, doubtful]] = analysed(("Tumor", 700, 100, 1100, 500), change=weaken).foci
    assert doubtful.tumor_score == pytest.approx(1 / (1 + np.exp(-100 / 255)), abs=0.01)
    assert sure.area_mm2 == doubtful.area_mm2


def test_an_edit_elsewhere_moves_no_focus():
    edited = WHOLE - Point(1190, 700).buffer(40) - Point(0, 0).buffer(30)
    [[before]], [[after]] = (analysed(*glands(100, 100, 6), sections=[each]).foci for each in (WHOLE, edited))
    assert before == after


@pytest.mark.parametrize(("side", "convincing"), [(80, False), (300, True)])
def test_the_stroma_ratio_needs_a_convincing_focus(side, convincing):
    scores = analysed(("Tumor", 100, 100, 100 + side, 100 + side), ground="Stroma").slide
    assert (scores.tumor_stroma_ratio is not None) == scores.suspicious == convincing


@pytest.mark.parametrize(
    ("thresholds", "scores"),
    [
        ({}, [0.104, 0.104]),
        ({"focus_gap_um": 400}, [0.16]),
        ({"focus_window_um": 100}, [1, 1]),
        ({"min_focus_score": 0.2}, []),
    ],
)
def test_the_card_says_what_a_focus_is(thresholds, scores):
    [foci] = analysed(("Tumor", 96, 96, 176, 176), ("Tumor", 320, 96, 400, 176), **thresholds).foci
    assert [focus.tumor_score for focus in foci] == pytest.approx(scores, abs=0.03)
