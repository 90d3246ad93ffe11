from dataclasses import replace

import numpy as np
import pytest
import torch

from sectio.errors import SectioError
from sectio.models.tumor_network import CompactUNet
from sectio.training.config import TrainingConfig
from sectio.training.loop import warm_cosine
from sectio.training.trainer import Fitter
from sectio.training.tumor import crops, recipes
from sectio.training.tumor.crops import CropPool, collage, recolor_as_in_paper
from sectio.training.tumor.samples import ClassSet, Sample
from support.painted import COLORS, model_of, paint

CPU = torch.device("cpu")
CLASSES = tuple(COLORS)


def flat(name, label=None, has_tumor=None, side=40):
    rgb = paint(side, side, (name, 0, 0, side, side))
    return Sample(rgb, 2, np.ones((side, side), np.uint8), (label or ClassSet((name,)),), has_tumor, scanner=name)


@pytest.fixture(autouse=True)
def without_collages(monkeypatch):
    monkeypatch.setattr(crops, "COLLAGE_SHARE", 0)


def draw(samples, batch=64, side=32, paper=False):
    torch.manual_seed(0)
    return CropPool(samples, CLASSES, CPU, paper).draw(batch, side, np.random.default_rng(0))


def test_labels_stay_on_their_pixels_however_a_crop_is_turned(monkeypatch):
    monkeypatch.setattr(crops, "recolor", lambda rgb, *_: rgb)
    labels = np.random.default_rng(0).integers(1, 3, (9, 31), np.uint8).repeat(5, 0).repeat(5, 1)
    sample = Sample(np.dstack([(labels - 1) * 255] * 3), 2, labels, (ClassSet(("Tumor",)), ClassSet(("Stroma",))))
    batch = draw([sample])
    assert ((batch["rgb"][:, 0] > 0.5) == (batch["labels"] == 2)).float().mean() > 0.99


def test_a_crop_never_reaches_into_another_sample():
    batch = draw([flat("Tumor"), flat("Stroma")], side=96)
    assert batch["labels"].flatten(1).float().std(1).max() == 0
    assert batch["labels"].unique().tolist() == [1, 2]


def test_batches_balance_dense_weak_positive_and_weak_negative():
    samples = [flat("Stroma"), Sample(flat("Tumor").rgb, 2, has_tumor=True), *[flat("Mucosa", has_tumor=False)] * 20]
    weak = draw(samples, batch=400)["weak"]
    assert weak.eq(-1).sum() == 200
    assert weak.eq(1).sum() == pytest.approx(100, abs=25)


@pytest.mark.parametrize(("paper", "share"), [(True, 1 / 17), (False, 1 / 5)])
def test_fine_tuning_draws_a_rare_class_more_often_than_its_area_would_have_it(paper, share):
    labels = draw([flat("Tumor"), flat("Stroma", side=160)], batch=600, side=4, paper=paper)["labels"]
    assert (labels == 1).float().mean() == pytest.approx(share, abs=0.04)


def test_samples_without_any_label_are_refused():
    with pytest.raises(SectioError, match="nothing to learn"):
        draw([Sample(paint(40, 40), 2)])


def test_a_collage_moves_labels_with_their_pixels(monkeypatch):
    monkeypatch.setattr(crops, "COLLAGE_SHARE", 1)
    torch.manual_seed(0)
    labels = torch.arange(8)[:, None, None].expand(8, 16, 16)
    rgb, mixed = collage(labels[:, None].expand(8, 3, 16, 16).float(), labels)
    assert not torch.equal(mixed, labels)
    assert torch.equal(rgb[:, 0], mixed.float())


def test_the_paper_exchanges_statistics_for_a_scanners_and_then_changes_each_channel(monkeypatch):
    monkeypatch.setattr(crops, "CHANCE", 1)
    torch.manual_seed(0)
    rgb, reference = torch.rand(200, 3, 32, 32), torch.tensor([[[0.7, 0.4, 0.6], [0.1, 0.05, 0.08]]])
    changed = recolor_as_in_paper(rgb, reference)
    ratios = torch.stack([changed.mean((2, 3)), changed.std((2, 3))], 1) / reference
    torch.testing.assert_close(ratios.mean(0), torch.ones(2, 3), atol=0.04, rtol=0)
    assert ratios[:, 0].std(1).mean() > 0.05


def test_a_class_is_learned_from_the_overlap_of_two_sets(tmp_path, monkeypatch):
    samples = [
        flat("Tumor", ClassSet(("Tumor", "Adenoma")), has_tumor=True),
        flat("Tumor", ClassSet(("Tumor", "Stroma"))),
        flat("Mucosa", has_tumor=False),
    ]
    monkeypatch.setattr(crops, "CHANCE", 0)
    monkeypatch.setattr(recipes, "FINE_TUNING", replace(recipes.FINE_TUNING, rate=warm_cosine(0.003)))
    torch.manual_seed(0)
    network, pool = CompactUNet(len(CLASSES)), CropPool(samples, CLASSES, CPU, paper=False)
    fitter = Fitter(TrainingConfig("", steps=50, batch=8, crop_px=64), CPU, tmp_path, lambda *_: None)
    losses = recipes.tune(network, CLASSES[::-1], pool, fitter)
    assert np.mean(losses[-5:]) < losses[0] / 3
    found = model_of(network).probabilities(np.stack([sample.rgb for sample in samples[1:]])).mean((2, 3)).argmax(1)
    assert [CLASSES[index] for index in found] == ["Tumor", "Mucosa"]


def test_a_crop_far_larger_than_its_sample_is_filled_with_it(monkeypatch):
    monkeypatch.setattr(crops, "CHANCE", 0)
    batch = draw([flat("Tumor")], batch=8, side=260)
    assert (batch["labels"] == 1).all()
    np.testing.assert_allclose(255 * batch["rgb"].permute(0, 2, 3, 1) - torch.tensor(COLORS["Tumor"]), 0, atol=4)


def test_a_rejected_focus_may_be_any_class_but_tumor():
    assert ClassSet(("Other",)).weights(("Background", "Tumor", "Stroma")) == [1, 0, 1]
    assert ClassSet(("Other",)).weights(("Background", "Tumor", "Other")) == [0, 0, 1]
