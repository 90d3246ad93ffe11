# ruff: noqa
# type: ignore
# MOVED: import from the modules below.
from sectio.models.published import paper_thresholds
