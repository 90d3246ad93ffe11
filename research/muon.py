"""The optimizer of networks that start from random weights."""

from collections.abc import Iterable
from itertools import groupby
from typing import Any

import torch
from torch import Tensor, nn

from sectio.models.devices import fastest_dtype

LEAST_ROWS = 16
"""Smaller layers are outputs, whose few directions are not equally worth a step."""


class Muon(torch.optim.AdamW):
    """Jordan et al.'s Muon (2024) for convolutions, and AdamW for the rest. torch's own takes only matrices.

    It steps equally far in every direction of a layer's momentum, scaled so that both parts share one rate.
    """

    def __init__(
        self,
        parameters: Iterable[nn.Parameter],
        weight_decay: float,
        momentum: float = 0.95,
        least_rows: int = LEAST_ROWS,
    ) -> None:
        parameters = list(parameters)
        super().__init__(parameters, betas=(0.9, 0.99), weight_decay=weight_decay)
        self.momentum = momentum
        self.kernels = sorted(
            (each for each in parameters if each.ndim == 4 and len(each) >= least_rows), key=Tensor.size
        )

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        rate, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        # Kernels of one shape go together, since a GPU spends its time on starting so many small steps.
        for _, alike in groupby((each for each in self.kernels if each.grad is not None), key=Tensor.size):
            kernels, directions = list(alike), []
            for kernel in kernels:
                assert kernel.grad is not None
                # AdamW's loader expects a step in every state.
                state = self.state[kernel] = self.state[kernel] or {"step": 0, "mean": torch.zeros_like(kernel)}
                state["mean"].lerp_(kernel.grad, 1 - self.momentum)
                directions.append(kernel.grad.lerp(state["mean"], self.momentum))
                kernel.grad = None
            for kernel, direction in zip(kernels, _orthogonalized(torch.stack(directions).flatten(2)), strict=True):
                length = rate * max(direction.shape) ** 0.5 / 5
                kernel.mul_(1 - rate * decay).sub_(direction.reshape(kernel.shape), alpha=length)
        super().step()


def _orthogonalized(matrices: Tensor) -> Tensor:
    """Five Newton-Schulz steps bring every singular value near 1."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalized(matrices.mT).mT
    matrices = (matrices / (matrices.norm(dim=(1, 2), keepdim=True) + 1e-12)).to(fastest_dtype(matrices.device))
    for _ in range(5):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=-4.775, alpha=2.0315), matrices, beta=3.4445)
    return matrices
