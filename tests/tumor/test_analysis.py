from dataclasses import replace
from functools import partial

import cv2
import numpy as np
import pytest
import shapely
from shapely import MultiPolygon, Point, box
from shapely.affinity import scale

from sectio.geometry.polygons import clean
from sectio.slides.pyramid import ArraySlide
from sectio.tumor.analysis import analyse
from support.painted import COLORS, ColorNetwork, RecordingSlide, model_of, paint

near = partial(pytest.approx, rel=0.003)
NO_PEN = MultiPolygon()
# At 2 µm/px, 500 x 500 px are 1 mm².
MIXED = paint(
    1600,
    600,
    ("Mucosa", 0, 0, 500, 500),
    ("Tumor", 500, 0, 600, 500),
    ("Stroma", 600, 0, 900, 500),
    ("Adenoma", 900, 0, 1000, 500),
    ("Mucosa", 1100, 0, 1600, 500),
)


def boxes(*bounds):
    return [MultiPolygon([box(*each)]) for each in bounds]


BOTH = boxes((0, 0, 1000, 500), (1100, 0, 1600, 500))


def drawn(regions):
    return {region.name: region.geometry for region in regions}


@pytest.mark.parametrize(
    ("network", "um_per_px", "tta"),
    [(ColorNetwork(), 2.0, False), (ColorNetwork(), 2.0, True), (ColorNetwork(trim=92, stride=1), 1.0, False)],
)
def test_each_section_and_the_slide_are_scored(network, um_per_px, tta):
    zoom = round(2 / um_per_px)
    slide = ArraySlide(MIXED.repeat(zoom, 0).repeat(zoom, 1), um_per_px)
    sections = [scale(section, zoom, zoom, origin=(0, 0)) for section in BOTH]
    analysis = analyse(slide, sections, NO_PEN, model_of(network, um_per_px, thresholds={"tumor_cut_off": 0.4}), tta)
    first, second = analysis.sections
    assert first.class_areas_mm2 == near({"Tumor": 0.2, "Adenoma": 0.2, "Mucosa": 1.0, "Stroma": 0.6})
    assert (first.tumor_fraction, first.tumor_stroma_ratio) == near((0.2 / 1.4, 0.25))
    # A band of 0.2 mm fills that much of a window of 0.56 mm.
    assert first.tumor_score == analysis.slide.tumor_score == pytest.approx(0.445, abs=0.02)
    assert (second.tumor_score, second.tumor_stroma_ratio, analysis.foci[1]) == (0, None, ())
    assert analysis.slide.tumor_fraction == near(0.2 / 2.4)
    assert analysis.slide.largest_focus_mm2 == near(0.2)
    assert analysis.foci[0][0].geometry.bounds == near((500 * zoom, 0, 600 * zoom, 500 * zoom), abs=0.1)


def test_nothing_is_scored_or_drawn_under_pen():
    [pen] = boxes((500, 0, 600, 500))
    analysis = analyse(ArraySlide(MIXED, 2.0), BOTH, pen, model_of())
    assert analysis.slide.tumor_score == 0
    assert not any(region.geometry.intersects(pen) for region in analysis.regions[0])


def test_a_corrected_outline_is_scored_as_it_is():
    corrected = MultiPolygon([Point(550, 250).buffer(200.3)])
    analysis = analyse(ArraySlide(MIXED, 2.0), [corrected], NO_PEN, model_of())
    assert sum(analysis.slide.class_areas_mm2.values()) == near(corrected.area * 4e-6, rel=0.01)
    shapes = drawn(analysis.regions[0]).values()
    assert all(shape.is_valid and corrected.covers(shape) for shape in shapes)
    assert sum(shape.area for shape in shapes) == near(corrected.area, rel=0.002)


@pytest.mark.parametrize("seed", range(8))
def test_any_regions_lie_inside_their_section_and_apart_and_are_what_is_measured(seed):
    random = np.random.default_rng(seed)
    patches = np.uint8(list(COLORS.values()))[random.integers(0, 5, random.integers(3, 30, 2))]
    slide = ArraySlide(cv2.resize(patches, (701, 603), interpolation=cv2.INTER_NEAREST), random.uniform(1.5, 2.5))
    discs = shapely.buffer(shapely.points(random.uniform(0, 650, (9, 2))), random.uniform(2, 200, 9))
    sections = [clean(part) for part in (shapely.union_all(discs[:6]) - discs[6] - discs[7], discs[7] - discs[8])]
    analysis = analyse(slide, sections, NO_PEN, model_of())
    assert any(analysis.regions)
    for section, regions, scores, foci in zip(
        sections, analysis.regions, analysis.sections, analysis.foci, strict=True
    ):
        areas = {name: slide.frame.area_mm2(shape) for name, shape in drawn(regions).items()}
        assert {name: area for name, area in scores.class_areas_mm2.items() if area} == pytest.approx(areas)
        assert sum(slide.frame.area_mm2(focus.geometry) for focus in foci) == near(areas.get("Tumor", 0))
        shapes = list(drawn(regions).values())
        assert all(shape.is_valid and section.covers(shape) for shape in shapes)
        assert shapely.union_all(shapes).area == near(sum(shape.area for shape in shapes), rel=1e-4)


