# ruff: noqa
# type: ignore
# MOVED: import from the modules below.
from sectio.options import WHOLE_SLIDE, FixedSection, Scope
