"""Both recipes, on narrow networks and small crops."""

from statistics import fmean

import numpy as np
import pytest
import torch

from sectio.errors import ResourceError
from sectio.models import memory
from sectio.models.paper_networks import PaperTissueNetwork, PaperTumorNetwork
from sectio.training.config import Recipe, TrainingConfig
from sectio.training.tissue import lucassen
from sectio.training.tissue.lucassen import PaperSampler
from sectio.training.tissue.overviews import PEN_LABEL, Overview
from sectio.training.tissue.scene import INKED
from sectio.training.trainer import Fitter
from sectio.training.tumor.crops import CropPool
from sectio.training.tumor.recipes import paper_schedule, train_as_in_paper
from sectio.training.tumor.samples import ClassSet, Sample
from support.lab import LEFT, PINK, PURPLE, RIGHT, SIDE, drawn

CPU = torch.device("cpu")
IMAGE = drawn(0, (LEFT, PINK), (RIGHT, PURPLE))
LABELS = np.zeros((SIDE, SIDE), np.uint8)
LABELS[60:320, 40:170], LABELS[60:320, 220:350] = 1, 2


def train_tissue(folder, steps):
    torch.manual_seed(0)
    network = PaperTissueNetwork(4, pooling=(2, 2, 2, 2, 2))
    overviews = [Overview(case, case, IMAGE[::4, ::4].copy(), 8, LABELS[::4, ::4].copy()) for case in "ab"]
    plan = TrainingConfig("tissue", Recipe.PAPER, steps=steps, crop_px=96)
    return network, lucassen.train_as_in_paper(network, overviews, Fitter(plan, CPU, folder, lambda *_: None))


@pytest.mark.slow
def test_the_tissue_recipe_lowers_its_loss(tmp_path):
    losses = train_tissue(tmp_path, 150)[1]
    assert fmean(losses[-30:]) < 0.9 * fmean(losses[:30])


def test_the_weights_with_the_least_validation_loss_are_kept(tmp_path):
    best = PaperTissueNetwork(4, pooling=(2, 2, 2, 2, 2)).state_dict()
    torch.save({"loss": 0.0, "network": best}, tmp_path / "best.pt")
    network, _ = train_tissue(tmp_path, 5)
    assert all(torch.equal(tensor, best[name]) for name, tensor in network.state_dict().items())


def test_validation_comes_at_its_interval(tmp_path, monkeypatch):
    monkeypatch.setattr(lucassen, "VALIDATE_EVERY", 5)
    train_tissue(tmp_path, 6)
    assert 0 < torch.load(tmp_path / "best.pt")["loss"] < 100


def test_training_that_would_not_fit_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "free_memory", lambda: 1000)
    with pytest.raises(ResourceError, match="--crop-px"):
        train_tissue(tmp_path, 1)


def test_images_are_padded_and_get_real_pen_marks():
    inked = np.where(LABELS == 2, PEN_LABEL, LABELS).astype(np.uint8)
    sampler = PaperSampler([Overview("a", "a", IMAGE, 8, inked)], multiple=512, crop_px=3072)
    rng = np.random.default_rng(0)
    scenes = [sampler.draw(rng)[1] for _ in range(6)]
    assert {scene.shape for scene in scenes} == {(512, 512)}
    assert max(scene.marked(INKED).sum() for scene in scenes) > 1.5 * (LABELS == 2).sum()


def test_the_rates_fall_as_the_papers_say():
    assert [lucassen.SCHEDULE.rate(step, 0) for step in (20_000, 20_005, 100_000)] == [3e-4, 1.5e-4, 3e-4 / 16]
    # 19 x 19 tiles make six batches that each hold 64 of them.
    labels = np.ones((3000, 3000), np.uint8)
    schedule = paper_schedule([Sample(IMAGE, 1, labels, (ClassSet(("Tumor",)),))], 128)
    assert schedule.steps == 600
    assert [schedule.rate(step, 0) for step in (6, 7)] == [0.2, 0.2 * 0.97]


@pytest.mark.slow
def test_the_tumor_recipe_lowers_its_loss(tmp_path):
    torch.manual_seed(0)
    dense = Sample(IMAGE, 1, LABELS, (ClassSet(("Stroma",)), ClassSet(("Tumor",))))
    weak = [Sample(IMAGE[60:320, 40:170], 1, has_tumor=False), Sample(IMAGE[60:320, 220:350], 1, has_tumor=True)]
    pool = CropPool([dense, *weak], ("Tumor", "Stroma", "Fat", "Blood", "Mucin", "Muscle"), CPU, paper=True)
    fitter = Fitter(TrainingConfig("colorectal", Recipe.PAPER, steps=25, batch=4), CPU, tmp_path, lambda *_: None)
    losses = train_as_in_paper(PaperTumorNetwork(6, 2), pool, fitter)
    assert fmean(losses[-8:]) < 0.8 * fmean(losses[:3])
