"""A GPU learns faster than the processors can draw scenes. So each batch is shown several times, never twice alike."""

from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import torch
from numpy.random import Generator
from torch import Tensor

from sectio.models.tissue_network import GLASS_LEVEL
from sectio.training.loop import Batch

KEPT = 400
SLACK_PX = 16
"""Close-ups are drawn this much larger, so that each showing falls differently on the network's grids."""
CLOSE_UP = ("image", "tissue", "marks")


def replayed(fresh: Iterator[Batch], together: int, device: torch.device, rng: Generator) -> Iterator[Batch]:
    """Each batch joins `together` of the latest fresh ones. After the first, it never waits for one."""
    kept: deque[Batch] = deque(maxlen=KEPT)
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, fresh)
        while True:
            if coming.done() or not kept:
                kept.append({name: tensor.to(device, non_blocking=True) for name, tensor in coming.result().items()})
                coming = pool.submit(next, fresh)
            parts = [reoriented(kept[index], rng) for index in rng.integers(len(kept), size=together)]
            batch = {name: torch.cat([part[name] for part in parts]) for name in parts[0]}
            yield batch | {name: _restained(batch[name]) for name in ("image", "coarse_image") if name in batch}


def reoriented(batch: Batch, rng: Generator) -> Batch:
    """Shifted, flipped and turned."""
    top, left = rng.integers(SLACK_PX, size=2)
    down, right, turned = rng.random(3) < 0.5
    changed = {}
    for name, tensor in batch.items():
        if name == "distances":
            x, y = tensor[:, 0] * (-1 if right else 1), tensor[:, 1] * (-1 if down else 1)
            tensor = torch.stack((y, x) if turned else (x, y), dim=3)
        if name in CLOSE_UP:
            tensor = tensor[:, top : top - SLACK_PX, left : left - SLACK_PX]
        tensor = tensor.flip([axis for axis, flipped in ((1, down), (2, right)) if flipped])
        tensor = tensor.transpose(1, 2) if turned else tensor
        changed[name] = tensor.permute(0, 3, 1, 2) if name == "distances" else tensor
    return changed


def _restained(images: Tensor) -> Tensor:
    """Each channel's density grows or shrinks a little, and the glass stays."""
    shared, own = (torch.randn(len(images), 1, 1, channels, device=images.device) for channels in (1, 3))
    strength = (0.08 * shared + 0.035 * own).exp()
    return (images / GLASS_LEVEL).pow_(strength).mul_(GLASS_LEVEL).round_().clamp_(max=255).byte()
