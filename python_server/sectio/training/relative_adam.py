"""The optimizer of fine-tuning."""

from collections.abc import Iterable

import torch
from torch import nn

LEAST_KERNEL_SIZE, VECTOR_SIZE = 0.02, 0.1


def relative_adam(parameters: Iterable[nn.Parameter]) -> torch.optim.Adam:
    """Its rate is a share of each layer's typical weight, since those of a trained network differ fiftyfold.

    The rate must be set anew before each step, as `fit` does.
    """
    groups = [
        {"params": [each], "size": max(each.std().item(), LEAST_KERNEL_SIZE) if each.ndim > 1 else VECTOR_SIZE}
        for each in parameters
    ]
    optimizer = torch.optim.Adam(groups, betas=(0.9, 0.99))

    def scale(*_: object) -> None:
        for group in optimizer.param_groups:
            group["lr"] *= group["size"]

    optimizer.register_step_pre_hook(scale)
    return optimizer
