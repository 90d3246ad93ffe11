# ruff: noqa
# type: ignore
# MOVED: import from the modules below.
from sectio.models.paper_networks import PAPER_CARD
