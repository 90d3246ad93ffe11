"""Refuses work that would not fit in memory, since the system would end the process without a word."""

from __future__ import annotations

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

import psutil

from sectio.errors import ResourceError

if TYPE_CHECKING:
    import torch

_CONTAINER_LIMIT = Path("/sys/fs/cgroup/memory.max")


def total_memory() -> int:
    """Of the machine, or of the container that this runs in."""
    total: int = psutil.virtual_memory().total
    with suppress(OSError, ValueError):
        total = min(total, int(_CONTAINER_LIMIT.read_text()))
    return total


def free_memory() -> int:
    return int(min(psutil.virtual_memory().available, total_memory() - psutil.Process().memory_info().rss))


def require_memory(needed: float, device: torch.device, subject: str, remedy: str) -> None:
    """CUDA is left to raise its own error, which can be recovered from."""
    if device.type != "cuda" and needed > (free := free_memory()):
        raise ResourceError(
            f"{subject} needs about {needed / 1e9:.1f} GB of memory, but {free / 1e9:.1f} GB is free. {remedy}"
        )
