"""From a model's name or path to a model that is ready to run, loaded once."""

from pathlib import Path
from threading import Condition

import torch
from cachetools import LRUCache, cached

from sectio.models.card import ModelIdentity, Task
from sectio.models.devices import use_huge_pages
from sectio.models.folder import CARD, ModelFolder, find_model
from sectio.models.memory import require_memory
from sectio.models.tumor_network import TumorNetwork
from sectio.options import Options
from sectio.published import tissue_network, tumor_network
from sectio.published.semicol import find_checkpoint
from sectio.published.slidesegmenter import find_slidesegmenter
from sectio.published.tissue_model import PaperTissueModel
from sectio.published.weights import PublishedWeights
from sectio.tissue.maps import Predictor
from sectio.tissue.model import TissueModel, load_network
from sectio.tumor.model import ARCHITECTURES, TumorModel, build_network

Weights = ModelFolder | PublishedWeights


def find_weights(name_or_path: str, task: Task) -> Weights:
    """A bundled model, a model's folder, or what a paper's authors published. Raises `ModelError` for anything else."""
    if (Path(name_or_path) / CARD).is_file() or name_or_path.lower() in (Options.model, "colorectal"):
        return find_model(name_or_path, task)
    find_published = find_slidesegmenter if task == "tissue" else find_checkpoint
    return find_published(name_or_path) or find_model(name_or_path, task)


def load_tissue_model(name_or_path: str, device: torch.device) -> Predictor:
    return _tissue_model(find_weights(name_or_path, "tissue"), device)


def load_tumor_model(name_or_path: str, device: torch.device) -> TumorModel:
    return _tumor_model(find_weights(name_or_path, "tumor"), device)


def load_tumor_network(weights: Weights) -> TumorNetwork:
    """Still fit for training."""
    network = build_network(weights.card, ARCHITECTURES | {tumor_network.ARCHITECTURE: tumor_network.PaperTumorNetwork})
    weights.load_weights(network)
    return network


def _by_identity(weights: Weights, device: torch.device) -> tuple[ModelIdentity, torch.device]:
    """Not by name, so that a folder whose model was replaced is read again."""
    return weights.identity(), device


@cached(LRUCache(4), _by_identity, condition=Condition())
def _tissue_model(weights: Weights, device: torch.device) -> Predictor:
    if isinstance(weights, ModelFolder) and weights.card.architecture != tissue_network.ARCHITECTURE:
        return TissueModel(load_network(weights), weights.card, weights.identity(), device)
    use_huge_pages()
    model = PaperTissueModel(weights.card, weights.identity(), device)
    weights.load_weights(model.network)
    return model


@cached(LRUCache(4), _by_identity, condition=Condition())
def _tumor_model(weights: Weights, device: torch.device) -> TumorModel:
    if weights.card.architecture == tumor_network.ARCHITECTURE:
        subject = f"The model '{weights.card.name}'"
        require_memory(tumor_network.BYTES_PER_TILE, device, subject, "Use the bundled model.")
    return TumorModel(load_tumor_network(weights), weights.card, weights.identity(), device)
