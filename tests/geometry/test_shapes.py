"""Cleaning, rasterizing and ordering polygons."""

import numpy as np
import pytest
import shapely
from shapely import MultiPolygon, Polygon, box

from sectio.geometry.frames import Frame, Region
from sectio.geometry.polygons import clean, reading_order
from sectio.geometry.raster import rasterize


def test_a_polygon_that_rounding_would_break_stays_valid():
    cleaned = clean(Polygon([(0, 0), (10, 0), (10, 10), (5, 0.004), (0, 10)]))
    assert shapely.from_wkt(shapely.to_wkt(cleaned, rounding_precision=2)).is_valid
    assert cleaned.area == pytest.approx(50, abs=0.1)


@pytest.mark.parametrize(
    ("geometry", "area"),
    [
        (Polygon([(0, 0), (2, 2), (2, 0), (0, 2)]), 2),
        (MultiPolygon([box(0, 0, 2, 2), box(1, 0, 3, 2)]), 6),
        (shapely.GeometryCollection([MultiPolygon([box(0, 0, 1, 1)]), shapely.LineString([(5, 5), (6, 6)])]), 1),
        (box(0, 0, 5, 0.001), 0),
        (shapely.Point(1, 1), 0),
        (Polygon(), 0),
    ],
)
def test_clean_keeps_the_area_and_nothing_else(geometry, area):
    cleaned = clean(geometry)
    assert isinstance(cleaned, MultiPolygon) and cleaned.is_valid
    assert cleaned.area == pytest.approx(area)


@pytest.mark.parametrize("seed", range(10))
def test_rasterize_takes_the_pixels_whose_centres_are_inside(seed):
    scribble = clean(Polygon(np.random.default_rng(seed).uniform(-100, 900, (14, 2))))
    frame, region = Frame(800, 800, 0.499, 0.3), Region(3, -2, 40, 25, 8)
    rows, columns = np.indices((25, 40)) + 0.5
    expected = shapely.contains_xy(region.from_frame(scribble, frame), columns, rows)
    assert np.array_equal(rasterize(scribble, region, frame), expected)


def test_neighbours_share_no_pixel_and_leave_none_out():
    frame, region = Frame(9, 9, 1, 1), Region(0, 0, 9, 9, 1)
    upper, lower = Polygon([(0, 0), (9, 0), (9, 9)]), Polygon([(0, 0), (9, 9), (0, 9)])
    assert (rasterize(upper, region, frame) ^ rasterize(lower, region, frame)).all()
    assert not rasterize(MultiPolygon(), region, frame).any()


@pytest.mark.parametrize(
    "in_order",
    [
        [box(0, 3, 9, 13), box(10, 0, 19, 10), box(20, 4, 29, 14), box(1, 15, 9, 25), box(11, 13, 19, 23)],
        [box(1, 0, 9, 9), box(0, 10, 9, 19), box(2, 20, 9, 29)],
        [box(0, 0, 10, 30), box(13, 1, 20, 9), box(12, 20, 20, 29)],
        [box(0, 25, 2, 27), box(5, 0, 30, 30), box(40, 1, 42, 3), Polygon()],
    ],
    ids=["uneven rows", "column", "stack beside a tall one", "crumbs"],
)
def test_reading_order(in_order):
    for seed in range(5):
        shuffled = np.random.default_rng(seed).permutation(len(in_order))
        assert list(shuffled[reading_order([in_order[index] for index in shuffled])]) == list(range(len(in_order)))
