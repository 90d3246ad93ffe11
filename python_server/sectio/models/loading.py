"""From a model's name or path to a model that is ready to run, loaded once."""

from collections.abc import Callable
from pathlib import Path
from threading import Condition
from typing import Any, TypeVar

import torch
from cachetools import LRUCache, cached
from torch import nn

from sectio.errors import ModelError
from sectio.models.card import ModelCard
from sectio.models.folder import BUNDLED, CARD, ModelFolder, find_model, list_models
from sectio.models.memory import require_memory
from sectio.models.paper_networks import (
    BYTES_PER_TUMOR_TILE,
    PAPER_TISSUE,
    PAPER_TUMOR,
    PaperTissueNetwork,
    PaperTumorNetwork,
)
from sectio.models.published import PinnedWeights, PublishedWeights, find_checkpoint, find_slidesegmenter, semicol
from sectio.models.tissue_network import ARCHITECTURE, TissueNetwork
from sectio.models.tumor_network import CompactUNet
from sectio.result import ModelIdentity, Task

Weights = ModelFolder | PublishedWeights
Model = TypeVar("Model")

ARCHITECTURES: dict[Task, dict[str, Callable[..., nn.Module]]] = {
    "tissue": {ARCHITECTURE: TissueNetwork, PAPER_TISSUE: PaperTissueNetwork},
    "tumor": {"compact-unet": CompactUNet, PAPER_TUMOR: PaperTumorNetwork},
}
"""Each is called with `classes`, a number, and the card's settings. It gives an OverviewNetwork or a TumorNetwork."""


def named_models() -> list[Weights]:
    """Those that need no path. Listing them downloads nothing."""
    return [*list_models(), semicol()]


def find_weights(name_or_path: str, task: Task) -> Weights:
    """A named model, a model's folder, or what a paper's authors published. Raises `ModelError` for anything else."""
    named = {weights.card.name: weights for weights in named_models() if weights.card.task == task}
    path, name = Path(name_or_path), name_or_path.strip().lower()
    is_folder = (path / CARD).is_file()
    if weights := named.get(name):
        if is_folder and path.resolve().parent != BUNDLED.resolve():
            raise ModelError(
                f"'{name_or_path}' is both a model that Sectio brings and a folder here. "
                f"For yours, give the whole path, {path.resolve()}. For Sectio's, rename the folder."
            )
        if isinstance(weights, PinnedWeights):
            weights.download()
        return weights
    if not is_folder and (published := (find_slidesegmenter if task == "tissue" else find_checkpoint)(name_or_path)):
        return published
    if not path.is_dir():
        raise ModelError(f"No {task} model '{name_or_path}': give a model's folder, or one of: {', '.join(named)}.")
    return find_model(name_or_path, task)


def is_heavy(card: ModelCard) -> bool:
    """Whether the network needs many times a job's share of memory."""
    return card.architecture in (PAPER_TISSUE, PAPER_TUMOR)


def build_network(card: ModelCard) -> Any:
    """The card's architecture, with random weights."""
    if card.architecture not in ARCHITECTURES[card.task]:
        raise ModelError(f"The model '{card.name}' has an unknown architecture, '{card.architecture}'.")
    try:
        return ARCHITECTURES[card.task][card.architecture](classes=len(card.classes), **card.settings)
    except (TypeError, ValueError, IndexError, RuntimeError) as error:
        raise ModelError(f"The model '{card.name}' has settings that do not fit its architecture: {error}.") from error


def load_network(weights: Weights) -> Any:
    """Still fit for training."""
    network = build_network(weights.card)
    weights.load_weights(network)
    return network


def load_model(
    kind: Callable[[Any, ModelCard, ModelIdentity, torch.device], Model],
    name_or_path: str,
    task: Task,
    device: torch.device,
) -> Model:
    """Kept by identity and not by name, so that a folder whose model was replaced is read again."""
    return _loaded(kind, find_weights(name_or_path, task), device)


@cached(LRUCache(8), lambda kind, weights, device: (kind, weights.identity(), device), condition=Condition())
def _loaded(kind: Callable[..., Any], weights: Weights, device: torch.device) -> Any:
    if weights.card.architecture == PAPER_TUMOR:
        require_memory(BYTES_PER_TUMOR_TILE, device, f"The model '{weights.card.name}'", "Use the bundled model.")
    return kind(load_network(weights), weights.card, weights.identity(), device)
