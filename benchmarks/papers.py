"""The bare networks of the two papers and of GrandQC, in float32. Weights do not change speed, so they are random."""

import time
from collections.abc import Callable

import torch
from torch import Tensor

from benchmarks import Figures
from sectio.models.devices import use_huge_pages
from sectio.models.paper_networks import PaperTissueNetwork, PaperTumorNetwork
from sectio.result.classes import SEMICOL_CLASSES

SIDE_PX = 1024
GRANDQC_TILE_PX = 512


def measure_papers() -> Figures:
    """Seconds for a million pixels of output."""
    # Here, so that it adds nothing to the memory of the other measurements' processes.
    from segmentation_models_pytorch import UnetPlusPlus

    use_huge_pages()
    grandqc = UnetPlusPlus("timm-efficientnet-b0", encoder_weights=None, classes=2).eval()
    tissue, tumor = PaperTissueNetwork().eval(), PaperTumorNetwork(len(SEMICOL_CLASSES)).eval()
    return {
        "grandqc": _per_megapixel(grandqc, GRANDQC_TILE_PX, runs=4),
        "tissue": _per_megapixel(lambda rgb: tissue(rgb)[0], SIDE_PX),
        "tumor": _per_megapixel(tumor.segment, tumor.input_side(SIDE_PX + 2 * tumor.trim)),
    }


@torch.inference_mode()
def _per_megapixel(network: Callable[[Tensor], Tensor], side: int, runs: int = 2) -> float:
    """The fastest run, since the first also compiles the kernels."""
    rgb = torch.rand(1, 3, side, side)
    seconds = []
    for _ in range(runs):
        start = time.perf_counter()
        output = network(rgb)
        seconds.append(time.perf_counter() - start)
    return min(seconds) / (output[0, 0].numel() / 1e6)
