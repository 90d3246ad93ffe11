from dataclasses import replace

import cv2
import numpy as np
import pytest
import shapely
import torch
from shapely import MultiPolygon, box

import sectio
from sectio import pipeline
from sectio.demo import demo_image, write_demo_slide
from sectio.errors import ModelError, ResourceError, SlideError
from sectio.geometry.frames import Region
from sectio.geometry.polygons import clean
from sectio.options import FixedSection, Options, Scope
from sectio.pipeline import segment_slide
from sectio.slides.pyramid import ArraySlide
from support.cohorts import half_blurred
from support.export_scene import outlined
from support.painted import model_of, paint
from support.specimens import NEW_MARK, save_model_with_new_mark


@pytest.fixture(scope="module")
def slide():
    return ArraySlide(demo_image(), 8.0)


@pytest.fixture(scope="module")
def result(slide):
    return segment_slide(slide, Options())


def test_the_demo_has_three_sections_in_reading_order_with_the_last_torn(result):
    assert [section.number for section in result.sections] == [1, 2, 3]
    assert [round(section.geometry.centroid.x * 8e-3, -0) for section in result.sections[1:]] == [6, 10]
    assert [section.fragments for section in result.sections] == [1, 1, 2]
    assert result.sections[0].area_mm2 == pytest.approx(np.pi * 1.7 * 1.35, rel=0.05)
    assert result.pen_area_mm2 == pytest.approx(np.pi * 3.7 * 0.38, rel=0.1)


def test_pen_is_cut_out_unless_kept_and_measured_either_way(slide, result):
    cut, kept = result.sections[1], segment_slide(slide, Options(keep_pen=True)).sections[1]
    assert (cut.geometry & result.pen).area < 1
    assert cut.pen_area_mm2 == kept.pen_area_mm2 > 0.4
    assert kept.area_mm2 == pytest.approx(cut.area_mm2 + cut.pen_area_mm2, abs=0.02)


def test_small_sections_are_dropped_and_counted(slide, result):
    smallest = min(section.area_mm2 for section in result.sections)
    filtered = segment_slide(slide, Options(min_section_mm2=smallest + 0.01))
    assert (len(filtered.sections), filtered.dropped_sections) == (2, 1)


@pytest.mark.parametrize(("mode", "fragments"), [("pieces", [1, 1, 1, 1]), ("one", [4])])
def test_every_piece_or_all_tissue_can_be_a_section(slide, result, mode, fragments):
    chosen = segment_slide(slide, Options(sections=mode))
    assert [section.fragments for section in chosen.sections] == fragments
    assert chosen.tissue_area_mm2 == pytest.approx(result.tissue_area_mm2)


def test_nothing_new_lies_outside_the_chosen_region(slide):
    within = MultiPolygon([box(0, 0, 300, 896)])
    result = segment_slide(slide, Options(), Scope(within=within))
    assert len(result.sections) == 1 and result.pen.is_empty
    assert result.sections[0].geometry.bounds[2] == 300


def test_a_trimmed_fixed_section_is_kept_and_its_rim_does_not_come_back(slide, result):
    trimmed = MultiPolygon([result.sections[0].geometry.buffer(-4)])
    again = segment_slide(slide, Options(), Scope(fixed=(FixedSection("mine", trimmed),)))
    assert [section.fixed_id for section in again.sections] == ["mine", None, None]
    assert again.sections[0].geometry == trimmed


def test_what_a_fixed_section_leaves_of_real_tissue_becomes_a_section_without_overlap(slide, result):
    half = clean(result.sections[0].geometry & box(0, 0, 300, 896))
    again = segment_slide(slide, Options(), Scope(fixed=(FixedSection("mine", half),)))
    assert len(again.sections) == 4
    assert again.tissue_area_mm2 == pytest.approx(result.tissue_area_mm2, abs=0.01)
    united = shapely.union_all([section.geometry for section in again.sections])
    assert again.frame.area_mm2(united) == pytest.approx(again.tissue_area_mm2, abs=1e-4)


