"""The two tasks' losses. `fit` is batch x classes x height x width: how well each class fits a pixel's label."""

import torch
from torch import Tensor
from torch.nn import functional

TINY = 1e-20
TEMPERATURE = 2.0


def set_cross_entropy(logits: Tensor, fit: Tensor) -> Tensor:
    """Minus the log of the probability of a pixel's set of classes, averaged over the labelled pixels.

    For a set of one class this is the usual cross-entropy.
    """
    labelled = fit.amax(1) > 0
    losses = -((logits.softmax(1) * fit).sum(1) + TINY).log()
    return (losses * labelled).sum() / labelled.sum().clamp(min=1)


def distillation_loss(logits: Tensor, taught: Tensor) -> Tensor:
    """The divergence from a teacher's logits. Both are softened, so that the order of the unlikely classes counts."""
    student, teacher = ((each.float() / TEMPERATURE).log_softmax(1) for each in (logits, taught))
    return TEMPERATURE**2 * functional.kl_div(student, teacher, reduction="none", log_target=True).sum(1).mean()


def detection_targets(weak: Tensor, tumor_fit: Tensor, surely_tumor: Tensor) -> Tensor:
    """For each crop its weak label; else 1 if it shows tumor, 0 if no label allows tumor, and -1 if unknown."""
    dense = torch.where(surely_tumor.flatten(1).any(1), 1.0, -(tumor_fit.flatten(1) > 0).any(1).float())
    return torch.where(weak >= 0, weak, dense)


def detection_loss(logits: Tensor, targets: Tensor) -> Tensor:
    known = targets >= 0
    losses = functional.binary_cross_entropy_with_logits(logits, targets.clamp(min=0), reduction="none")
    return (losses * known).sum() / known.sum().clamp(min=1)
