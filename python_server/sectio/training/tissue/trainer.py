"""Trains the tissue network, from random weights or onward from a model."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from sectio.models.card import ModelCard, ModelIdentity
from sectio.models.devices import mixed_precision
from sectio.progress import Progress, ignore_progress
from sectio.result.vocabulary import PEN, TISSUE
from sectio.tissue.model import TissueModel
from sectio.tissue.network import ARCHITECTURE, TissueNetwork
from sectio.training.loop import Batch, History, Schedule, fit, warm_cosine
from sectio.training.muon import Muon
from sectio.training.tissue.batches import Batches, BatchShape
from sectio.training.tissue.losses import network_loss
from sectio.training.tissue.overviews import Overview
from sectio.training.tissue.self_labelling import self_label

BLANK_CARD = ModelCard(
    name="tissue",
    task="tissue",
    architecture=ARCHITECTURE,
    um_per_px=8,
    classes=(TISSUE, PEN),
    thresholds={"tissue": 0.45, "pen": 0.3},
)
GPU_BATCH = BatchShape(close_ups=16, close_up_side=512, slides=((24, 256), (14, 384)))
CPU_BATCH = BatchShape(close_ups=8, close_up_side=320, slides=((4, 256), (4, 256), (4, 256), (2, 384)))
FIRST_ROUND = 0.35
"""The share of the time that passes before the unlabelled overviews are labelled."""


@dataclass(frozen=True)
class TissueRecipe:
    minutes: float
    rate: float = 3e-3
    freeze_statistics_at: float = 0.8
    """From this fraction of the time on, normalization works as in inference. Fine-tuning on small batches wants 0."""


def train(
    network: TissueNetwork,
    overviews: Sequence[Overview],
    recipe: TissueRecipe,
    device: torch.device,
    checkpoint: Path,
    progress: Progress = ignore_progress,
) -> History:
    """One round on labelled overviews, in place."""
    on_gpu = device.type == "cuda"
    batches = Batches(overviews, BLANK_CARD.um_per_px, GPU_BATCH if on_gpu else CPU_BATCH)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def advance(stage: str, fraction: float) -> None:
        if network.training != (fraction < recipe.freeze_statistics_at):
            network.train(not network.training)
        progress(stage, fraction)

    def loss_of(batch: Batch) -> Tensor:
        with mixed_precision(device):
            return network_loss(network, batch)

    optimizer = partial(Muon, weight_decay=0.05)
    schedule = Schedule(optimizer, warm_cosine(recipe.rate), minutes=recipe.minutes, max_gradient_norm=20)
    workers = min(16, (os.cpu_count() or 1) - 1) if on_gpu else 0
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        return fit(
            network, partial(batches.stream, device=device, workers=workers), loss_of, schedule, checkpoint, advance
        )


def train_from_scratch(
    labelled: Sequence[Overview],
    unlabelled: Sequence[Overview],
    minutes: float,
    device: torch.device,
    checkpoints: Path,
    progress: Progress = ignore_progress,
) -> TissueNetwork:
    """The bundled model's recipe: one round on `labelled`, and a second with what that makes of `unlabelled`."""
    network = TissueNetwork()
    first = TissueRecipe(minutes * FIRST_ROUND)
    train(network, labelled, first, device, checkpoints / "first-round.pt", progress)
    model = unsaved_model(network, device)
    self_labelled = []
    for index, overview in enumerate(unlabelled):
        progress("Labelling", index / len(unlabelled))
        self_labelled.append(self_label(overview, model))
    second = replace(first, minutes=minutes - first.minutes)
    train(network, [*labelled, *self_labelled], second, device, checkpoints / "second-round.pt", progress)
    return network


def unsaved_model(network: TissueNetwork, device: torch.device) -> TissueModel:
    return TissueModel(network, BLANK_CARD, ModelIdentity("tissue", "unsaved", ""), device)
