import numpy as np
import torch
from torch.utils.flop_counter import FlopCounterMode

from sectio.demo import demo_image
from sectio.models import tissue_network
from sectio.models.folder import find_model
from sectio.models.loading import load_network
from sectio.models.unet import COARSE_STRIDE
from sectio.tissue.model import load_tissue_model


def bundled_network():
    return load_network(find_model("tissue", "tissue")).eval()


def test_the_network_costs_at_most_19_kflop_a_pixel():
    network, side = bundled_network(), 512
    coarse = torch.zeros(1, 4, side // COARSE_STRIDE, side // COARSE_STRIDE)
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        network.masks(torch.zeros(1, 3, side, side))
        network.centroids(coarse[:, :3], coarse[:, 3:])
    assert 1_000 < counter.get_total_flops() / side**2 <= 19_000


def test_a_distance_depends_on_tissue_25_mm_away():
    tissue = torch.ones(1, 1, 128, 1024, requires_grad=True)
    distances, _ = bundled_network().centroids(torch.ones(1, 3, 128, 1024), tissue)
    distances[0, 0, 32, 0].backward()
    assert tissue.grad[..., 25_000 // 32 :].abs().sum() > 0


def test_folding_the_normalization_keeps_the_output():
    image = torch.rand(1, 3, 128, 128, generator=torch.Generator().manual_seed(0))
    with torch.no_grad():
        torch.testing.assert_close(
            bundled_network().fold().masks(image), bundled_network().masks(image), atol=1e-2, rtol=1e-3
        )


def test_tiles_leave_no_seams(monkeypatch):
    model, image = load_tissue_model("tissue", torch.device("cpu")), demo_image()[:-3, :-5]
    monkeypatch.setattr(tissue_network, "LARGEST_SINGLE_TILE", 10_000)
    monkeypatch.setattr(tissue_network, "LARGEST_TILE", 10_000)
    whole = model.predict(image)
    monkeypatch.setattr(tissue_network, "LARGEST_TILE", 500)
    tiled = model.predict(image)
    assert whole.tissue.any() and whole.pen.any()
    assert np.mean(whole.tissue != tiled.tissue) < 0.001
    assert np.mean(whole.pen != tiled.pen) < 0.001


def test_new_residual_blocks_leave_a_networks_answers_as_they_were():
    plain, deeper = (tissue_network.TissueNetwork(mask_blocks=blocks).eval() for blocks in ((), (1, 0, 2)))
    added = deeper.load_state_dict(plain.state_dict(), strict=False)
    assert added.missing_keys and not added.unexpected_keys
    image = torch.rand(1, 3, 128, 128)
    torch.testing.assert_close(deeper.masks(image), plain.masks(image))
