"""What can pass for pen or for tissue. These are drawn otherwise than training draws them."""

import cv2
import numpy as np
import pytest
from PIL import Image

import sectio
from support.specimens import GLASS, discs, on_glass

SHAPE = 640, 800
SECTION = discs(SHAPE, (1, 400, 320, 260)) > 0
GREEN_INK = np.array([0.3, 0.7, 0.45])


def segment(image, **options):
    return sectio.segment(np.clip(image, 0, 255).astype(np.uint8), um_per_px=8, **options)


def dice(one, other):
    return 2 * (one & other).sum() / (one.sum() + other.sum())


def assert_only_the_section(result):
    assert len(result.sections) == 1 and result.pen.is_empty
    assert dice(result.mask("Tissue"), SECTION) > 0.98


@pytest.mark.parametrize("colour", [(25, 22, 24), (95, 55, 25)], ids=["black", "brown"])
def test_grainy_pigment_is_tissue(colour):
    image, rng = on_glass(SECTION), np.random.default_rng(0)
    for x, y in rng.normal((400, 320), 35, (3500, 2)).astype(int).tolist():
        cv2.circle(image, (x, y), int(rng.integers(1, 3)), colour, -1)
    assert_only_the_section(segment(image))


DYES = pytest.mark.parametrize(
    "dye", [(1.6, 0.9, 0.25), (1.5, 0.5, 0.7), (0.5, 2.6, 2)], ids=["blue", "green", "blood"]
)


def dyed(image, tissue, dye):
    amount = np.log(GLASS / image.mean(axis=2, keepdims=True)).clip(0)
    return segment(GLASS * np.exp(-amount / amount[tissue].mean() * dye))


@DYES
def test_even_a_smooth_disc_of_tissue_in_a_pens_colour_is_tissue(dye):
    result = dyed(on_glass(SECTION), SECTION, dye)
    assert result.pen.is_empty and dice(result.mask("Tissue"), SECTION) > 0.9


@DYES
@pytest.mark.slow
def test_real_tissue_in_a_pens_colour_is_tissue(shared_data, dye):
    name = "pa-colon-submucosal-lipoma-he"
    tissue = np.array(Image.open(shared_data / f"overviews/labels/{name}.png")) == 1
    result = dyed(np.array(Image.open(shared_data / f"overviews/images/{name}.jpg")), tissue, dye)
    assert result.pen.is_empty and result.mask("Tissue")[tissue].mean() > 0.99


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["pa-meningioma-bone-infiltration-he", "pa-ochronosis-he", "pa-brain-mucormycosis-gms", "pa-anthracosis-he"]
)
def test_real_bone_pigment_and_green_counterstain_are_not_pen(shared_data, name):
    assert segment(np.array(Image.open(shared_data / f"unusual/images/{name}.jpg"))).pen_area_mm2 < 0.1


@pytest.mark.parametrize("width_px", [8, 25])
def test_a_fold_is_marked_and_stays_in_its_section(width_px):
    image = on_glass(SECTION).astype(float)
    band = cv2.line(np.zeros(SHAPE, np.uint8), (260, 200), (520, 420), 1, width_px) > 0
    image[band] *= (np.roll(image, 30, axis=0) * np.roll(image, 60, axis=0))[band] / GLASS**2
    result = segment(image)
    assert_only_the_section(result)
    assert dice(result.mask("Fold"), band) > 0.75
    (section,) = result.sections
    assert section.usable_area_mm2 == pytest.approx(section.area_mm2 - section.mark_areas_mm2["Fold*"], abs=0.01)


@pytest.mark.parametrize("radius_px", [30, 110])
def test_a_bubble_is_marked_and_stays_in_its_section(radius_px):
    image, inside = on_glass(SECTION), discs(SHAPE, (1, 380, 300, radius_px)) > 0
    image[inside] = 0.55 * image[inside] + 0.45 * 235
    result = segment(cv2.circle(image, (380, 300), radius_px, (60, 58, 62), 4, cv2.LINE_AA))
    assert_only_the_section(result)
    assert dice(result.mask("Bubble"), inside) > 0.85


def test_a_bubble_on_glass_is_glass():
    result = segment(cv2.circle(on_glass(SECTION), (70, 70), 45, (60, 58, 62), 4, cv2.LINE_AA))
    assert_only_the_section(result)
    assert result.usable_area_mm2 == pytest.approx(result.tissue_area_mm2)


def test_a_biopsy_wholly_under_thin_ink_is_found_and_counted():
    biopsy, ink = (discs(SHAPE, (1, 400, 320, radius)) > 0 for radius in (55, 90))
    image = on_glass(biopsy) * np.where(ink[..., None], GREEN_INK, 1)
    assert segment(image).dropped_sections == 1
    kept = segment(image, keep_pen=True)
    assert len(kept.sections) == 1 and dice(kept.mask("Tissue"), biopsy) > 0.85


def test_a_blot_of_ink_does_not_join_two_sections():
    image = on_glass(discs(SHAPE, (1, 220, 320, 150), (2, 580, 320, 150)))
    ink = discs(SHAPE, (1, 400, 320, 75)) > 0
    assert len(segment(image * np.where(ink[..., None], GREEN_INK, 1)).sections) == 2


def test_a_straight_black_stroke_on_glass_is_pen():
    stroke = cv2.line(np.zeros(SHAPE, np.uint8), (60, 40), (66, 600), 1, 50) > 0
    result = segment(np.where(stroke[..., None], (30, 30, 34), on_glass(SECTION)))
    assert dice(result.mask("Pen"), stroke) > 0.9


def with_fiducials(image):
    for x in range(30, 780, 18):
        for y in (12, 28, 612, 628):
            cv2.circle(image, (x + y % 32 // 3, y), 6, (120, 120, 150), -1, cv2.LINE_AA)
    return image


def with_specks(image):
    specks = cv2.GaussianBlur((np.random.default_rng(0).random(SHAPE) < 0.01) * 1.0, (0, 0), 0.9)
    return image * np.exp(-2 * specks)[..., None]


def with_grey_rim(image):
    grain = cv2.GaussianBlur(np.random.default_rng(0).normal(0, 0.1, SHAPE), (0, 0), 1.5)
    return image * (1 - np.clip((90 - np.arange(SHAPE[1])) / 15, 0, 1) * (0.3 + grain))[..., None]


@pytest.mark.parametrize("soil", [with_fiducials, with_specks, with_grey_rim])
def test_what_lies_on_the_glass_is_glass(soil):
    result = segment(soil(on_glass(SECTION)))
    assert_only_the_section(result)
    assert not result.mask("Tissue")[cv2.dilate(SECTION.view(np.uint8), np.ones((21, 21))) == 0].any()
