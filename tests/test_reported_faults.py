"""Faults that users of similar tools reported, on real tissue, as annotations.geojson shows the outcome."""

import json

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image
from shapely.geometry import shape

from sectio.exports.geojson import write_geojson
from sectio.geometry.frames import Frame, Region
from sectio.geometry.raster import rasterize
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.slides.pyramid import ArraySlide

GLASS = 243


class Annotations:
    def __init__(self, image, folder, **options):
        self.result = segment_slide(ArraySlide(np.ascontiguousarray(image, np.uint8), 8.0), Options(**options))
        write_geojson(self.result, folder / "annotations.geojson")
        self.features = json.loads((folder / "annotations.geojson").read_text())["features"]
        self.frame = Frame(image.shape[1], image.shape[0], 8, 8)

    def shapes(self, name):
        return [
            shape(each["geometry"]) for each in self.features if each["properties"]["classification"]["name"] == name
        ]

    def mask(self, name):
        return rasterize(shapely.union_all(self.shapes(name)), Region.covering(self.frame, 8), self.frame)


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


def read(shared_data, name):
    folder = shared_data / "overviews"
    labels = np.array(Image.open(folder / "labels" / f"{name}.png"))
    return np.array(Image.open(folder / "images" / f"{name}.jpg")), (labels > 0) & (labels <= 200)


@pytest.fixture(scope="module")
def polyp(shared_data):
    """Two held-out sections, and where they are."""
    return read(shared_data, "pa-colon-submucosal-lipoma-he")


@pytest.fixture(scope="module")
def dense(shared_data):
    """A square of held-out tissue with no glass in it."""
    image, tissue = read(shared_data, "pa-hacettepe-com-case-1-he")
    assert tissue[700:1400, 1100:1800].mean() > 0.99
    return image[700:1400, 1100:1800]


def test_row_1_faded_tissue_is_found(polyp, tmp_path):
    image, tissue = polyp
    assert dice(Annotations(0.3 * image + 0.7 * 255, tmp_path).mask("Tissue"), tissue) > 0.97


def test_row_2_both_the_stained_and_the_unstained_half_of_an_immunostain_are_found(polyp, tmp_path):
    image, tissue = polyp
    amount = np.log(GLASS / np.maximum(image.mean(axis=2, keepdims=True), 1))
    upper = np.arange(len(image))[:, None, None] < len(image) // 2
    stained = GLASS * np.exp(-amount * np.where(upper, [1.5, 2.5, 3.5], [0.35, 0.3, 0.12]))
    found = Annotations(stained.clip(0, 255), tmp_path)
    assert dice(found.mask("Tissue"), tissue) > 0.97
    assert not found.shapes("Pen*")


def test_row_3_fat_is_tissue(shared_data, tmp_path):
    image, tissue = read(shared_data, "pa-hacettepe-com-case-1-he")
    fat = np.array(Image.open(shared_data / "overviews/labels/pa-hacettepe-com-case-1-he.fat.png")) > 0
    assert Annotations(image, tmp_path).mask("Tissue")[fat & tissue].mean() > 0.95


def test_row_4_half_a_millimetre_of_tissue_on_a_wide_slide_is_kept_or_counted(dense, tmp_path):
    image = np.full((2500, 2500, 3), GLASS, np.uint8)
    disc = cv2.circle(np.zeros((64, 64), np.uint8), (32, 32), 31, 1, -1) > 0
    image[1900:1964, 300:364][disc] = dense[:64, :64][disc]
    (fragment,) = Annotations(image, tmp_path).shapes("Tissue")
    assert fragment.area == pytest.approx(disc.sum(), rel=0.15)
    stricter = Annotations(image, tmp_path, min_section_mm2=1)
    assert (stricter.features, stricter.result.dropped_sections) == ([], 1)


