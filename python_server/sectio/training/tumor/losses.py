"""The two tasks' losses. `fit` is batch x classes x height x width: how well each class fits a pixel's label."""

import torch
from torch import Tensor
from torch.nn import functional

TINY = 1e-20
TEMPERATURE = 2.0
MARGIN = 3.0
"""The least lead, in logits, of an annotated class over the others."""
UNLABELLED_WEIGHT = 0.1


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
