"""The two ways to train a tumor network: fine-tuning, and the recipe of Schoenpflug et al."""

import copy
import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional

from sectio.models.devices import mixed_precision
from sectio.models.memory import require_memory
from sectio.models.tumor_network import TumorNetwork
from sectio.result.classes import TUMOR
from sectio.training import losses
from sectio.training.loop import Batch, Schedule, warm_cosine
from sectio.training.trainer import Batches, Fitter, Loss
from sectio.training.tumor.crops import CropPool
from sectio.training.tumor.samples import TILE_PX, Sample

FINE_TUNING = Schedule(partial(torch.optim.AdamW, weight_decay=0.05), warm_cosine(3e-4), max_gradient_norm=2.0)
BATCH, CROP_PX, SEGMENTATION_WEIGHT = 16, 128, 0.8
"""Small batches, for a CPU. The loss is that weight times segmentation, plus the rest times detection."""
LAST_LAYER_SHARE, LAST_LAYER_RATE = 0.125, 0.03
PAPER_BATCH, PAPER_CROP_PX, PAPER_SEGMENTATION_WEIGHT = 128, 260, 0.5
PAPER_EPOCHS, PAPER_RATE = 100, 0.2
"""The rate is for PAPER_BATCH. A smaller batch gets less in proportion, or its noise would drown what is learned."""
PAPER_BYTES_PER_PIXEL = 2500
"""Of a batch, while the paper's network is trained."""
LEAST_ANNOTATED = 0.01


def tune(network: TumorNetwork, known: Sequence[str], pool: CropPool, fitter: Fitter) -> list[float]:
    """In place, from the classes `known` to the pool's. If those are the same, it keeps what no label contradicts."""
    _change_classes(network, known, pool.classes)
    earlier = copy.deepcopy(network).to(fitter.device).eval() if known == pool.classes else None
    # Small batches would make the running statistics noisy, so those stay as they are.
    batches, loss_of = _objective(network.eval(), pool, fitter, BATCH, earlier)
    schedule, first = fitter.config.limit(FINE_TUNING), []
    if not set(pool.classes) <= set(known):
        # At the rate that the rest can bear, new classes would take most of the time to tell themselves apart.
        network.requires_grad_(False).classifier.requires_grad_(True)
        last_layer = replace(schedule.shortened(LAST_LAYER_SHARE), rate=warm_cosine(LAST_LAYER_RATE))
        first = fitter.fit(network, batches, loss_of, last_layer, "last-layer", "Learning the new classes")
        schedule = schedule.shortened(1 - LAST_LAYER_SHARE)
    return first + fitter.fit(network.requires_grad_(True), batches, loss_of, schedule, "tumor")


def train_as_in_paper(network: TumorNetwork, pool: CropPool, fitter: Fitter) -> list[float]:
    schedule = fitter.config.limit(paper_schedule(pool.samples, fitter.config.batch or PAPER_BATCH))
    return fitter.fit(network, *_objective(network.train(), pool, fitter, PAPER_BATCH), schedule, "tumor")


def paper_schedule(samples: Sequence[Sample], batch: int) -> Schedule:
    """An epoch is as many batches as it takes for their annotated halves to hold each tile once."""
    epoch = math.ceil(sum(_tiles_in(each.labels) for each in samples if each.labels is not None) / (batch // 2)) or 1
    return Schedule(
        partial(torch.optim.SGD, momentum=0.9, nesterov=True, weight_decay=5e-6),
        rate=lambda step, fraction: PAPER_RATE * batch / PAPER_BATCH * 0.97 ** ((step - 1) // epoch),
        steps=PAPER_EPOCHS * epoch,
    )


def _tiles_in(labels: np.ndarray) -> int:
    """Those that overlap by half and are annotated enough. A smaller image counts as one."""
    corners = product(*(range(0, max(side - TILE_PX, 0) + 1, TILE_PX // 2) for side in labels.shape))
    tiles = (labels[top : top + TILE_PX, left : left + TILE_PX] for top, left in corners)
    return sum(bool(np.count_nonzero(tile) >= LEAST_ANNOTATED * tile.size) for tile in tiles)


@torch.no_grad()
def _change_classes(network: TumorNetwork, known: Sequence[str], classes: Sequence[str]) -> None:
    """A class that the model knows keeps its weights. A new one starts as the average of those that it knew."""
    old = network.classifier
    network.classifier = new = nn.Conv2d(old.in_channels, len(classes), 1)
    for before, after in zip(old.parameters(), new.parameters(), strict=True):
        after.copy_(torch.stack([before[known.index(name)] if name in known else before.mean(0) for name in classes]))


def _objective(
    network: TumorNetwork, pool: CropPool, fitter: Fitter, usual_batch: int, earlier: TumorNetwork | None = None
) -> tuple[Batches, Loss]:
    """Moves `network` to the device, and gives its batches and their loss."""
    # A crop must be wider than the rim that the paper's network loses.
    side = network.input_side(fitter.config.crop_px or (PAPER_CROP_PX if network.trim else CROP_PX))
    count = fitter.config.batch or usual_batch
    if network.trim:
        remedy = "Give a smaller --batch, or use a GPU."
        require_memory(PAPER_BYTES_PER_PIXEL * side**2 * count, fitter.device, f"A batch of {count} crops", remedy)
    network.to(fitter.device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def batches(random: np.random.Generator) -> Iterator[Batch]:
        torch.manual_seed(random.integers(2**31))
        while True:
            yield pool.draw(count, side, random)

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
                answers = _predict(earlier, batch["rgb"])[0]
            loss = losses.corrected_loss(logits, answers, class_fit)
        if TUMOR not in pool.classes:
            return loss
        tumor_fit = class_fit[:, pool.classes.index(TUMOR)]
        targets = losses.detection_targets(batch["weak"], tumor_fit, (tumor_fit == 1) & ((class_fit == 1).sum(1) == 1))
        weight = PAPER_SEGMENTATION_WEIGHT if pool.paper else SEGMENTATION_WEIGHT
        return torch.lerp(losses.detection_loss(detection, targets), loss, weight)

    return batches, loss_of


def _predict(network: TumorNetwork, rgb: Tensor) -> tuple[Tensor, Tensor]:
    with mixed_precision(rgb.device):
        logits, detection = network(rgb.contiguous(memory_format=torch.channels_last))
    return logits.float().contiguous(), detection.float()