@pytest.mark.parametrize("shape", [(1, 1), (3, 900), (500, 700)])
def test_a_blank_slide_of_any_shape_has_no_tissue(shape):
    result = segment_slide(ArraySlide(np.full((*shape, 3), 240, np.uint8), 8.0), Options())
    assert result.sections == () and result.pen.is_empty


def test_a_dark_background_is_declined_as_fluorescence():
    with pytest.raises(SlideError, match="brightfield"):
        segment_slide(ArraySlide(255 - demo_image(32), 32.0), Options())


def test_unknown_models_and_devices_are_named(slide):
    with pytest.raises(ModelError, match=r"'lung'.*colorectal"):
        segment_slide(slide, Options(tumor_model="lung"))
    with pytest.raises(ResourceError, match=r"'tpu'.*cpu"):
        segment_slide(slide, Options(device="tpu"))


def test_a_full_gpu_falls_back_to_the_cpu_and_says_so(slide, result, monkeypatch):
    load = pipeline.load_tissue_model

    def load_on_the_cpu_only(name, device):
        if device.type == "cuda":
            raise torch.OutOfMemoryError
        return load(name, device)

    monkeypatch.setattr(pipeline, "choose_device", lambda name: torch.device("cuda"))
    monkeypatch.setattr(pipeline, "load_tissue_model", load_on_the_cpu_only)
    fallback = segment_slide(slide, Options())
    assert len(fallback.sections) == len(result.sections)
    assert "CPU" in fallback.notices[0]


@pytest.mark.parametrize(
    "allocate",
    [lambda: np.ones(1 << 50), lambda: torch.ones(1 << 50), lambda: cv2.resize(np.ones((2, 2)), (1 << 24, 1 << 24))],
    ids=["numpy", "torch", "opencv"],
)
def test_a_failed_allocation_is_a_plain_error(slide, monkeypatch, allocate):
    monkeypatch.setattr(pipeline, "find_sections", lambda *arguments: allocate())
    with pytest.raises(ResourceError, match="not enough memory"):
        segment_slide(slide, Options())


def test_the_python_api_gives_geometry_in_the_files_own_pixels(tmp_path, result):
    write_demo_slide(tmp_path / "demo.tif")
    from_file = sectio.segment(tmp_path / "demo.tif")
    for fine, coarse in zip(from_file.sections, result.sections, strict=True):
        enlarged = shapely.transform(coarse.geometry, lambda points: points * 2)
        assert (fine.geometry & enlarged).area / (fine.geometry | enlarged).area > 0.97


def test_what_the_user_excluded_changes_no_outline_and_is_not_usable(slide, result):
    excluded = MultiPolygon([box(250, 300, 350, 400)])
    first = segment_slide(slide, Options(), Scope(excluded=excluded)).sections[0]
    assert first.geometry == result.sections[0].geometry
    assert first.usable_area_mm2 == pytest.approx(result.sections[0].usable_area_mm2 - 0.64)


def test_a_further_class_of_the_card_is_a_mark_that_stays_inside_its_section(slide, result, tmp_path):
    marked = segment_slide(slide, Options(model=str(save_model_with_new_mark(tmp_path))))
    assert marked.pen.is_empty and marked.mark_areas_mm2[NEW_MARK] == pytest.approx(result.pen_area_mm2, rel=0.01)
    section, cut = marked.sections[1], result.sections[1]
    assert section.mark_areas_mm2[NEW_MARK] == pytest.approx(cut.pen_area_mm2, abs=0.03)
    assert section.area_mm2 == pytest.approx(cut.area_mm2 + cut.pen_area_mm2, abs=0.05)
    assert section.usable_area_mm2 == pytest.approx(cut.area_mm2, abs=0.05)


def test_the_overviews_probabilities_lie_under_its_outlines(result):
    for name, drawn in (("Tissue", result.mask("Tissue", 32)), ("Pen", result.mask("Pen", 32))):
        likely = result.probability(name) > 0.5
        assert 2 * (likely & drawn).sum() / (likely.sum() + drawn.sum()) > 0.93


def test_a_section_cut_twice_is_one_piece_that_counts_once():
    left, right = demo_image()[140:540, 60:540], demo_image()[140:540, 560:1040]
    result = segment_slide(ArraySlide(np.hstack([left, right, left[::-1]]), 8), Options())
    assert [section.piece for section in result.sections] == [1, 2, 1]
    assert result.tissue_area_mm2 - result.best_tissue_area_mm2 == pytest.approx(result.sections[0].area_mm2, rel=0.03)


