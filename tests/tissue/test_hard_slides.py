"""Slides on which tissue detectors go wrong. Each is made of generated tissue, and of real tissue if at hand."""

import cv2
import numpy as np
import pytest
import shapely
from PIL import Image

import sectio
from sectio.geometry.frames import Region
from sectio.geometry.raster import rasterize
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.slides.pyramid import ArraySlide
from support.specimens import GLASS, array_of_cores, discs, on_glass, texture

KINDS = ["generated", pytest.param("real", marks=pytest.mark.slow)]


class Found:
    def __init__(self, image, **options):
        self.result = segment_slide(ArraySlide(np.ascontiguousarray(image, np.uint8), 8.0), Options(**options))
        self.sections = [section.geometry for section in self.result.sections]
        frame = self.result.frame
        self.tissue, self.pen = (
            rasterize(outline, Region.covering(frame, 8), frame)
            for outline in (shapely.union_all(self.sections), self.result.pen)
        )


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


def read(shared_data, name):
    folder = shared_data / "overviews"
    labels = np.array(Image.open(folder / "labels" / f"{name}.png"))
    return np.array(Image.open(folder / "images" / f"{name}.jpg")), (labels > 0) & (labels <= 200)


@pytest.fixture(scope="module", params=KINDS)
def polyp(request):
    """Two sections, and where they are."""
    if request.param == "generated":
        tissue = discs((680, 1320), (1, 320, 330, 230), (1, 960, 340, 210)) > 0
        return on_glass(tissue), tissue
    return read(request.getfixturevalue("shared_data"), "pa-colon-submucosal-lipoma-he")


@pytest.fixture(scope="module", params=KINDS)
def dense(request):
    """A square of tissue with no glass in it."""
    if request.param == "generated":
        return texture(700, 700)
    image, tissue = read(request.getfixturevalue("shared_data"), "pa-hacettepe-com-case-1-he")
    assert tissue[700:1400, 1100:1800].mean() > 0.99
    return image[700:1400, 1100:1800]


def test_faded_tissue_is_found(polyp):
    image, tissue = polyp
    assert dice(Found(0.3 * image + 0.7 * 255).tissue, tissue) > 0.97


def test_both_the_stained_and_the_unstained_half_of_an_immunostain_are_found(polyp):
    image, tissue = polyp
    amount = np.log(GLASS / np.maximum(image.mean(axis=2, keepdims=True), 1))
    upper = np.arange(len(image))[:, None, None] < len(image) // 2
    stained = GLASS * np.exp(-amount * np.where(upper, [1.5, 2.5, 3.5], [0.35, 0.3, 0.12]))
    found = Found(stained.clip(0, 255))
    assert dice(found.tissue, tissue) > 0.97
    assert not found.pen.any()


@pytest.mark.slow
def test_fat_is_tissue(shared_data):
    image, tissue = read(shared_data, "pa-hacettepe-com-case-1-he")
    fat = np.array(Image.open(shared_data / "overviews/labels/pa-hacettepe-com-case-1-he.fat.png")) > 0
    assert Found(image).tissue[fat & tissue].mean() > 0.95


def test_half_a_millimetre_of_tissue_on_a_wide_slide_is_kept_or_counted(dense):
    image = np.full((2500, 2500, 3), GLASS, np.uint8)
    disc = cv2.circle(np.zeros((64, 64), np.uint8), (32, 32), 31, 1, -1) > 0
    image[1900:1964, 300:364][disc] = dense[:64, :64][disc]
    (fragment,) = Found(image).sections
    assert fragment.area == pytest.approx(disc.sum(), rel=0.15)
    stricter = Found(image, min_section_mm2=1)
    assert (stricter.sections, stricter.result.dropped_sections) == ([], 1)


def test_a_hole_and_the_island_in_it_are_kept(dense):
    radius = np.hypot(*(np.indices((700, 700)) - 350))
    tissue = (radius < 60) | ((radius > 180) & (radius < 320))
    found = Found(np.where(tissue[..., None], dense, GLASS)).tissue
    assert dice(found, tissue) > 0.98
    assert found[radius < 50].all() and not found[(radius > 70) & (radius < 170)].any()


def test_pen_of_each_colour_is_its_own_class_and_not_tissue(polyp):
    image, tissue = polyp
    inked, strokes = image.astype(float), []
    for top, ink in ((130, (0.1, 0.55, 0.3)), (320, (0.1, 0.25, 0.8)), (510, (0.12, 0.12, 0.12))):
        strokes.append(cv2.line(np.zeros(tissue.shape, np.uint8), (60, top), (1250, top + 40), 1, 55) > 0)
        inked[strokes[-1]] *= ink
    found = Found(inked)
    assert all(found.pen[stroke].mean() > 0.95 for stroke in strokes)
    assert dice(found.tissue, tissue & ~np.any(strokes, axis=0)) > 0.97
    assert len(found.sections) == 2


