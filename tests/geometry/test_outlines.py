import itertools

import numpy as np
import pytest
import shapely
from scipy import ndimage

from sectio.geometry import borders
from sectio.geometry.frames import Frame, Region
from sectio.geometry.outlines import outline_labels, outline_mask
from sectio.geometry.raster import rasterize


def grid(labels):
    """A region and a frame in which one pixel is one unit."""
    height, width = labels.shape
    return Region(0, 0, width, height, 8), Frame(width, height, 8, 8)


def random_labels(seed, shape=(36, 44)):
    """From salt and pepper to smooth blobs."""
    random = np.random.default_rng(seed)
    blur = seed % 5 * 0.7
    return ndimage.gaussian_filter(random.random((2 + seed % 3, *shape)), (0, blur, blur)).argmax(axis=0)


def pixel_union(mask):
    rows, columns = np.nonzero(mask)
    return shapely.union_all(shapely.box(columns, rows, columns + 1, rows + 1))


def test_a_rectangle_is_its_four_corners_out_to_the_far_corner():
    frame = Frame(200_000, 90_000, 0.25, 0.5)
    mask = np.zeros((25, 50), bool)
    mask[10:, 30:] = True
    outline = outline_mask(mask, Region(6200, 5600, 50, 25, 8), frame)
    assert outline.equals(shapely.box(6230 * 32, 5610 * 16, 200_000, 90_000))
    assert shapely.get_num_coordinates(outline) == 5


@pytest.mark.parametrize("seed", range(30))
def test_any_labels_give_valid_outlines_near_their_pixels(seed):
    labels = random_labels(seed)
    outlines = outline_labels(labels, *grid(labels))
    assert set(outlines) == set(np.unique(labels)) - {0}
    for label, outline in outlines.items():
        exact = pixel_union(labels == label)
        assert outline.is_valid
        assert shapely.hausdorff_distance(outline.boundary, exact.boundary) <= 1
        assert outline.area == pytest.approx(exact.area, rel=0.03)
        assert len(outline.geoms) == shapely.get_num_geometries(exact)
        assert sum(len(part.interiors) for part in outline.geoms) == sum(
            shapely.get_num_interior_rings(shapely.get_parts(exact))
        )


@pytest.mark.parametrize("seed", range(30))
def test_labels_partition_the_frame_at_any_scale_and_offset(seed):
    random = np.random.default_rng(seed)
    labels = random_labels(seed) + 1
    sizes = random.choice([0.2271, 0.499, 2, 26, 64], 2)
    frame = Frame(*(int(side * 8 / size) for side, size in zip((40, 31), sizes, strict=True)), *sizes)
    outlines = list(outline_labels(labels, Region(-2, -3, 44, 36, 8), frame).values())
    assert all(outline.is_valid for outline in outlines)
    assert all(one.intersection(other).area < 1e-6 for one, other in itertools.combinations(outlines, 2))
    assert shapely.union_all(outlines).within(shapely.box(0, 0, frame.width, frame.height))
    assert not any(part.interiors for part in shapely.get_parts(shapely.union_all(outlines)))
    assert sum(outline.area for outline in outlines) == pytest.approx(frame.width * frame.height, rel=0.01)
    points = shapely.get_coordinates(outlines)
    assert np.array_equal(points, points.round(2))


@pytest.mark.parametrize("seed", range(10))
def test_without_tolerance_outlining_and_rasterizing_are_inverses(seed, monkeypatch):
    monkeypatch.setattr(borders, "_STRIP_PIXELS", 46 * (seed + 1))
    labels, frame, region = random_labels(seed), Frame(9000, 9000, 0.499, 0.25), Region(17, 5, 44, 36, 8)
    monkeypatch.setattr(borders, "TOLERANCE_PX", 0)
    for label, outline in outline_labels(labels, region, frame).items():
        assert np.array_equal(rasterize(outline, region, frame), labels == label)


@pytest.mark.parametrize(("radius", "most_vertices"), [(15, 35), (100, 75), (400, 160)])
def test_a_disc_keeps_its_area_and_centre_with_few_vertices(radius, most_vertices):
    rows, columns = np.indices((2 * radius + 9,) * 2) + 0.5
    mask = np.hypot(rows - radius - 4.3, columns - radius - 3.8) < radius
    outline = outline_mask(mask, *grid(mask))
    assert abs(outline.area - mask.sum()) / outline.length < 0.05
    assert outline.centroid.distance(shapely.Point(radius + 3.8, radius + 4.3)) < 0.15
    assert shapely.get_num_coordinates(outline) <= most_vertices


def test_holes_and_islands_are_kept():
    distance = np.hypot(*(np.indices((100, 100)) - 50))
    mask = (distance < 8) | ((distance > 25) & (distance < 45))
    island, ring = sorted(outline_mask(mask, *grid(mask)).geoms, key=lambda part: part.area)
    assert not island.interiors and len(ring.interiors) == 1
    assert shapely.Polygon(ring.interiors[0]).contains(island)


def test_diagonal_contacts_and_spurs_stay_valid_in_qupaths_32_bit_coordinates():
    mask = np.indices((20, 20)).sum(axis=0) % 2 == 0
    mask[8:14] = False
    mask[11, 1:19] = mask[9:11, 4] = True
    outline = outline_mask(mask, Region(6000, 3000, 20, 20, 8), Frame(250_000, 250_000, 0.2271, 0.2271))
    assert shapely.transform(outline, lambda points: points.astype(np.float32).astype(float)).is_valid
    assert outline.area == pytest.approx(mask.sum() * (8 / 0.2271) ** 2, rel=0.02)


def test_thousands_of_holes_cost_few_vertices_each(monkeypatch):
    mask = np.ones((600, 600), bool)
    mask[5::10, 5::10] = False
    mask = ndimage.binary_erosion(mask, iterations=2, border_value=1)
    (part,) = outline_mask(mask, *grid(mask)).geoms
    assert len(part.interiors) == 3600
    monkeypatch.setattr(borders, "TOLERANCE_PX", 0)
    assert shapely.get_num_coordinates(part) < 3600 * 12 < shapely.get_num_coordinates(outline_mask(mask, *grid(mask)))


def test_nothing_gives_nothing():
    mask = np.zeros((5, 5), bool)
    assert outline_mask(mask, *grid(mask)).is_empty
    for x, y in ((50, 0), (0, 50), (-50, 0), (0, -50)):
        assert outline_mask(~mask, Region(x, y, 5, 5, 8), grid(mask)[1]).is_empty
