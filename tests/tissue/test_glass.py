import cv2
import numpy as np
import pytest

from sectio.demo import demo_image
from sectio.models.tissue_network import GLASS_LEVEL
from sectio.tissue.glass import white_balance


@pytest.mark.parametrize("tint", [(1, 0.95, 0.99), (0.88, 0.9, 0.85), (1.03, 1.03, 1.03)])
def test_tinted_glass_becomes_the_same_grey(tint):
    tinted = (demo_image(32) * tint).round().astype(np.uint8)
    assert cv2.LUT(tinted, white_balance(tinted))[0, 0].tolist() == [GLASS_LEVEL] * 3


@pytest.mark.parametrize("surround", [255, 243])
def test_smooth_pale_tissue_is_not_taken_for_the_glass(surround):
    image = np.full((200, 200, 3), surround, np.uint8)
    image[10:190, 10:190] = (235, 215, 230)
    assert np.array_equal(cv2.LUT(image, white_balance(image)), image)
