# ruff: noqa
# type: ignore
# MOVED: import from the modules below.
from sectio.models.paper_networks import DISTANCE_UNIT_PX, PaperTissueNetwork
from sectio.models.paper_networks import PAPER_TISSUE as ARCHITECTURE
