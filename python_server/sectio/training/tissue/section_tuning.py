"""Teaches the part of the tissue network that separates sections, from a few corrected slides."""

import copy
from collections.abc import Iterator, Sequence
from pathlib import Path

import torch
from torch import Tensor

from sectio.models.devices import mixed_precision
from sectio.progress import Progress
from sectio.tissue.network import TissueNetwork, darkness
from sectio.training.loop import Batch, History, Schedule, fit, warm_cosine
from sectio.training.relative_adam import relative_adam
from sectio.training.tissue.batches import Batches, BatchShape
from sectio.training.tissue.corrections import UM_PER_PX
from sectio.training.tissue.generated import generated_overviews
from sectio.training.tissue.losses import sections_loss
from sectio.training.tissue.overviews import Overview

SCHEDULE = Schedule(relative_adam, warm_cosine(0.003), accumulate=2, max_gradient_norm=5)
SHAPE = BatchShape(close_ups=1, close_up_side=32, slides=((2, 256), (1, 384)))


def tune_sections(
    network: TissueNetwork,
    overviews: Sequence[Overview],
    schedule: Schedule,
    device: torch.device,
    checkpoint: Path,
    progress: Progress,
) -> History:
    """In place. On generated slides it is held to its earlier answers, and its normalization stays as it is."""
    earlier = copy.deepcopy(network.eval()).fold().centroids.requires_grad_(False)

    def batches(first: int) -> Iterator[Batch]:
        own, generated = (
            Batches(each, UM_PER_PX, SHAPE).stream(first, device, workers=0)
            for each in (overviews, generated_overviews())
        )
        for corrected, rehearsed in zip(own, generated, strict=True):
            distances, seams = earlier(darkness(rehearsed["coarse_image"]), rehearsed["coarse_tissue"][:, None] / 255)
            yield corrected
            yield rehearsed | {"distances": distances, "seams": seams[:, 0].sigmoid()}

    def loss_of(batch: Batch) -> Tensor:
        with mixed_precision(device):
            return sections_loss(network, batch)

    return fit(network.centroids, batches, loss_of, schedule, checkpoint, progress)
