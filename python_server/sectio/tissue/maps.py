# ruff: noqa
# type: ignore
# MOVED: import from the modules below.
from sectio.tissue.model import TissueMaps, tidy_tissue
from sectio.tissue.model import TissueModel as Predictor
from sectio.tissue.model import tidy_mark as tidy_pen
