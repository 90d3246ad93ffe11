"""Fine-tunes a tissue model on a few corrected slides: first tissue and pen, then sections if they are still wrong."""

import copy
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch

from sectio.errors import ModelError
from sectio.models.card import ModelCard
from sectio.models.folder import ModelFolder
from sectio.progress import Progress
from sectio.tissue.model import TissueModel, load_network
from sectio.tissue.network import MOST_CORRECTIONS, TissueNetwork
from sectio.training.examples import counted
from sectio.training.plan import Plan, share_of
from sectio.training.tissue import mask_tuning, section_tuning
from sectio.training.tissue.evaluation import predict, score_slide
from sectio.training.tissue.overviews import Overview

MASKS_SHARE = 0.75


def tune(
    start: ModelFolder,
    overviews: Sequence[Overview],
    plan: Plan,
    device: torch.device,
    checkpoints: Path,
    progress: Progress,
) -> tuple[TissueNetwork, list[float]]:
    """The new network, and each step's loss on tissue and pen."""
    network = load_network(start)
    if settings_after_tuning(start.card)["corrections"] > MOST_CORRECTIONS:
        raise ModelError(
            f"'{start.card.name}' has been fine-tuned {MOST_CORRECTIONS} times, which is the limit. "
            "Start from the bundled model, with all your corrected slides."
        )

    def model() -> TissueModel:
        return TissueModel(network, start.card, start.identity(), device)

    def miscounted() -> int:
        current, slides = model(), counted(overviews, "Counting the sections", progress)
        return sum(score_slide(each, predict(current, each)).count_error or 0 for each in slides)

    schedule = share_of(plan.limit(mask_tuning.SCHEDULE), MASKS_SHARE)
    history = mask_tuning.tune_masks(network, model(), overviews, schedule, device, checkpoints / "masks.pt", progress)
    if before := miscounted():
        earlier = copy.deepcopy(network.centroids)
        schedule = share_of(plan.limit(section_tuning.SCHEDULE), 1 - MASKS_SHARE)
        section_tuning.tune_sections(
            network,
            overviews,
            schedule,
            device,
            checkpoints / "sections.pt",
            lambda _, done: progress("Learning the sections", done),
        )
        if miscounted() >= before:
            network.centroids = earlier
    return network, history.losses


def settings_after_tuning(card: ModelCard) -> dict[str, Any]:
    return card.settings | {"corrections": card.settings.get("corrections", 0) + 1}
