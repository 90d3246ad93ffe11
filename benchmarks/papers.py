"""The two papers' bare networks, in float32. Their speed does not depend on their weights, so these are random."""

import time
from collections.abc import Callable

import torch
from torch import Tensor

from benchmarks import Figures
from sectio.models.devices import use_huge_pages
from sectio.models.paper_networks import PaperTissueNetwork, PaperTumorNetwork
from sectio.result.classes import SEMICOL_CLASSES

SIDE_PX = 1024


def measure_papers() -> Figures:
    """Seconds for a million pixels of output."""
    use_huge_pages()
    tissue, tumor = PaperTissueNetwork().eval(), PaperTumorNetwork(len(SEMICOL_CLASSES)).eval()
    return {
        "tissue": _per_megapixel(lambda rgb: tissue(rgb)[0], SIDE_PX),
        "tumor": _per_megapixel(tumor.segment, tumor.input_side(SIDE_PX + 2 * tumor.trim)),
    }


@torch.inference_mode()
def _per_megapixel(network: Callable[[Tensor], Tensor], side: int) -> float:
    """The faster of two runs, since the first also compiles the kernels."""
    rgb = torch.rand(1, 3, side, side)
    seconds = []
    for _ in range(2):
        start = time.perf_counter()
        output = network(rgb)
        seconds.append(time.perf_counter() - start)
    return min(seconds) / (output[0, 0].numel() / 1e6)
