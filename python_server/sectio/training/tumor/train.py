"""Trains any tumor network on any samples, by a recipe."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sectio.models.devices import mixed_precision
from sectio.models.tumor_network import TumorNetwork
from sectio.progress import Progress, ignore_progress
from sectio.result.classes import ADENOMA, TUMOR
from sectio.training.loop import Batch, History, fit
from sectio.training.tumor import losses
from sectio.training.tumor.augment import collage, recolor
from sectio.training.tumor.pool import CropPool
from sectio.training.tumor.recipe import Recipe
from sectio.training.tumor.samples import Sample

FALSE_ALARM_SHARE = 0.15


def train_tumor(
    network: TumorNetwork,
    classes: Sequence[str],
    samples: Sequence[Sample],
    recipe: Recipe,
    device: torch.device,
    checkpoint: Path,
    progress: Progress = ignore_progress,
    earlier: TumorNetwork | None = None,
) -> History:
    """Train `network` in place, on `device`, resuming from `checkpoint` if that exists.

    With `earlier`, a network of the same shape on that device, it keeps those answers that no label contradicts.
    """
    pool = CropPool(samples, classes, recipe, device)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    for module in network.modules():
        if recipe.freeze_normalization and isinstance(module, nn.BatchNorm2d):
            module.eval()

    def batches(step: int) -> Iterator[Batch]:
        random = np.random.default_rng([recipe.seed, step])
        torch.manual_seed(random.integers(2**31))
        while True:
            batch = _augmented(pool.draw(network.input_side(recipe.crop_px), random), pool)
            if earlier is not None:
                with torch.no_grad():
                    batch["earlier"] = _predict(earlier.eval(), batch["rgb"])[0]
            yield batch

    return fit(
        network, batches, lambda batch: _loss(network, batch, pool, classes), recipe.schedule, checkpoint, progress
    )


def _augmented(batch: Batch, pool: CropPool) -> Batch:
    settings, dense = pool.recipe.augmentation, pool.recipe.batch - pool.weak_count
    rgb, labels = batch["rgb"], batch["labels"]
    if settings.collage and dense:
        rgb[:dense], labels[:dense] = collage(rgb[:dense], labels[:dense], settings.collage)
    return batch | {"rgb": recolor(rgb, batch["look"], pool.references, settings)}


def _loss(network: TumorNetwork, batch: Batch, pool: CropPool, classes: Sequence[str]) -> Tensor:
    recipe = pool.recipe
    logits, detection = _predict(network, batch["rgb"])
    logits = logits.float().contiguous()
    start = network.trim + network.stride // 2
    centres = slice(start, start + logits.shape[2] * network.stride, network.stride)
    labels = batch["labels"][:, centres, centres].long()
    class_fit = functional.embedding(labels, pool.class_weights).permute(0, 3, 1, 2).contiguous()
    if recipe.replayed:
        pool.false_alarms.extend(batch["anchors"][_false_alarms(logits, class_fit, batch["weak"], classes)].tolist())
    if "earlier" in batch:
        loss = losses.corrected_loss(logits, batch["earlier"].float(), class_fit)
    else:
        loss = losses.set_cross_entropy(logits, class_fit)
    if recipe.segmentation_weight == 1 or TUMOR not in classes:
        return loss
    tumor_fit = class_fit[:, classes.index(TUMOR)]
    targets = losses.detection_targets(batch["weak"], tumor_fit, (tumor_fit == 1) & ((class_fit == 1).sum(1) == 1))
    return torch.lerp(losses.detection_loss(detection.float(), targets), loss, recipe.segmentation_weight)


def _false_alarms(logits: Tensor, class_fit: Tensor, weak: Tensor, classes: Sequence[str]) -> Tensor:
    """The crops that are surely benign, and were largely called Tumor. Adenoma shades into it, so it is left out."""
    tumor, adenoma = classes.index(TUMOR), classes.index(ADENOMA)
    benign = (class_fit[:, [tumor, adenoma]].amax((1, 2, 3)) == 0) & (weak < 1)
    alarm = (logits.detach().softmax(1)[:, tumor] * class_fit.amax(1)).mean((1, 2))
    return (benign & (alarm > FALSE_ALARM_SHARE)).cpu()


def _predict(network: TumorNetwork, rgb: Tensor) -> tuple[Tensor, Tensor]:
    with mixed_precision(rgb.device):
        return network(rgb.contiguous(memory_format=torch.channels_last))
