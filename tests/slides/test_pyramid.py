"""Resampling, and the transforms between a region's pixels and the frame's."""

import itertools
import threading

import numpy as np
import pytest
import shapely

from sectio.geometry.frames import Frame, Region
from sectio.slides.pyramid import ArraySlide, Level, PyramidSlide, array_level
from sectio.slides.slide import read_whole
from support.slide_files import stained

NOISE = np.random.default_rng(0).integers(0, 256, (150, 210, 3), np.uint8)


def test_shrinking_averages_over_each_pixels_area():
    (pixels,) = ArraySlide(NOISE, 2).read([Region(0, 0, 84, 60, 5)])
    expected = NOISE.repeat(2, 0).repeat(2, 1).reshape(60, 5, 84, 5, 3).mean(axis=(1, 3))
    assert np.abs(pixels - expected).max() <= 0.51


@pytest.mark.parametrize("twentieths", [(21, 21), (39, 41), (20, 39), (40, 40)])
def test_a_level_near_the_wanted_scale_or_twice_as_fine_is_averaged_unshifted(twentieths):
    rgb = stained(210, 150)
    level = array_level(rgb)
    (pixels,) = PyramidSlide(Frame(210, 150, 20 / twentieths[0], 20 / twentieths[1]), [level]).read(
        [Region(3, 2, 90, 60, 1)]
    )
    fine = rgb.repeat(20, 0).repeat(20, 1)[
        2 * twentieths[1] : 62 * twentieths[1], 3 * twentieths[0] : 93 * twentieths[0]
    ]
    error = pixels - fine.reshape(60, twentieths[1], 90, twentieths[0], 3).mean(axis=(1, 3))
    assert np.abs(error).max() <= 1.1 and abs(error.mean()) < 0.1


def test_enlarging_is_smooth_and_unshifted():
    ramp = np.broadcast_to((np.arange(8) * 26).astype(np.uint8)[None, :, None], (4, 8, 3))
    (pixels,) = ArraySlide(ramp, 26).read([Region(0, 0, 26, 13, 8)])
    centres_um = (np.arange(26) + 0.5) * 8
    assert np.abs(pixels[5, :, 0] - (centres_um - 13).clip(0, 182)).max() <= 0.51


@pytest.mark.parametrize("um_per_px", [0.499, 2, 4.04, 7.98, 8, 8.1, 26])
def test_blocks_join_without_seams(um_per_px):
    slide = ArraySlide(NOISE, um_per_px)
    whole = Region.covering(slide.frame, 8)
    (expected,) = slide.read([whole])
    blocks = list(whole.blocks(max(whole.width // 5, 3)))
    for block, pixels in zip(blocks, slide.read(blocks), strict=True):
        assert np.abs(pixels.astype(int) - expected[block.y :, block.x :][: block.height, : block.width]).max() <= 1


def test_outside_the_frame_is_white_and_the_last_pixel_is_not_paled():
    overhanging, outside = ArraySlide(np.full((10, 10, 3), 50, np.uint8), 2).read(
        [Region(-2, -1, 7, 6, 8), Region(40, -9, 3, 2, 8)]
    )
    expected = np.full((6, 7, 3), 255)
    expected[1:4, 2:5] = 50
    assert np.array_equal(overhanging, expected)
    assert outside.shape == (2, 3, 3) and (outside == 255).all()


def test_a_frame_far_from_the_origin_reads_its_own_part_of_each_level():
    frame = Frame(31246, 39324, 0.25, 0.25, 32752, 109084)
    marker = shapely.box(63008, 147008, 63808, 148000)

    def level(factor):
        def read(x, y, width, height):
            rows, columns = np.mgrid[y : y + height, x : x + width] + 0.5
            marked = shapely.contains_xy(marker, columns * factor, rows * factor)
            return np.repeat(np.where(marked, 0, 255).astype(np.uint8)[..., None], 3, axis=2)

        return Level(91287 // factor, 206613 // factor, (factor, factor), read)

    region = Region(900, 1150, 100, 100, 8)
    darkness = 1 - read_whole(PyramidSlide(frame, [level(1), level(16)]), region)[..., 0] / 255
    rows, columns = np.indices(darkness.shape) + 0.5
    centre = shapely.Point(np.average(columns, weights=darkness), np.average(rows, weights=darkness))
    in_frame = shapely.affinity.translate(marker.centroid, -frame.origin_x, -frame.origin_y)
    assert region.to_frame(centre, frame).distance(in_frame) < 0.5


@pytest.mark.parametrize("seed", range(20))
def test_coordinates_survive_the_way_to_the_frame_and_back(seed):
    random = np.random.default_rng(seed)
    frame = Frame(200_000, 90_000, *random.uniform(0.1, 30, 2))
    region = Region(*random.integers(-100, 20_000, 2), 500, 300, random.uniform(0.5, 32))
    points = shapely.MultiPoint(random.uniform(0, 300, (10, 2)))
    in_frame = region.to_frame(points, frame)
    assert shapely.equals_exact(region.from_frame(in_frame, frame), points, 1e-6)
    micrometres = shapely.get_coordinates(in_frame) * (frame.um_per_px_x, frame.um_per_px_y)
    assert micrometres == pytest.approx(
        (shapely.get_coordinates(points) + np.array([region.x, region.y])) * region.um_per_px
    )


def test_reading_runs_only_a_little_ahead_and_leaves_no_thread():
    threads, asked = set(threading.enumerate()), itertools.count()
    reader = ArraySlide(NOISE, 8).read(Region(x, 0, 4, 4, 8) for x in asked)
    assert np.array_equal(next(reader), NOISE[:4, :4])
    reader.close()
    assert 2 <= next(asked) <= 5
    assert set(threading.enumerate()) <= threads


def test_progress_can_cancel():
    def cancel(stage, fraction):
        if fraction > 0:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        read_whole(ArraySlide(NOISE, 8), Region(0, 0, 3000, 10, 8), cancel)