def test_a_section_outside_the_slide_has_no_classes():
    analysis = analyse(ArraySlide(MIXED, 2.0), boxes((-90, 700, -10, 900), (0, 0, 100, 100)), NO_PEN, model_of())
    assert [sum(scores.class_areas_mm2.values()) for scores in analysis.sections] == near([0, 0.04])
    assert analysis.regions[0] == ()


def test_the_slide_counts_an_overlap_once_and_for_the_first_section():
    analysis = analyse(ArraySlide(MIXED, 2.0), boxes((0, 0, 600, 500), (500, 0, 900, 500)), NO_PEN, model_of())
    assert [scores.class_areas_mm2["Tumor"] for scores in analysis.sections] == near([0.2, 0])
    assert analysis.slide.class_areas_mm2["Tumor"] == near(0.2)


def test_a_section_too_small_for_any_patch_still_shows_its_class():
    analysis = analyse(ArraySlide(MIXED, 2.0), boxes((100, 100, 160, 160)), NO_PEN, model_of())
    assert set(drawn(analysis.regions[0])) == {"Mucosa"}


def test_no_epithelium_is_no_evidence_and_has_no_fraction():
    scores = analyse(ArraySlide(MIXED, 2.0), boxes((600, 0, 900, 500)), NO_PEN, model_of()).slide
    assert (scores.tumor_score, scores.tumor_fraction, scores.tumor_stroma_ratio) == (0, None, None)
    assert scores.class_areas_mm2["Stroma"] == near(0.6)


def test_tumor_among_other_classes_has_a_score_but_no_fraction():
    model = model_of(classes=("Background", "Tumor", "A", "B", "Stroma"))
    scores = analyse(ArraySlide(MIXED, 2.0), BOTH, NO_PEN, model).slide
    assert (scores.tumor_score, scores.tumor_fraction) == (pytest.approx(0.445, abs=0.02), None)


def test_other_classes_get_areas_and_regions_but_no_score():
    classes = ("Background", "Cortex", "Medulla", "Pelvis", "Capsule")
    analysis = analyse(ArraySlide(MIXED, 2.0), BOTH, NO_PEN, model_of(classes=classes))
    assert analysis.slide.tumor_score is None
    assert "no class named" in analysis.slide.not_scored
    assert set(analysis.slide.class_areas_mm2) == set(drawn(analysis.regions[0])) == set(classes[1:])


def test_a_coarse_scan_is_not_scored():
    analysis = analyse(ArraySlide(MIXED, 4.0), BOTH, NO_PEN, model_of())
    for scores in (analysis.slide, *analysis.sections):
        assert "too coarsely: 4 µm/px" in scores.not_scored
        assert replace(scores, not_scored=None) == type(scores)()
    assert analysis.regions == ((), ())


@pytest.mark.parametrize(
    ("color", "scored"),
    [(COLORS["Mucosa"], True), ((120, 80, 40), False), ((150, 170, 220), False), ((120, 120, 120), False)],
    ids=["purple", "brown", "blue", "grey"],
)
def test_only_h_and_e_is_scored(color, scored):
    slide = ArraySlide(np.full((500, 1600, 3), color, np.uint8), 2.0)
    scores = analyse(slide, BOTH, NO_PEN, model_of(thresholds={"min_he_fraction": 0.55})).slide
    assert (scores.not_scored != "The stain does not look like H&E.") == scored == bool(scores.class_areas_mm2)


@pytest.mark.parametrize("sections", [[], [MultiPolygon()]])
def test_no_tissue_is_not_scored_or_read(sections):
    slide = RecordingSlide(ArraySlide(MIXED, 2.0))
    assert "no usable tissue" in analyse(slide, sections, NO_PEN, model_of()).slide.not_scored
    assert slide.regions == []


def test_a_section_wholly_under_pen_leaves_the_others_scored():
    analysis = analyse(ArraySlide(MIXED, 2.0), BOTH, BOTH[1], model_of())
    assert [scores.tumor_fraction for scores in analysis.sections] == [near(0.2 / 1.4), None]
    assert "no usable tissue" in analysis.sections[1].not_scored
    assert analysis.regions[1] == ()