def test_row_5_a_hole_and_the_island_in_it_are_kept(dense, tmp_path):
    radius = np.hypot(*(np.indices((700, 700)) - 350))
    tissue = (radius < 60) | ((radius > 180) & (radius < 320))
    found = Annotations(np.where(tissue[..., None], dense, GLASS), tmp_path).mask("Tissue")
    assert dice(found, tissue) > 0.98
    assert found[radius < 50].all() and not found[(radius > 70) & (radius < 170)].any()


def test_row_6_pen_of_each_colour_is_its_own_class_and_not_tissue(polyp, tmp_path):
    image, tissue = polyp
    inked, strokes = image.astype(float), []
    for top, ink in ((130, (0.1, 0.55, 0.3)), (320, (0.1, 0.25, 0.8)), (510, (0.12, 0.12, 0.12))):
        strokes.append(cv2.line(np.zeros(tissue.shape, np.uint8), (60, top), (1250, top + 40), 1, 55) > 0)
        inked[strokes[-1]] *= ink
    found = Annotations(inked, tmp_path)
    assert all(found.mask("Pen*")[stroke].mean() > 0.95 for stroke in strokes)
    assert dice(found.mask("Tissue"), tissue & ~np.any(strokes, axis=0)) > 0.97
    assert len(found.shapes("Tissue")) == 2


@pytest.mark.parametrize("thickness", [4, 20, 70])
def test_row_7_a_dark_ring_on_glass_is_not_tissue(thickness, tmp_path):
    image = cv2.circle(np.full((900, 900, 3), GLASS, np.uint8), (450, 450), 300, (25, 25, 30), thickness)
    assert Annotations(image, tmp_path).shapes("Tissue") == []


def test_row_8_serial_sections_are_numbered_left_to_right_even_when_they_nearly_touch(polyp, tmp_path):
    image, tissue = (layer[:, :640] for layer in polyp)
    x, _, width, _ = cv2.boundingRect(tissue.view(np.uint8))
    image, tissue = image[:, x : x + width], tissue[:, x : x + width]
    slide = np.full((len(image), 3 * width + 400, 3), GLASS, np.uint8)
    lefts = [50, width + 54, 2 * width + 350]
    for left in lefts:
        slide[:, left : left + width][tissue] = image[tissue]
    found = Annotations(slide, tmp_path)
    assert [each["properties"]["name"] for each in found.features] == ["Section 1", "Section 2", "Section 3"]
    assert [section.bounds[0] for section in found.shapes("Tissue")] == pytest.approx(lefts, abs=12)


def test_row_9_black_unscanned_areas_are_neither_tissue_nor_pen(polyp, tmp_path):
    image, tissue = (np.pad(layer, [(256, 256), (512, 0), (0, 0)][: layer.ndim]) for layer in polyp)
    found = Annotations(image, tmp_path)
    assert dice(found.mask("Tissue"), tissue) > 0.98
    assert not found.shapes("Pen*")


def test_row_17_a_speckled_section_has_an_outline_that_can_be_edited(dense, tmp_path):
    radius = np.hypot(*(np.indices((700, 700)) - 350))
    pinholes = cv2.dilate((np.random.default_rng(0).random((700, 700)) < 0.01).view(np.uint8), np.ones((3, 3)))
    (section,) = Annotations(np.where(((radius < 320) & (pinholes == 0))[..., None], dense, GLASS), tmp_path).shapes(
        "Tissue"
    )
    assert section.is_valid and shapely.get_num_coordinates(section) < 500


def test_row_24_a_very_blurry_slide_still_has_its_tissue_and_a_blank_one_has_none(polyp, tmp_path):
    image, tissue = polyp
    found = Annotations(cv2.GaussianBlur(image, (0, 0), 8), tmp_path)
    assert len(found.shapes("Tissue")) == 2 and not found.shapes("Pen*")
    # The other section is mostly fat, which this much blur makes as even as glass.
    assert dice(found.mask("Tissue")[:, :640], tissue[:, :640]) > 0.95
    assert Annotations(np.full_like(image, GLASS), tmp_path).features == []
