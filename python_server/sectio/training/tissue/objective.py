"""What the overview's two networks learn from a batch. The losses are those of HoVer-Net."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from sectio.models.tissue_network import TissueNetwork
from sectio.models.unet import MASK_STRIDE, darkness
from sectio.training.loop import Batch
from sectio.training.losses import distance_loss, mask_loss
from sectio.training.tissue.scene import MARK_BITS, TISSUE_UNKNOWN


def targets(batch: Batch, classes: Sequence[str]) -> tuple[Tensor, Tensor]:
    """Each class's share of each logit's pixels, and where that is known. A mark that scenes lack is known nowhere."""
    marks, truth, known = batch["marks"], [batch["tissue"]], [batch["marks"] & TISSUE_UNKNOWN == 0]
    for name in classes[1:]:
        present, unknown = MARK_BITS.get(name, (0, 0))
        truth.append(marks & present > 0)
        known.append((marks & unknown == 0) & (name in MARK_BITS))
    shares, known_shares = (functional.avg_pool2d(torch.stack(each, 1).float(), MASK_STRIDE) for each in (truth, known))
    return shares, known_shares == 1


def masks_loss(logits: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    return torch.stack(
        [mask_loss(*each) for each in zip(logits.unbind(1), truth.unbind(1), known.unbind(1), strict=True)]
    ).sum()


def sections_loss(network: TissueNetwork, batch: Batch) -> Tensor:
    distances, seams = network.centroids(darkness(batch["coarse_image"]), batch["coarse_tissue"][:, None] / 255)
    # Errors count relative to the section's size, and beyond a tenth of it only linearly. Plain squares would let
    # one resection drown out every biopsy, and would put a doubtful fragment's vote halfway between two sections.
    size = batch["areas"].sqrt()[:, None] + 4
    errors = (distances - batch["distances"]) / (size / 2)
    loss = 2 * distance_loss(errors, batch["in_section"][:, None] / size, _huber)
    # A seam through tissue is shorter than one over glass, and much harder.
    return loss + 1.5 * mask_loss(seams[:, 0], batch["seams"], batch["near_tissue"] + 1.5 * batch["in_section"])


def _huber(errors: Tensor) -> Tensor:
    return functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none", beta=0.1)
