import cv2
import numpy as np
import pytest

from sectio.demo import demo_image
from sectio.models.tissue_network import GLASS_LEVEL
from sectio.tissue.glass import brightening, white_balance
from support.specimens import discs, on_glass, texture


@pytest.mark.parametrize("tint", [(1, 0.95, 0.99), (0.88, 0.9, 0.85), (1.03, 1.03, 1.03)])
def test_tinted_glass_becomes_the_same_grey(tint):
    tinted = (demo_image(32) * tint).round().astype(np.uint8)
    assert cv2.LUT(tinted, white_balance(tinted))[0, 0].tolist() == [GLASS_LEVEL] * 3


@pytest.mark.parametrize("surround", [255, 243])
def test_smooth_pale_tissue_is_not_taken_for_the_glass(surround):
    image = np.full((200, 200, 3), surround, np.uint8)
    image[10:190, 10:190] = (235, 215, 230)
    assert np.array_equal(cv2.LUT(image, white_balance(image)), image)


def test_white_padding_does_not_hide_that_a_scan_is_dim():
    image = on_glass(discs((400, 400), (1, 200, 200, 100)))
    padded = np.pad((image * 0.5).round().astype(np.uint8), [(0, 0), (0, 900), (0, 0)], constant_values=255)
    restored = cv2.LUT(padded, brightening(padded))
    assert abs(restored[:, :400] - image.astype(int)).max() <= 3 and restored[:, 400:].min() == 255


@pytest.mark.parametrize("colour", [(25, 25, 28), (120, 60, 160), (40, 110, 70)], ids=["black", "purple", "green"])
def test_even_ink_or_tissue_on_white_is_not_dim_glass(colour):
    image = np.full((400, 400, 3), 255, np.uint8)
    image[100:300] = colour
    assert brightening(image) is None


def test_dim_tissue_with_no_glass_in_sight_is_brightened_too():
    image = texture(300, 300)
    dim = (image * 0.5).round().astype(np.uint8)
    assert cv2.LUT(dim, brightening(dim)).mean() == pytest.approx(image.mean(), rel=0.1)
