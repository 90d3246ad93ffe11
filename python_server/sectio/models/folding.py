# ruff: noqa
# type: ignore
# MOVED: import from the modules below.
from sectio.models.devices import fold_normalization
