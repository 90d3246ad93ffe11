"""The training recipe of Lucassen et al."""

import math
from collections.abc import Iterator, Sequence
from functools import partial
from itertools import count
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np
import torch
from torch import Tensor

from sectio.errors import SectioError
from sectio.geometry.frames import RGB
from sectio.models.memory import require_memory
from sectio.progress import Progress
from sectio.published.tissue_network import DISTANCE_UNIT_PX, PaperTissueNetwork
from sectio.training.holdout import held_out_cases
from sectio.training.loop import Batch, History, Schedule, fit, save_whole
from sectio.training.plan import Plan
from sectio.training.tissue.losses import distance_loss, mask_loss
from sectio.training.tissue.overviews import Overview
from sectio.training.tissue.paper_samples import PaperSampler
from sectio.training.tissue.scene import PEN, PEN_UNKNOWN, TISSUE_UNKNOWN, Scene
from sectio.training.tissue.targets import distance_maps

SCHEDULE = Schedule(
    partial(torch.optim.AdamW, betas=(0.9, 0.999)),
    rate=lambda step, fraction: 3e-4 * 0.5 ** ((step - 1) // 20_000),
    steps=100_000,
    accumulate=5,
)
CROP_PX = 3072
VALIDATE_EVERY = 500
BYTES_PER_PIXEL_AND_FILTER = 230


def train_as_in_paper(
    network: PaperTissueNetwork,
    overviews: Sequence[Overview],
    plan: Plan,
    device: torch.device,
    checkpoints: Path,
    progress: Progress,
) -> History:
    """In place. Ends with the weights that did best on some of the cases, which are set aside for that."""
    crop_px = plan.crop_px or CROP_PX
    if crop_px % network.multiple:
        raise SectioError(f"This network's crops are a multiple of {network.multiple} px, which {crop_px} is not.")
    if len({overview.case for overview in overviews}) < 2:
        raise SectioError("The paper's recipe needs three cases or more: to learn from, to choose by, and to test on.")
    needed = crop_px**2 * network.filters * BYTES_PER_PIXEL_AND_FILTER
    require_memory(needed, device, f"Training on crops of {crop_px} px", "Give a smaller --crop-px, or use a GPU.")
    aside = held_out_cases((overview.case, ()) for overview in overviews)
    training, validation = (
        PaperSampler([each for each in overviews if (each.case in aside) == wanted], network.multiple, crop_px)
        for wanted in (False, True)
    )
    network.to(device)
    best = checkpoints / "best.pt"

    @torch.no_grad()
    def validate() -> None:
        losses: list[float] = []
        for image, scene in validation.plain():
            progress("Validating", len(losses) / len(validation.sources))
            losses.append(paper_loss(network, _batch(image, scene, device)).item())
        if fmean(losses) < (_read(best)["loss"] if best.exists() else math.inf):
            save_whole(best, {"loss": fmean(losses), "network": network.state_dict()})

    def batches(first: int) -> Iterator[Batch]:
        rng = np.random.default_rng(first)
        for step in count(first):
            if step and step % VALIDATE_EVERY == 0:
                validate()
            yield _batch(*training.draw(rng), device)

    loss_of = partial(paper_loss, network)
    history = fit(network, batches, loss_of, plan.limit(SCHEDULE), checkpoints / "paper.pt", progress)
    if best.exists():
        validate()
        network.load_state_dict(_read(best)["network"])
    return history


def paper_loss(network: PaperTissueNetwork, batch: Batch) -> Tensor:
    """Distances count on glass too, where they are 0, and the two masks' losses are averaged."""
    tissue, pen, distances = network(batch["image"].permute(0, 3, 1, 2) / 255)
    marks = batch["marks"]
    known = marks & TISSUE_UNKNOWN == 0
    masks = mask_loss(tissue[:, 0], batch["tissue"], known)
    masks = masks + mask_loss(pen[:, 0], marks & PEN > 0, marks & PEN_UNKNOWN == 0)
    return masks / 2 + distance_loss(distances - batch["distances"], known[:, None].float())


def _batch(image: RGB, scene: Scene, device: torch.device) -> Batch:
    distances = distance_maps(scene.sections)[0] / DISTANCE_UNIT_PX
    arrays = {"image": image, "tissue": scene.sections > 0, "marks": scene.marks, "distances": distances}
    return {name: torch.tensor(array, device=device)[None] for name, array in arrays.items()}


def _read(path: Path) -> dict[str, Any]:
    return torch.load(path, map_location="cpu", weights_only=True)
