import numpy as np
import pytest
import torch
from torch.utils.flop_counter import FlopCounterMode

from sectio.errors import ModelError
from sectio.models.devices import fold_normalization
from sectio.models.folder import find_model
from sectio.models.loading import build_network
from sectio.models.tumor_network import CompactUNet
from sectio.tumor.classifier import load_tumor_model
from support.painted import model_of


@pytest.fixture(scope="module")
def card():
    return find_model("colorectal", "tumor").card


def test_the_bundled_network_is_cheap(card):
    with FlopCounterMode(display=False) as counter:
        build_network(card).eval().segment(torch.zeros(1, 3, 128, 128))
    assert counter.get_total_flops() / 128**2 < 30_000


def test_folding_leaves_the_output_alone():
    torch.manual_seed(0)
    network, rgb = CompactUNet(5), torch.rand(2, 3, 304, 48)
    network(rgb)  # Moves the running statistics away from the identity.
    network.eval()
    expected = network.segment(rgb)
    fold_normalization(network)
    assert not any(isinstance(module, torch.nn.BatchNorm2d) for module in network.modules())
    torch.testing.assert_close(network.segment(rgb), expected)


def test_test_time_augmentation_turns_with_the_image():
    torch.manual_seed(0)
    model = model_of(CompactUNet(5))
    images = np.random.default_rng(0).integers(0, 255, (1, 32, 32, 3), np.uint8)

    def difference(tta):
        turned = model.probabilities(np.rot90(images, 1, (1, 2)), tta)
        return np.abs(np.rot90(turned, -1, (2, 3)) - model.probabilities(images, tta)).max()

    assert difference(tta=True) < difference(tta=False) / 100


def test_tumor_must_reach_the_cards_threshold():
    probabilities = np.float32([[0, 0.4, 0.25, 0.35, 0], [0, 0.6, 0.4, 0, 0]]).T[:, np.newaxis]
    assert model_of().decide(probabilities).tolist() == [[1, 1]]
    assert model_of(thresholds={"min_tumor_probability": 0.5}).decide(probabilities).tolist() == [[3, 1]]


def test_probabilities_have_the_images_size(card):
    model = load_tumor_model("colorectal", torch.device("cpu"))
    probabilities = model.probabilities(np.full((2, 37, 50, 3), 242, np.uint8))
    assert probabilities.shape == (2, len(card.classes), 37, 50)
    assert np.all(probabilities.argmax(1) == card.classes.index("Background"))


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"architecture": "transformer"}, "unknown architecture"),
        ({"settings": {"depth": 3}}, "settings"),
        ({"architecture": "compact-unet", "settings": {"widths": [64, 64, 10**9]}}, "settings"),
    ],
)
def test_a_card_that_does_not_fit_is_refused(card, change, message):
    with pytest.raises(ModelError, match=message):
        build_network(card.model_copy(update=change))
