"""The bundled tissue model's recipe: from random weights, and then again with overviews that it labelled itself."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import Tensor

from research.muon import Muon
from sectio.models.card import ModelCard
from sectio.models.devices import mixed_precision
from sectio.models.tissue_network import ARCHITECTURE, LOGIT_STEPS, TissueNetwork
from sectio.models.unet import darkness
from sectio.progress import Progress, ignore_progress
from sectio.result import ModelIdentity
from sectio.result.classes import PEN, TISSUE
from sectio.tissue.model import TissueModel, tidy_mark, tidy_tissue
from sectio.training.loop import Batch, History, Schedule, fit, warm_cosine
from sectio.training.losses import masks_loss, sections_loss
from sectio.training.tissue.overviews import LAST_SECTION, PEN_LABEL, UNSURE_LABEL, Overview
from sectio.training.tissue.sampler import Batches, BatchShape
from sectio.training.tissue.scoring import at_scale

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
MINUTES = 115
"""What the bundled weights got, on one CPU core."""
RATE = 3e-3
FREEZE_STATISTICS_AT = 0.8
"""From this fraction of a round on, normalization works as in inference."""
FIRST_ROUND = 0.35
"""The share of the time that passes before the unlabelled overviews are labelled."""
SURE_LOGIT = 1.0
SAME_SECTION_GAP_UM = 500
WEIGHT = 0.2


def train(
    network: TissueNetwork,
    overviews: Sequence[Overview],
    minutes: float,
    device: torch.device,
    checkpoint: Path,
    progress: Progress = ignore_progress,
) -> History:
    """One round on labelled overviews, in place."""
    on_gpu = device.type == "cuda"
    batches = Batches(overviews, BLANK_CARD.um_per_px, GPU_BATCH if on_gpu else CPU_BATCH)
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]

    def advance(stage: str, fraction: float) -> None:
        if network.training != (fraction < FREEZE_STATISTICS_AT):
            network.train(not network.training)
        progress(stage, fraction)

    def loss_of(batch: Batch) -> Tensor:
        with mixed_precision(device):
            logits = network.masks(darkness(batch["image"])).float().contiguous()
            return masks_loss(logits, batch) + sections_loss(network, batch)

    optimizer = partial(Muon, weight_decay=0.05)
    schedule = Schedule(optimizer, warm_cosine(RATE), minutes=minutes, max_gradient_norm=20)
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
    first = minutes * FIRST_ROUND
    train(network, labelled, first, device, checkpoints / "first-round.pt", progress)
    model = TissueModel(network, BLANK_CARD, ModelIdentity("tissue", "unsaved", ""), device)
    self_labelled = []
    for index, overview in enumerate(unlabelled):
        progress("Labelling", index / len(unlabelled))
        self_labelled.append(self_label(overview, model))
    second = minutes - first
    train(network, [*labelled, *self_labelled], second, device, checkpoints / "second-round.pt", progress)
    return network


def self_label(overview: Overview, model: TissueModel) -> Overview:
    """Broad areas where the model wavers stay unsure. Along a clean edge, its best guess stands.

    Sections go by nearness alone, so that the model does not learn its own mistakes in separating them.
    """
    tissue, pen = (
        (cv2.resize(logits, overview.labels.shape[::-1], interpolation=cv2.INTER_AREA) - 128.0) / LOGIT_STEPS
        for logits in model.logits(at_scale(overview, model.um_per_px))
    )
    is_tissue = tidy_tissue(tissue > 0, overview.um_per_px)
    gap = np.ones((round(SAME_SECTION_GAP_UM / overview.um_per_px),) * 2, np.uint8)
    _, groups = cv2.connectedComponents(cv2.dilate(is_tissue.view(np.uint8), gap))
    labels = (np.minimum(groups, LAST_SECTION) * is_tissue).astype(np.uint8)
    labels[tidy_mark(pen > 0, overview.um_per_px)] = PEN_LABEL
    wavering = (abs(pen) < SURE_LOGIT) | ((abs(tissue) < SURE_LOGIT) & (pen <= 0))
    labels[cv2.morphologyEx(wavering.view(np.uint8), cv2.MORPH_OPEN, np.ones((3, 3), np.uint8)) > 0] = UNSURE_LABEL
    return replace(overview, labels=labels, sections_certain=False, weight=WEIGHT)
