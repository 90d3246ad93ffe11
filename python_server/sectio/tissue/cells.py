# ruff: noqa
# type: ignore
# MOVED: import from the modules below.
from sectio.models.tissue_network import coarsening
from sectio.models.unet import SEAM_REACH_CELLS
