"""The bundled tissue model's recipe: it learns from labelled overviews, and from those that it labelled itself."""

from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import CancelledError, ThreadPoolExecutor, as_completed
from functools import partial
from pathlib import Path
from threading import Event
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader

from research.muon import Muon
from research.tissue.replay import SLACK_PX, replayed
from research.tissue.scenes import Batches, CloseUps, Sizes, WholeSlides
from research.tissue.self_labels import self_label
from sectio.models.card import ModelCard
from sectio.models.devices import mixed_precision
from sectio.models.loading import build_network
from sectio.models.tissue_network import ARCHITECTURE, TissueNetwork
from sectio.models.unet import darkness
from sectio.progress import Progress, ignore_progress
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
        "bubble_sure_probability": 0.9,
    },
)
MINUTES = 85
LEAST_ROWS = 17
"""Keeps the first and the last layer from Muon."""
FREEZE_STATISTICS_AT = 0.85
"""From this fraction of a round on, normalization works as in inference."""
OWN_DICE_WEIGHT, LEAST_MARK_PX = 1.5, 30
FIRST_ROUND = 0.2
"""From random weights, the share of the time that passes before the unlabelled overviews are labelled."""


class Pace(NamedTuple):
    rate: float
    close_ups: Sizes
    slides: Sizes
    replayed: int = 1
    """How many drawn batches go into a step. Over 1, they are replayed."""


PACES = (
    # A pixel of a whole slide costs five of a close-up's, so on a CPU there are few.
    Pace(7e-4, [(8, 384)], [(4, 256), (2, 384)]),
    Pace(2e-3, [(16, 384 + SLACK_PX)], [(8, 384)], replayed=4),
)
"""On a CPU, and on a GPU."""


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
    losses = _train(network, labelled, first, device, checkpoints / "first-round", progress) if first else []
    model = TissueModel(network, BLANK_CARD, ModelIdentity("tissue", "unsaved", ""), device)
    progress("Labelling", 0)
    with ThreadPoolExecutor(torch.get_num_threads()) as pool:
        overviews = [*labelled, *pool.map(partial(self_label, model=model), unlabelled)]
    losses += _train(network, overviews, minutes - first, device, checkpoints / "second-round", progress)
    return network, losses


def _own_dice_loss(logits: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    """Of each mark in each image that has it. Pooled over a batch, a small bubble or a thin fold counts for nothing."""
    found = logits.sigmoid()
    both, predicted, true = ((each * known).sum(dim=(2, 3)) for each in (found * truth, found, truth))
    return ((1 - 2 * both / (predicted + true + 1)) * (true > LEAST_MARK_PX)).sum() / len(logits)


def _train(
    network: TissueNetwork,
    overviews: Sequence[Overview],
    minutes: float,
    device: torch.device,
    stem: Path,
    progress: Progress,
) -> list[float]:
    """One round, in place. Returns each step's loss on tissue and marks.

    The two networks share nothing, so each learns on its own half of the cores, and never waits for the other.
    """
    network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
    pace, threads, stopped = PACES[device.type == "cuda"], torch.get_num_threads(), Event()
    cores = max(threads // 2, 1)
    optimizer = partial(Muon, weight_decay=0.05, least_rows=LEAST_ROWS)
    schedule = Schedule(optimizer, warm_cosine(pace.rate), minutes=minutes, max_gradient_norm=20)

    def on_close_ups(batch: Batch) -> Tensor:
        logits = network.masks(darkness(batch["image"])).float().contiguous()
        truth, known = targets(batch, BLANK_CARD.classes)
        return masks_loss(logits, truth, known) + OWN_DICE_WEIGHT * _own_dice_loss(
            logits[:, 1:], truth[:, 1:], known[:, 1:]
        )

    def learn(name: str, batches: Batches, loss_of: Callable[[Batch], Tensor], report: Progress) -> list[float]:
        part = network.get_submodule(name)
        torch.get_num_threads()  # A thread's first use of torch would undo the setting.
        torch.set_num_threads(cores)

        def stream(seed: int) -> Iterator[Batch]:
            batches.seed = seed
            if pace.replayed == 1:
                return ({key: each.to(device) for key, each in batch.items()} for batch in batches)
            loader = DataLoader(batches, batch_size=None, num_workers=cores, pin_memory=True)
            return replayed(iter(loader), pace.replayed, device, np.random.default_rng(seed))

        def advance(stage: str, fraction: float) -> None:
            if stopped.is_set():
                raise CancelledError
            part.train(fraction < FREEZE_STATISTICS_AT)
            report(stage, fraction)

        def mixed(batch: Batch) -> Tensor:
            with mixed_precision(device):
                return loss_of(batch)

        return fit(part, stream, mixed, schedule, Path(f"{stem}-{name}.pt"), advance).losses

    close_ups, slides = Batches(CloseUps(overviews), pace.close_ups), Batches(WholeSlides(overviews), pace.slides)
    with torch.backends.cudnn.flags(enabled=True, benchmark=True), ThreadPoolExecutor(2) as pool:
        masks = pool.submit(learn, "masks", close_ups, on_close_ups, progress)
        sections = pool.submit(learn, "centroids", slides, partial(sections_loss, network), ignore_progress)
        try:
            for finished in as_completed((masks, sections)):
                finished.result()
        finally:
            stopped.set()
    torch.set_num_threads(threads)
    return masks.result()
