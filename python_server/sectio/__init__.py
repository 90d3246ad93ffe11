"""Outlines tissue, cross-sections, pen and artefacts on whole-slide images, and scores colorectal tumor."""

from typing import TYPE_CHECKING, Any

from sectio.api import load, segment
from sectio.errors import SectioError
from sectio.version import __version__

if TYPE_CHECKING:
    from sectio.exports.patch_dataset import Patches

__all__ = ["Patches", "SectioError", "__version__", "load", "segment"]


def __getattr__(name: str) -> Any:
    # It needs torch, which takes seconds to import.
    if name == "Patches":
        from sectio.exports.patch_dataset import Patches

        return Patches
    raise AttributeError(f"module 'sectio' has no attribute '{name}'")
