"""The optimizer of networks that start from random weights."""

from collections.abc import Iterable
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
        self.kernels = [each for each in parameters if each.ndim == 4 and len(each) >= least_rows]

    @torch.no_grad()
    def step(self, closure: Any = None) -> None:  # type: ignore[override]
        rate, decay = self.param_groups[0]["lr"], self.param_groups[0]["weight_decay"]
        for kernel in self.kernels:
            if kernel.grad is None:
                continue
            # AdamW's loader expects a step in every state.
            state = self.state[kernel] = self.state[kernel] or {"step": 0, "mean": torch.zeros_like(kernel)}
            state["mean"].lerp_(kernel.grad, 1 - self.momentum)
            direction = _orthogonalized(kernel.grad.lerp(state["mean"], self.momentum).flatten(1))
            length = rate * max(direction.shape) ** 0.5 / 5
            kernel.mul_(1 - rate * decay).sub_(direction.view(kernel.shape), alpha=length)
            kernel.grad = None
        super().step()


def _orthogonalized(matrix: Tensor) -> Tensor:
    """Five Newton-Schulz steps bring every singular value near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonalized(matrix.T).T.contiguous()
    matrix = (matrix / (matrix.norm() + 1e-12)).to(fastest_dtype(matrix.device))
    for _ in range(5):
        gram = matrix @ matrix.T
        matrix = torch.addmm(matrix, torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315), matrix, beta=3.4445)
    return matrix
