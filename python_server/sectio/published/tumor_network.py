# ruff: noqa
# type: ignore
# MOVED: import from the modules below.
from sectio.models.paper_networks import PAPER_TUMOR as ARCHITECTURE
from sectio.models.paper_networks import PAPER_TUMOR_UM_PER_PX as UM_PER_PX
from sectio.models.paper_networks import PaperTumorNetwork
