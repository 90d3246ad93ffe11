"""The losses of HoVer-Net: Dice and cross-entropy for masks, and the error of distances and of their gradients."""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

from sectio.tissue.network import MASK_STRIDE, TissueNetwork, darkness
from sectio.training.loop import Batch
from sectio.training.tissue.scene import PEN, PEN_UNKNOWN, TISSUE_UNKNOWN

CROSS_ENTROPY_WEIGHT = 10


def mask_loss(logits: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    """All three are N x H x W."""
    truth, known = truth.float(), known.float()
    cross_entropy = functional.binary_cross_entropy_with_logits(logits, truth, known, reduction="sum")
    predicted = logits.sigmoid() * known
    dice = (2 * (predicted * truth).sum() + 1) / (predicted.sum() + (truth * known).sum() + 1)
    return 1 - dice + CROSS_ENTROPY_WEIGHT * cross_entropy / known.sum().clamp(min=1)


def distance_loss(errors: Tensor, weights: Tensor, penalty: Callable[[Tensor], Tensor] = torch.square) -> Tensor:
    """`errors` is predicted minus true distance, N x 2 x H x W. `weights` is N x 1 x H x W, and 0 off the tissue."""
    loss = (penalty(errors) * weights).sum()
    for axis in (2, 3):
        length = weights.shape[axis] - 1
        both_inside = torch.minimum(weights.narrow(axis, 0, length), weights.narrow(axis, 1, length))
        loss = loss + (penalty(errors.diff(dim=axis)) * both_inside).sum()
    return loss / weights.sum().clamp(min=1e-6)


def _huber(errors: Tensor) -> Tensor:
    return functional.smooth_l1_loss(errors, torch.zeros_like(errors), reduction="none", beta=0.1)


def _pooled(mask: Tensor) -> Tensor:
    return functional.avg_pool2d(mask.float(), MASK_STRIDE)


def masks_loss(logits: Tensor, batch: Batch) -> Tensor:
    """Of tissue and pen together, at the logits' resolution."""
    marks = batch["marks"]
    loss = mask_loss(logits[:, 0], _pooled(batch["tissue"]), _pooled(marks & TISSUE_UNKNOWN == 0) == 1)
    return loss + mask_loss(logits[:, 1], _pooled(marks & PEN > 0), _pooled(marks & PEN_UNKNOWN == 0) == 1)


def network_loss(network: TissueNetwork, batch: Batch) -> Tensor:
    logits = network.masks(darkness(batch["image"])).float().contiguous()
    return masks_loss(logits, batch) + sections_loss(network, batch)


def sections_loss(network: TissueNetwork, batch: Batch) -> Tensor:
    distances, seams = network.centroids(darkness(batch["coarse_image"]), batch["coarse_tissue"][:, None] / 255)
    # Errors count relative to the section's size, and beyond a tenth of it only linearly. Plain squares would let
    # one resection drown out every biopsy, and would put a doubtful fragment's vote halfway between two sections.
    size = batch["areas"].sqrt()[:, None] + 4
    errors = (distances - batch["distances"]) / (size / 2)
    loss = 2 * distance_loss(errors, batch["in_section"][:, None] / size, _huber)
    return loss + 1.5 * mask_loss(seams[:, 0], batch["seams"], batch["near_tissue"])
