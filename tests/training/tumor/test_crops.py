from dataclasses import replace

import numpy as np
import pytest
import torch

from sectio.errors import SectioError
from sectio.models.tumor_network import CompactUNet
from sectio.training.loop import warm_cosine
from sectio.training.tumor.augment import Augmentation, collage, recolor
from sectio.training.tumor.crops import CropPool
from sectio.training.tumor.recipes import FINE_TUNE, train_tumor
from sectio.training.tumor.samples import ClassSet, Sample
from support.painted import COLORS, model_of, paint

CPU = torch.device("cpu")
CLASSES = tuple(COLORS)
ONLY_STATISTICS = Augmentation(probability=1, brightness=0, channel_brightness=0, stain=0, optics=0)
PLAIN = Augmentation(probability=0, collage=0)


def flat(name, label=None, has_tumor=None):
    rgb = paint(40, 40, (name, 0, 0, 40, 40))
    return Sample(rgb, np.ones((40, 40), np.uint8), (label or ClassSet((name,)),), has_tumor, "flat", name)


def draw(samples, batch=64, side=32):
    turned = Augmentation(brightness=0, channel_brightness=0, stain=0, optics=0, collage=0)
    return CropPool(samples, CLASSES, 0.5, CPU).draw(batch, side, turned, np.random.default_rng(0))


def test_labels_stay_on_their_pixels_however_a_crop_is_turned():
    labels = np.random.default_rng(0).integers(1, 3, (9, 31), np.uint8).repeat(5, 0).repeat(5, 1)
    sample = Sample(np.dstack([(labels - 1) * 255] * 3), labels, (ClassSet(("Tumor",)), ClassSet(("Stroma",))))
    batch = draw([sample])
    assert ((batch["rgb"][:, 0] > 0.5) == (batch["labels"] == 2)).float().mean() > 0.99


def test_a_crop_never_reaches_into_another_sample():
    batch = draw([flat("Tumor"), flat("Stroma")], side=96)
    assert batch["labels"].flatten(1).float().std(1).max() == 0
    assert batch["labels"].unique().tolist() == [1, 2]


def test_batches_balance_dense_weak_positive_and_weak_negative():
    samples = [flat("Stroma"), Sample(flat("Tumor").rgb, has_tumor=True), *[flat("Mucosa", has_tumor=False)] * 20]
    weak = draw(samples, batch=400)["weak"]
    assert weak.eq(-1).sum() == 200
    assert weak.eq(1).sum() == pytest.approx(100, abs=25)


def test_samples_without_any_label_are_refused():
    with pytest.raises(SectioError, match="nothing to learn"):
        draw([Sample(paint(40, 40))])


def test_a_collage_moves_labels_with_their_pixels():
    torch.manual_seed(0)
    labels = torch.arange(8)[:, None, None].expand(8, 16, 16)
    rgb, mixed = collage(labels[:, None].expand(8, 3, 16, 16).float(), labels, share=1)
    assert not torch.equal(mixed, labels)
    assert torch.equal(rgb[:, 0], mixed.float())


def test_statistics_are_exchanged_for_the_references():
    rgb, reference = torch.rand(4, 3, 32, 32), torch.tensor([[[0.7, 0.4, 0.6], [0.1, 0.05, 0.08]]])
    changed = recolor(rgb, reference, reference, replace(ONLY_STATISTICS, statistics="crop"))
    torch.testing.assert_close(torch.stack([changed.mean((2, 3)), changed.std((2, 3))], 1), reference.expand(4, 2, 3))


@pytest.mark.parametrize(("setting", "tints"), [("brightness", False), ("channel_brightness", True)])
def test_only_the_channel_wise_change_tints_grey(setting, tints):
    grey, look = torch.full((16, 3, 4, 4), 0.5), torch.full((1, 2, 3), 0.5)
    changed = recolor(grey, look, look, replace(ONLY_STATISTICS, **{setting: 0.2}))
    assert not torch.equal(changed, grey)
    assert (changed.std(1).max() > 0.01) == tints


def test_a_class_is_learned_from_the_overlap_of_two_sets(tmp_path):
    samples = [
        flat("Tumor", ClassSet(("Tumor", "Adenoma")), has_tumor=True),
        flat("Tumor", ClassSet(("Tumor", "Stroma"))),
        flat("Mucosa", has_tumor=False),
    ]
    schedule = replace(FINE_TUNE.schedule, steps=50, rate=warm_cosine(0.01))
    torch.manual_seed(0)
    network = CompactUNet(len(CLASSES))
    recipe = replace(FINE_TUNE, schedule=schedule, batch=8, freeze_normalization=False, augmentation=PLAIN, crop_px=64)
    history = train_tumor(network, CLASSES, samples, recipe, CPU, tmp_path / "checkpoint")
    assert np.mean(history.losses[-5:]) < history.losses[0] / 3
    found = model_of(network).probabilities(np.stack([sample.rgb for sample in samples[1:]])).mean((2, 3)).argmax(1)
    assert [CLASSES[index] for index in found] == ["Tumor", "Mucosa"]


def test_a_crop_far_larger_than_its_sample_is_filled_with_it():
    sample = flat("Tumor")
    batch = CropPool([sample], CLASSES, 0.5, CPU).draw(8, 260, PLAIN, np.random.default_rng(0))
    assert (batch["labels"] == 1).all()
    np.testing.assert_allclose(255 * batch["rgb"].permute(0, 2, 3, 1) - torch.tensor(COLORS["Tumor"]), 0, atol=4)


def test_a_rejected_focus_may_be_any_class_but_tumor():
    assert ClassSet(("Other",)).weights(("Background", "Tumor", "Stroma")) == [1, 0, 1]
    assert ClassSet(("Other",)).weights(("Background", "Tumor", "Other")) == [0, 0, 1]
