from itertools import pairwise

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from shapely import MultiPolygon, Point, box

from sectio.geometry.frames import Frame
from sectio.slides.pyramid import ArraySlide, Level, PyramidSlide
from sectio.tumor.analysis import analyse, classify_tissue
from sectio.tumor.classifier import load_tumor_model
from sectio.tumor.tiling import plan_sheets
from support.painted import COLORS, RecordingSlide, model_of, paint


def test_tile_size_changes_hardly_a_cell(monkeypatch):
    noise = np.random.default_rng(0).integers(40, 255, (88, 100, 3), np.uint8)
    slide = ArraySlide(noise.repeat(8, 0).repeat(8, 1)[:701, :797], 2.0)
    outlines = [MultiPolygon([Point(430, 370).buffer(400) & box(0, 0, 797, 701)])]
    model = load_tumor_model("colorectal", torch.device("cpu"))
    monkeypatch.setattr("sectio.tumor.tiling.STRIP_CONTEXTS", 14)
    whole = classify_tissue(slide, outlines, model)[0].labels
    monkeypatch.setattr("sectio.tumor.tiling.STRIP_CONTEXTS", 3)
    tiled = classify_tissue(slide, outlines, model)[0].labels
    assert len(np.unique(whole)) > 2
    assert np.mean(whole[whole > 0] != tiled[whole > 0]) < 0.001


def test_only_tiles_with_tissue_are_read_and_none_grows_with_the_slide():
    slide = RecordingSlide(ArraySlide(paint(6000, 6000), 2.0))
    outline = MultiPolygon([box(0, 0, 3000, 100), box(5900, 5900, 6000, 6000)])
    class_map = classify_tissue(slide, [outline], model_of())[0]
    assert np.count_nonzero(class_map.labels) * 16 == outline.area
    assert sum(region.width * region.height for region in slide.regions) < 2 * outline.area
    assert max(region.width * region.height for region in slide.regions) <= 1024**2


def test_the_slides_border_is_mirrored(monkeypatch):
    monkeypatch.setattr("sectio.tumor.tiling.STRIP_CONTEXTS", 8)
    rgb, tiles = np.random.default_rng(0).integers(0, 255, (128, 128, 3), np.uint8), []
    model = model_of()
    classify = model.classify
    model.classify = lambda tile, tta: tiles.append(tile) or classify(tile, tta)
    classify_tissue(ArraySlide(rgb, 2.0), [MultiPolygon([box(0, 0, 128, 128)])], model)
    [sheet] = tiles
    np.testing.assert_array_equal(sheet[:160, :160], np.pad(rgb, [(16, 16), (16, 16), (0, 0)], "symmetric"))


def test_a_frame_far_from_the_files_origin_is_scored_in_its_own_corner():
    frame = Frame(31246, 39324, 0.25, 0.25, 32752, 109084)

    def read(x, y, width, height):
        rows, columns = np.ogrid[y : y + height, x : x + width]
        tumor = (columns * 8 >= frame.origin_x + 29600) & (rows * 8 >= frame.origin_y + 37600)
        return np.where(tumor[..., None], COLORS["Tumor"], COLORS["Mucosa"]).astype(np.uint8)

    slide = PyramidSlide(frame, [Level(91287 // 8, 206613 // 8, (8, 8), read)])
    corner = MultiPolygon([box(27000, 35000, frame.width, frame.height)])
    analysis = analyse(slide, [corner], MultiPolygon(), model_of())
    focus = pytest.approx((29600, 37600, frame.width, frame.height), abs=16)  # Half a cell.
    assert analysis.foci[0][0].geometry.bounds == focus
    assert [region.geometry.bounds for region in analysis.regions[0] if region.name == "Tumor"] == [focus]


def test_raising_from_progress_stops_the_reading():
    def cancel(stage, fraction):
        if fraction > 0:
            raise InterruptedError

    slide = RecordingSlide(ArraySlide(paint(6000, 6000), 2.0))
    with pytest.raises(InterruptedError):
        analyse(slide, [MultiPolygon([box(0, 0, 6000, 6000)])], MultiPolygon(), model_of(), progress=cancel)
    assert 0 < sum(region.width * region.height for region in slide.regions) < 6000**2 / 2


@settings(derandomize=True, deadline=None)
@given(
    arrays(bool, st.tuples(st.integers(0, 40), st.integers(0, 40))),
    st.integers(1, 9),
    st.integers(1, 20),
    st.integers(1, 6),
)
def test_strips_hold_all_tissue_and_keep_apart_on_their_sheet(tissue, width, height, gap):
    covered = np.zeros_like(tissue)
    for sheet in plan_sheets(tissue, width, height, gap):
        assert all(row + strip.height <= height and strip.width <= width for row, strip in sheet)
        assert all(row + strip.height + gap <= following for (row, strip), (following, _) in pairwise(sheet))
        for _, (top, left, rows, columns) in sheet:
            covered[top : top + rows, left : left + columns] = True
    assert covered[tissue].all()


def test_a_slanting_band_of_tissue_is_followed_closely():
    rows, columns = np.mgrid[:200, :400]
    tissue = abs(rows - columns / 3 - 20) < 15
    strips = [strip for sheet in plan_sheets(tissue, 24, 100, 6) for _, strip in sheet]
    assert sum(strip.height * strip.width for strip in strips) < 1.3 * tissue.sum()