def test_blur_is_found_on_request_where_the_pixels_are_fine_enough():
    image = demo_image(3.0)[370:1440, 160:1440]
    image[:, :640] = cv2.GaussianBlur(image[:, :640], (0, 0), 3)
    assert "Blur*" not in segment_slide(ArraySlide(image, 2), Options()).marks
    result = segment_slide(ArraySlide(image, 2), Options(blur=True))
    blurred, tissue = result.mask("Blur", 2)[:, :640], result.mask("Tissue", 2)[:, :640]
    assert blurred.sum() > 0.8 * tissue.sum() > 0 and "blurred" in result.flags
    coarse = segment_slide(ArraySlide(image[::4, ::4].copy(), 8), Options(blur=True))
    assert "Blur*" not in coarse.marks and "Focus was not checked" in coarse.notices[0]


def test_tumor_is_scored_on_the_brightened_pixels_of_a_dim_scan(monkeypatch):
    image, analyse, seen = demo_image()[140:540, 60:540], pipeline.analyse, []

    def look(slide, *arguments):
        seen.extend(slide.read([Region(0, 0, 480, 400, 8)]))
        return analyse(slide, *arguments)

    monkeypatch.setattr(pipeline, "analyse", look)
    segment_slide(ArraySlide((image * 0.55).round().astype(np.uint8), 8), Options(tumor_model="colorectal"))
    assert abs(seen[0] - image.astype(int)).max() <= 2


def test_foci_and_blur_reach_the_result(monkeypatch):
    analyse, blur = pipeline.analyse, MultiPolygon([box(1000, 50, 1100, 550)])
    monkeypatch.setattr(pipeline, "load_tumor_model", lambda name, device: model_of())

    def analyse_paint(slide, outlines, pen, *arguments):
        """Flat paint looks like pen."""
        return replace(analyse(slide, outlines, MultiPolygon(), *arguments), blur=blur)

    monkeypatch.setattr(pipeline, "analyse", analyse_paint)
    slide = ArraySlide(paint(1200, 600, ("Stroma", 50, 50, 1100, 550), ("Tumor", 200, 200, 500, 400)), 2.0)
    scope = Scope(fixed=(FixedSection("mine", MultiPolygon([box(40, 40, 1110, 560)])),))
    result = segment_slide(slide, Options(tumor_model="painted", keep_pen=True), scope)
    assert result.marks["Blur*"].equals(blur) and result.sections[0].mark_areas_mm2["Blur*"] == pytest.approx(0.2)
    assert result.probability("Tumor", 2)[300, 350] > 0.9 and "Tissue" in result.probabilities
    assert [focus.area_mm2 for focus in result.foci] == pytest.approx([0.24], rel=0.05)


@pytest.mark.parametrize("fixed_id", [None, "mine"])
def test_blur_that_is_found_later_changes_the_best_cut_unless_that_is_the_users(fixed_id):
    cuts = {1: box(624, 0, 1024, 512), 2: box(0, 0, 400, 300), 3: box(0, 312, 400, 512)}
    facts = {
        1: {"piece": 1, "fixed_id": fixed_id},
        2: {"piece": 1, "best": False, "to_best": (-1, 0, 0, 1, 1024, 0)},
        3: {"piece": 1, "best": False, "to_best": (1, 0, 0, 1, 624, -312)},
    }
    slide = ArraySlide(half_blurred(), 2)
    before = outlined({number: MultiPolygon([cut]) for number, cut in cuts.items()}, slide.frame, facts)
    after = pipeline.add_blur(before, slide)
    assert after.sections[0].usable_area_mm2 < 0.1 and after.options.blur
    realigned = [(False, (-1, 0, 0, 1, 1024, 0)), (True, None), (False, (-1, 0, 0, 1, 400, -312))]
    kept = [(cut.best, cut.to_best) for cut in before.sections]
    assert [(cut.best, cut.to_best) for cut in after.sections] == (kept if fixed_id else realigned)
