# ruff: noqa
# type: ignore
# MOVED: import from the modules below.
from sectio.geometry.raster import nearest_label
