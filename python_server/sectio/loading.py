"""From a model's name or folder to a model that is ready to run, loaded once."""

from functools import lru_cache

import torch

from sectio.models.card import ModelIdentity
from sectio.models.folder import find_model
from sectio.options import Options
from sectio.tissue.maps import Predictor
from sectio.tissue.model import TissueModel
from sectio.tumor.model import TumorModel


def model_identities(options: Options) -> tuple[ModelIdentity, ...]:
    """Of the models that `options` chooses. Raises `ModelError` for an unknown one."""
    tumor = (find_model(options.tumor_model, "tumor").identity(),) if options.tumor_model else ()
    return find_model(options.model, "tissue").identity(), *tumor


def load_tissue_model(name_or_path: str, device: torch.device) -> Predictor:
    return _tissue_model(name_or_path, find_model(name_or_path, "tissue").identity(), device)


def load_tumor_model(name_or_path: str, device: torch.device) -> TumorModel:
    return _tumor_model(name_or_path, find_model(name_or_path, "tumor").identity(), device)


# The identity is part of the key, so that a folder whose model was replaced is read again.
@lru_cache(maxsize=4)
def _tissue_model(name_or_path: str, identity: ModelIdentity, device: torch.device) -> Predictor:
    return TissueModel.load(name_or_path, device)


@lru_cache(maxsize=4)
def _tumor_model(name_or_path: str, identity: ModelIdentity, device: torch.device) -> TumorModel:
    return TumorModel.load(name_or_path, device)
