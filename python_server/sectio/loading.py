# ruff: noqa
# type: ignore
# MOVED: import from the modules below.
from sectio.models.loading import Weights, find_weights, load_model
from sectio.models.loading import load_network as load_tumor_network
from sectio.tissue.model import load_tissue_model
from sectio.tumor.model import TumorModel


def load_tumor_model(name, device):
    return load_model(TumorModel, name, "tumor", device)
