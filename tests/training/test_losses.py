import math

import pytest
import torch
from torch.nn import functional

from sectio.training import losses


def pixels(*rows):
    """One crop of one row, from each pixel's value for each class."""
    return torch.tensor(rows, dtype=torch.float32).T[None, :, None]


def test_single_classes_give_the_usual_cross_entropy():
    logits, truth = torch.randn(2, 3, 4, 4), torch.randint(3, (2, 4, 4))
    fit = functional.one_hot(truth, 3).permute(0, 3, 1, 2).float()
    torch.testing.assert_close(losses.set_cross_entropy(logits, fit), functional.cross_entropy(logits, truth))


def test_any_class_of_a_set_is_right():
    fit = pixels([1, 1, 0])
    assert losses.set_cross_entropy(pixels([0, 0, 0]), fit) == pytest.approx(-math.log(2 / 3))
    assert losses.set_cross_entropy(pixels([-20, 20, 0]), fit) == pytest.approx(0, abs=1e-6)


@pytest.mark.parametrize("other", [[1, 0], [0, 0]])
def test_unlabelled_pixels_get_no_gradient(other):
    logits = pixels([1, 2], [3, 1]).requires_grad_()
    losses.set_cross_entropy(logits, pixels([0, 0], other)).backward()
    assert logits.grad[0, :, 0].T.ne(0).tolist() == [[False, False], [any(other)] * 2]


def test_a_weak_label_wins_and_a_mask_decides_otherwise():
    weak = torch.tensor([1.0, 0, -1, -1, -1])
    tumor_fit = torch.tensor([[0.0, 0], [1, 1], [0, 1], [0, 0], [0, 0.2]])
    targets = losses.detection_targets(weak, tumor_fit, tumor_fit == 1)
    assert targets.tolist() == [1, 0, 1, 0, -1]
    assert losses.detection_loss(torch.tensor([30.0, -30, 30, -30, 30]), targets) == pytest.approx(0, abs=1e-6)
