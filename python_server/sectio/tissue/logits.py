# ruff: noqa
# type: ignore
# MOVED: import from the modules below.
from sectio.models.tissue_network import LOGIT_STEPS
