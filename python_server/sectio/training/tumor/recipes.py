"""The two ways to train a tumor network: fine-tuning, and the recipe of Schoenpflug et al."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import product
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sectio.models.devices import mixed_precision
from sectio.models.tumor_network import TumorNetwork
from sectio.progress import Progress, ignore_progress
from sectio.result.classes import TUMOR
from sectio.training import losses
from sectio.training.loop import Batch, History, Schedule, fit, warm_cosine
from sectio.training.tumor.augment import Augmentation
from sectio.training.tumor.crops import CropPool
from sectio.training.tumor.samples import TILE_PX, Sample

PAPER_EPOCHS, PAPER_BATCH, PAPER_CROP_PX = 100, 128, 260
PAPER_RATE = 0.2
"""For PAPER_BATCH. A smaller batch gets less in proportion, or its noise would drown what is learned."""
LEAST_ANNOTATED = 0.01
PAPER_AUGMENTATION = Augmentation(
    scale=0.1, any_angle=False, brightness=0, channel_brightness=0.2, statistics="crop", stain=0, optics=0, collage=0
)


@dataclass(frozen=True)
class Hyperparameters:
    schedule: Schedule
    batch: int
    crop_px: int
    segmentation_weight: float
    """The loss is this times segmentation, plus the rest times detection."""
    class_balance: float
    """See `CropPool`."""
    freeze_normalization: bool
    augmentation: Augmentation


FINE_TUNE = Hyperparameters(
    Schedule(partial(torch.optim.AdamW, weight_decay=0.05), warm_cosine(3e-4), max_gradient_norm=2.0),
    batch=16,
    crop_px=128,
    segmentation_weight=0.8,
    class_balance=0.5,
    freeze_normalization=True,
    augmentation=Augmentation(),
)
"""Small batches, for a CPU. They would make the running statistics noisy, so those stay as they are."""


def paper_hyperparameters(samples: Sequence[Sample], batch: int) -> Hyperparameters:
    """An epoch is as many batches as it takes for their annotated halves to hold each tile once."""
    epoch = math.ceil(sum(map(_tiles_in, samples)) / (batch // 2))
    schedule = Schedule(
        partial(torch.optim.SGD, momentum=0.9, nesterov=True, weight_decay=5e-6),
        rate=lambda step, fraction: PAPER_RATE * batch / PAPER_BATCH * 0.97 ** ((step - 1) // epoch),
        steps=PAPER_EPOCHS * epoch,
    )
    return Hyperparameters(
        schedule,
        batch,
        PAPER_CROP_PX,
        segmentation_weight=0.5,
        class_balance=0,
        freeze_normalization=False,
        augmentation=PAPER_AUGMENTATION,
    )


def _tiles_in(sample: Sample) -> int:
    """Those that overlap by half and are annotated enough. A smaller image counts as one."""
    if sample.labels is None:
        return 0
    corners = product(*(range(0, max(side - TILE_PX, 0) + 1, TILE_PX // 2) for side in sample.labels.shape))
    tiles = (sample.labels[top : top + TILE_PX, left : left + TILE_PX] for top, left in corners)
    return sum(bool(np.count_nonzero(tile) >= LEAST_ANNOTATED * tile.size) for tile in tiles)


def train_tumor(
    network: TumorNetwork,
    classes: Sequence[str],
    samples: Sequence[Sample],
    settings: Hyperparameters,
    device: torch.device,
    checkpoint: Path,
    progress: Progress = ignore_progress,
    earlier: TumorNetwork | None = None,
) -> History:
    """Train `network` in place, on `device`, resuming from `checkpoint` if that exists.

    With `earlier`, a network of the same shape on that device, it keeps those answers that no label contradicts.
    """
    pool = CropPool(samples, classes, settings.class_balance, device)
    network.to(device, memory_format=torch.channels_last).train()  # type: ignore[call-overload]
    for module in network.modules():
        if settings.freeze_normalization and isinstance(module, nn.BatchNorm2d):
            module.eval()

    def batches(step: int) -> Iterator[Batch]:
        random = np.random.default_rng(step)
        torch.manual_seed(random.integers(2**31))
        while True:
            yield pool.draw(settings.batch, network.input_side(settings.crop_px), settings.augmentation, random)

    def loss_of(batch: Batch) -> Tensor:
        logits, detection = _predict(network, batch["rgb"])
        start = network.trim + network.stride // 2
        centres = slice(start, start + logits.shape[2] * network.stride, network.stride)
        labels = batch["labels"][:, centres, centres].long()
        class_fit = functional.embedding(labels, pool.class_weights).permute(0, 3, 1, 2).contiguous()
        if earlier is None:
            loss = losses.set_cross_entropy(logits, class_fit)
        else:
            with torch.no_grad():
                answers = _predict(earlier.eval(), batch["rgb"])[0]
            loss = losses.corrected_loss(logits, answers, class_fit)
        if TUMOR not in classes:
            return loss
        tumor_fit = class_fit[:, classes.index(TUMOR)]
        targets = losses.detection_targets(batch["weak"], tumor_fit, (tumor_fit == 1) & ((class_fit == 1).sum(1) == 1))
        return torch.lerp(losses.detection_loss(detection, targets), loss, settings.segmentation_weight)

    return fit(network, batches, loss_of, settings.schedule, checkpoint, progress)


def _predict(network: TumorNetwork, rgb: Tensor) -> tuple[Tensor, Tensor]:
    with mixed_precision(rgb.device):
        logits, detection = network(rgb.contiguous(memory_format=torch.channels_last))
    return logits.float().contiguous(), detection.float()
