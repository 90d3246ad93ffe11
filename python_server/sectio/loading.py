"""From a model's name or path to a model that is ready to run, loaded once."""

from functools import lru_cache
from pathlib import Path

import torch

from sectio.models.card import ModelIdentity, Task
from sectio.models.folder import CARD, ModelFolder, find_model
from sectio.models.memory import require_memory
from sectio.options import Options
from sectio.published import tissue_network, tumor_network
from sectio.published.semicol import find_checkpoint
from sectio.published.slidesegmenter import find_slidesegmenter
from sectio.published.tissue_model import PaperTissueModel
from sectio.published.weights import PublishedWeights
from sectio.tissue.maps import Predictor
from sectio.tissue.model import TissueModel
from sectio.tumor.model import ARCHITECTURES, TumorModel, build_network
from sectio.tumor.network import TumorNetwork

Weights = ModelFolder | PublishedWeights


def find_weights(name_or_path: str, task: Task) -> Weights:
    """A bundled model, a model's folder, or what a paper's authors published. Raises `ModelError` for anything else."""
    if (Path(name_or_path) / CARD).is_file() or name_or_path.lower() in (Options.model, "colorectal"):
        return find_model(name_or_path, task)
    find_published = find_slidesegmenter if task == "tissue" else find_checkpoint
    return find_published(name_or_path) or find_model(name_or_path, task)


def load_tissue_model(name_or_path: str, device: torch.device) -> Predictor:
    return _tissue_model(name_or_path, find_weights(name_or_path, "tissue").identity(), device)


def load_tumor_model(name_or_path: str, device: torch.device) -> TumorModel:
    return _tumor_model(name_or_path, find_weights(name_or_path, "tumor").identity(), device)


def load_tumor_network(weights: Weights) -> TumorNetwork:
    """Still fit for training."""
    network = build_network(weights.card, ARCHITECTURES | {tumor_network.ARCHITECTURE: tumor_network.PaperTumorNetwork})
    weights.load_weights(network)
    return network


# The identity is part of the key, so that a folder whose model was replaced is read again.
@lru_cache(maxsize=4)
def _tissue_model(name_or_path: str, identity: ModelIdentity, device: torch.device) -> Predictor:
    weights = find_weights(name_or_path, "tissue")
    if weights.card.architecture != tissue_network.ARCHITECTURE:
        return TissueModel.load(name_or_path, device)
    model = PaperTissueModel(weights.card, identity, device)
    weights.load_weights(model.network)
    return model


@lru_cache(maxsize=4)
def _tumor_model(name_or_path: str, identity: ModelIdentity, device: torch.device) -> TumorModel:
    weights = find_weights(name_or_path, "tumor")
    if weights.card.architecture != tumor_network.ARCHITECTURE:
        return TumorModel.load(name_or_path, device)
    require_memory(tumor_network.BYTES_PER_TILE, device, f"The model '{identity.name}'", "Use the bundled model.")
    return TumorModel(load_tumor_network(weights), weights.card, identity, device)
