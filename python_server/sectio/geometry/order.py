# ruff: noqa
# type: ignore
# MOVED: import from the modules below.
from sectio.geometry.polygons import reading_order
