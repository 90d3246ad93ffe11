"""Outlines tissue, pen marks and cross-sections on whole-slide images, and scores colorectal tumor."""

from sectio.api import segment
from sectio.errors import SectioError
from sectio.version import __version__

__all__ = ["SectioError", "__version__", "segment"]
