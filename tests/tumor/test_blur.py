import cv2
import numpy as np
import pytest
from shapely import MultiPolygon, box

from sectio.slides.pyramid import ArraySlide
from sectio.tumor.analysis import analyse
from sectio.tumor.blur import find_blur
from support.painted import ColorNetwork, model_of, paint

HALVES = [MultiPolygon([box(0, 0, 600, 600)]), MultiPolygon([box(600, 0, 1200, 600)])]


def cellular(name="Mucosa"):
    """Strewn with nuclei of 8 µm, and darker nests."""
    rgb = paint(2400, 1200, (name, 0, 0, 2400, 1200))
    nuclei = np.full(rgb.shape[:2], 255, np.uint8)
    random = np.random.default_rng(0)
    for count, radius, level in ((500, 30, 235), (12000, 4, 205)):
        for centre in random.integers((2400, 1200), size=(count, 2)).tolist():
            cv2.circle(nuclei, centre, radius, level, -1)
    return cv2.resize((rgb * (nuclei[..., None] / 255)).astype(np.uint8), (1200, 600), interpolation=cv2.INTER_AREA)


def blurred(rgb, um, columns=np.s_[:]):
    rgb = rgb.copy()
    rgb[:, columns] = cv2.GaussianBlur(rgb, (0, 0), um / 2)[:, columns]
    return rgb


def analysed(rgb, sections=HALVES, **thresholds):
    model = model_of(thresholds={"tumor_cut_off": 0.4, **thresholds})
    return analyse(ArraySlide(rgb, 2.0), sections, MultiPolygon(), model)


@pytest.mark.parametrize("contrast", [1, 0.4])
def test_sharp_tissue_has_no_blur_however_pale(contrast):
    analysis = analysed((255 - contrast * (255 - cellular())).astype(np.uint8))
    assert analysis.blur.is_empty
    assert analysis.slide.not_scored is None


@pytest.mark.parametrize("um", [4, 8, 16])
def test_a_blurred_slide_never_passes_for_benign(um):
    analysis = analysed(blurred(cellular(), um))
    assert analysis.blur.area > 0.9 * 1200 * 600
    for scores in (analysis.slide, *analysis.sections):
        assert scores.tumor_score is None
        assert "out of focus" in scores.not_scored
    assert analysis.regions == ((), ())


def test_a_blurred_part_is_marked_and_left_out():
    analysis = analysed(blurred(cellular(), 6, np.s_[:420]), [MultiPolygon([box(0, 0, 1200, 600)])])
    assert analysis.blur.bounds == pytest.approx((0, 0, 400, 600), abs=70)
    assert analysis.slide.tumor_score == 0
    assert analysis.slide.class_areas_mm2["Mucosa"] == pytest.approx((1200 * 600 - analysis.blur.area) * 4e-6, rel=0.01)


@pytest.mark.parametrize("contrast", [1, 0.4])
def test_a_narrow_blurred_band_is_marked_out_to_its_edges(contrast):
    rgb = blurred((255 - contrast * (255 - cellular())).astype(np.uint8), 4, np.s_[400:800])
    blur, band = find_blur(ArraySlide(rgb, 2.0), HALVES, MultiPolygon()), box(400, 0, 800, 600)
    assert (blur & band).area > 0.93 * band.area
    assert (blur - band).area < 0.1 * band.area


@pytest.mark.parametrize(("sharp_part", "scored"), [("Tumor", True), ("Mucosa", False)])
def test_a_small_sharp_section_speaks_for_a_blurred_slide_only_with_carcinoma(sharp_part, scored):
    sections = [MultiPolygon([box(0, 0, 700, 600)]), MultiPolygon([box(850, 0, 1200, 600)])]
    analysis = analysed(blurred(cellular(sharp_part), 6, np.s_[:780]), sections)
    assert [scores.tumor_score is not None for scores in analysis.sections] == [False, True]
    assert (analysis.slide.tumor_score is not None) == scored


def test_the_card_says_how_much_blur_a_model_bears():
    rgb = blurred(cellular(), 3.5)
    assert not analysed(rgb).blur.is_empty
    assert analysed(rgb, max_blur_um=5).blur.is_empty


def test_blur_is_judged_in_micrometres_for_a_model_with_finer_pixels():
    model = model_of(ColorNetwork(), um_per_px=1.0)
    for rgb, is_sharp in ((cellular(), True), (blurred(cellular(), 5), False)):
        slide = ArraySlide(cv2.resize(rgb, None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC), 1.0)
        assert analyse(slide, HALVES[:1], MultiPolygon(), model).blur.is_empty == is_sharp


def test_blur_is_the_same_with_and_without_tumor_scoring():
    rgb, pen = blurred(cellular(), 6, np.s_[:420]), MultiPolygon([box(100, 0, 200, 600)])
    alone = find_blur(ArraySlide(rgb, 2.0), HALVES, pen)
    assert alone.area > 0.5 * 420 * 600
    assert alone.equals(analyse(ArraySlide(rgb, 2.0), HALVES, pen, model_of()).blur)


def test_a_stain_that_the_tumor_model_refuses_is_still_checked_for_blur():
    analysis = analysed(blurred(cellular("Stroma")[..., [0, 2, 1]], 6, np.s_[:420]), min_he_fraction=0.55)
    assert "H&E" in analysis.slide.not_scored
    assert analysis.blur.bounds == pytest.approx((0, 0, 400, 600), abs=70)


def test_a_coarse_image_is_called_neither_sharp_nor_blurred():
    slide = ArraySlide(cellular(), 4.0)
    assert find_blur(slide, HALVES, MultiPolygon()) is None
    assert analyse(slide, HALVES, MultiPolygon(), model_of()).blur is None


@pytest.mark.parametrize("sections", [[], [MultiPolygon()], HALVES])
def test_a_slide_without_unmarked_tissue_has_no_blur(sections):
    assert find_blur(ArraySlide(cellular(), 2.0), sections, MultiPolygon([box(0, 0, 1200, 600)])).is_empty


def test_probabilities_lie_where_their_classes_do_and_are_zero_where_nothing_was_scored():
    rgb = cellular()
    rgb[160:320, 800:1040] = cellular("Tumor")[160:320, 800:1040]
    maps = analysed(blurred(rgb, 6, np.s_[:420]), [MultiPolygon([box(100, 50, 1200, 500)])]).probabilities
    assert maps["Tumor"].shape == (38, 75)
    assert cv2.boundingRect((maps["Tumor"] > 127).view(np.uint8)) == (50, 10, 15, 10)
    total = sum(values.astype(int) for values in maps.values())
    assert total[4:31, 30:] == pytest.approx(255, abs=3)
    assert not total[:, :20].any()
    assert not total[32:].any()