@pytest.mark.parametrize("thickness", [4, 20, 70])
def test_a_dark_ring_on_glass_is_not_tissue(thickness):
    image = cv2.circle(np.full((900, 900, 3), GLASS, np.uint8), (450, 450), 300, (25, 25, 30), thickness)
    assert Found(image).sections == []


def test_serial_sections_are_numbered_left_to_right_even_when_they_nearly_touch(polyp):
    image, tissue = (layer[:, :640] for layer in polyp)
    x, _, width, _ = cv2.boundingRect(tissue.view(np.uint8))
    image, tissue = image[:, x : x + width], tissue[:, x : x + width]
    slide = np.full((len(image), 3 * width + 400, 3), GLASS, np.uint8)
    lefts = [50, width + 54, 2 * width + 350]
    for left in lefts:
        slide[:, left : left + width][tissue] = image[tissue]
    found = Found(slide)
    assert [section.number for section in found.result.sections] == [1, 2, 3]
    assert [section.bounds[0] for section in found.sections] == pytest.approx(lefts, abs=12)


def test_black_unscanned_areas_are_neither_tissue_nor_pen(polyp):
    image, tissue = (np.pad(layer, [(256, 256), (512, 0), (0, 0)][: layer.ndim]) for layer in polyp)
    found = Found(image)
    assert dice(found.tissue, tissue) > 0.98
    assert not found.pen.any()


def test_a_speckled_section_has_an_outline_that_can_be_edited(dense):
    radius = np.hypot(*(np.indices((700, 700)) - 350))
    pinholes = cv2.dilate((np.random.default_rng(0).random((700, 700)) < 0.01).view(np.uint8), np.ones((3, 3)))
    (section,) = Found(np.where(((radius < 320) & (pinholes == 0))[..., None], dense, GLASS)).sections
    assert section.is_valid and shapely.get_num_coordinates(section) < 500


def test_a_very_blurry_slide_still_has_its_tissue_and_a_blank_one_has_none(polyp):
    image, tissue = polyp
    found = Found(cv2.GaussianBlur(image, (0, 0), 8))
    assert len(found.sections) == 2 and not found.pen.any()
    # The other section is mostly fat, which this much blur makes as even as glass.
    assert dice(found.tissue[:, :640], tissue[:, :640]) > 0.95
    assert Found(np.full_like(image, GLASS)).sections == []


@pytest.mark.parametrize("exposure", [0.55, 0.3, (0.8, 0.75, 0.6), (1, 0.97, 0.82)])
def test_a_dim_or_tinted_scan_has_the_same_sections_and_is_flagged(polyp, exposure):
    image, _ = polyp
    bright, dim = Found(image), Found((image * np.array(exposure)).round())
    assert dice(bright.tissue, dim.tissue) > 0.98 and not dim.pen.any()
    assert len(dim.sections) == len(bright.sections) == 2
    assert (bright.result.flags, dim.result.flags) == ((), ("dim",))


def test_glass_that_became_tissue_or_pen_is_flagged(polyp):
    image, _ = polyp
    found = Found(image * np.array([1, 0.5, 0.45]))
    assert (found.tissue | found.pen).mean() > 0.6 and "no_glass" in found.result.flags


def test_tissue_from_edge_to_edge_is_neither_brightened_nor_flagged(dense):
    found = Found(dense)
    assert found.tissue.mean() > 0.95 and not {"dim", "no_glass"} & set(found.result.flags)


def test_a_crowded_array_has_a_section_for_each_core():
    assert len(Found(on_glass(array_of_cores(120, 0.6, 0.8))).sections) == 120


@pytest.mark.slow
@pytest.mark.parametrize(("name", "count"), [("tma-95-cores", 95), ("tma-64-pale-cores", 64), ("needle-6-cores", 6)])
def test_each_core_of_real_tissue_is_a_section(shared_data, name, count):
    assert len(sectio.segment(shared_data / "faults" / f"{name}.tif").sections) == count


@pytest.mark.slow
@pytest.mark.parametrize("turns", [0, 1, 2])
def test_two_broken_needle_cores_are_two_however_they_lie(shared_data, turns):
    image = np.array(Image.open(shared_data / "unusual/images/pa-hacettepe-com-case-31-he.jpg"))
    assert len(Found(np.rot90(image, turns)).sections) == 2
