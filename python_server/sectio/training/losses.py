"""The losses of both tasks.

Tissue has those of HoVer-Net: Dice and cross-entropy for masks, and the error of distances and of their gradients.
For tumor, `fit` is batch x classes x height x width: how well each class fits a pixel's label.
"""

from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import functional

CROSS_ENTROPY_WEIGHT = 10
TINY = 1e-20
TEMPERATURE = 2.0
MARGIN = 3.0
"""The least lead, in logits, of an annotated class over the others."""
UNLABELLED_WEIGHT = 0.1


def mask_loss(logits: Tensor, truth: Tensor, known: Tensor) -> Tensor:
    """All three are N x H x W. `known` may hold weights."""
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


def set_cross_entropy(logits: Tensor, fit: Tensor) -> Tensor:
    """Minus the log of the probability of a pixel's set of classes, averaged over the labelled pixels.

    For a set of one class this is the usual cross-entropy.
    """
    labelled = fit.amax(1) > 0
    losses = -((logits.softmax(1) * fit).sum(1) + TINY).log()
    return (losses * labelled).sum() / labelled.sum().clamp(min=1)


def corrected_loss(logits: Tensor, earlier: Tensor, fit: Tensor) -> Tensor:
    """The divergence from `earlier` logits, in which a label's classes are raised just enough to lead.

    Cross-entropy would push the other classes down without end, even where the answer is right already.
    """
    allowed = fit > 0
    best, rival = (earlier.masked_fill(others, -1e4).amax(1, keepdim=True) for others in (~allowed, allowed))
    taught = torch.where(allowed, earlier + (rival + MARGIN - best).relu(), earlier)
    # Both are softened, so that the order of the unlikely classes counts.
    new, wanted = ((each / TEMPERATURE).log_softmax(1) for each in (logits, taught))
    divergence = functional.kl_div(new, wanted, reduction="none", log_target=True).sum(1)
    return TEMPERATURE**2 * (divergence * torch.where(allowed.any(1), 1, UNLABELLED_WEIGHT)).mean()


def detection_targets(weak: Tensor, tumor_fit: Tensor, surely_tumor: Tensor) -> Tensor:
    """For each crop its weak label; else 1 if it shows tumor, 0 if no label allows tumor, and -1 if unknown."""
    dense = torch.where(surely_tumor.flatten(1).any(1), 1.0, -(tumor_fit.flatten(1) > 0).any(1).float())
    return torch.where(weak >= 0, weak, dense)


def detection_loss(logits: Tensor, targets: Tensor) -> Tensor:
    known = targets >= 0
    losses = functional.binary_cross_entropy_with_logits(logits, targets.clamp(min=0), reduction="none")
    return (losses * known).sum() / known.sum().clamp(min=1)
