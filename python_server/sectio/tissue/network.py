# ruff: noqa
# type: ignore
# MOVED: import from the modules below.
from sectio.models.tissue_network import ARCHITECTURE, MOST_CORRECTIONS, TissueNetwork
from sectio.models.unet import *
