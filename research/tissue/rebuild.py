"""The bundled tissue model's recipe: it learns from labelled overviews, and from those that it labelled itself."""

from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from research.muon import Muon
from research.tissue.replay import replayed
from research.tissue.scenes import Batches
from research.tissue.self_labels import self_label
from sectio.models.card import ModelCard
from sectio.models.devices import mixed_precision
from sectio.models.loading import build_network
from sectio.models.tissue_network import ARCHITECTURE, TissueNetwork
from sectio.models.unet import darkness
from sectio.progress import Progress
from sectio.result import ModelIdentity
from sectio.result.classes import BUBBLE, FOLD, PEN, TISSUE
from sectio.tissue.model import TissueModel
from sectio.training.loop import Batch, Schedule, fit, warm_cosine
from sectio.training.tissue.objective import masks_loss, sections_loss, targets
from sectio.training.tissue.overviews import UM_PER_PX, Overview

BLANK_CARD = ModelCard(
    name="tissue",
    task="tissue",
    architecture=ARCHITECTURE,
    settings={"mask_blocks": [0, 1, 2, 1]},
    um_per_px=UM_PER_PX,
    classes=(TISSUE, PEN, FOLD, BUBBLE),
    thresholds={
        "tissue": 0.4,
        "tissue_sure_probability": 0.95,
        "tissue_small_sure_probability": 0.99,
        "pen": 0.3,
        "pen_sure_probability": 0.98,
        "fold": 0.7,
        "fold_sure_probability": 0.95,
        "fold_smallest_mm2": 0.008,
        "bubble_sure_probability": 0.98,
    },
)
MINUTES = 85
CPU_SLIDES = (3, 256), (3, 256), (3, 256), (2, 384)
"""A pixel of a whole slide costs six of a close-up's, so most slides are small."""
LEAST_ROWS = 17
"""Keeps the first and the last layer from Muon."""
FREEZE_STATISTICS_AT = 0.85
"""From this fraction of a round on, normalization works as in inference."""
FIRST_ROUND = 0.2
"""From random weights, the share of the time that passes before the unlabelled overviews are labelled."""


def rebuild(
    labelled: Sequence[Overview],
    unlabelled: Sequence[Overview],
    start: TissueNetwork | None,
    minutes: float,
    device: torch.device,
    checkpoints: Path,
    progress: Progress,
) -> tuple[TissueNetwork, list[float]]:
    """The network and each step's loss."""
    network, first = (build_network(BLANK_CARD), minutes * FIRST_ROUND) if start is None else (start, 0)
    losses = _train(network, labelled, first, device, checkpoints / "first-round.pt", progress) if first else []
    model = TissueModel(network, BLANK_CARD, ModelIdentity("tissue", "unsaved", ""), device)
    progress("Labelling", 0)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        overviews = [*labelled, *pool.map(partial(self_label, model=model), unlabelled)]
    losses += _train(network, overviews, minutes - first, device, checkpoints / "second-round.pt", progress)
    return network, losses


def _train(
    network: TissueNetwork,
    overviews: Sequence[Overview],
    minutes: float,
    device: torch.device,
    checkpoint: Path,
    progress: Progress,
) -> list[float]:
    """One round, in place. Returns each step's loss."""
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    # On a CPU the network fills the cores itself, and a small batch is all that it has time for.
    on_gpu = device.type == "cuda"
    together, workers, rate = (4, torch.get_num_threads() - 1, 2e-3) if on_gpu else (1, 0, 8e-4)
    batches = Batches(overviews, 16, [(8, 384)]) if on_gpu else Batches(overviews, 10, CPU_SLIDES)

    def stream(seed: int) -> Iterator[Batch]:
        batches.seed = seed
        loader = DataLoader(batches, batch_size=None, num_workers=workers, pin_memory=on_gpu)
        return replayed(iter(loader), together, device, np.random.default_rng(seed))

    def advance(stage: str, fraction: float) -> None:
        if network.training != (fraction < FREEZE_STATISTICS_AT):
            network.train(fraction < FREEZE_STATISTICS_AT)
        progress(stage, fraction)

    def loss_of(batch: Batch) -> Tensor:
        with mixed_precision(device):
            logits = network.masks(darkness(batch["image"])).float().contiguous()
            return masks_loss(logits, *targets(batch, BLANK_CARD.classes)) + sections_loss(network, batch)

    optimizer = partial(Muon, weight_decay=0.05, least_rows=LEAST_ROWS)
    schedule = Schedule(optimizer, warm_cosine(rate), minutes=minutes, max_gradient_norm=20)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True):
        return fit(network, stream, loss_of, schedule, checkpoint, advance).losses
