"""The training loop of every network and recipe. It resumes from its checkpoint after an interruption."""

import io
import math
import time
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

import torch
from torch import Tensor, nn

from sectio.errors import SectioError
from sectio.progress import Progress, ignore_progress

CHECKPOINT_SECONDS = 30
Batch = dict[str, Tensor]
LEAST_KERNEL_SIZE, VECTOR_SIZE = 0.02, 0.1


@dataclass(frozen=True)
class Schedule:
    """Training ends after `steps` or `minutes`, whichever comes first."""

    optimizer: Callable[[Iterable[nn.Parameter]], torch.optim.Optimizer]
    rate: Callable[[int, float], float]
    """The learning rate, given the step and the finished fraction."""
    steps: float = math.inf
    minutes: float = math.inf
    accumulate: int = 1
    """How many steps' gradients go into one update."""
    max_gradient_norm: float = math.inf

    def shortened(self, share: float) -> "Schedule":
        return replace(self, steps=self.steps * share, minutes=self.minutes * share)


@dataclass
class History:
    losses: list[float] = field(default_factory=list)
    seconds: float = 0.0

    def fraction(self, schedule: Schedule) -> float:
        return max(len(self.losses) / schedule.steps, self.seconds / 60 / schedule.minutes)


def warm_cosine(peak: float) -> Callable[[int, float], float]:
    return lambda step, fraction: peak * min(1, fraction / 0.03 + 0.01) * (1 + math.cos(math.pi * fraction)) / 2


def fit(
    network: nn.Module,
    batches: Callable[[int], Iterator[Batch]],
    loss_of: Callable[[Batch], Tensor],
    schedule: Schedule,
    checkpoint: Path,
    progress: Progress = ignore_progress,
) -> History:
    """Train `network` in place, in the mode that the caller left it in.

    `batches` gets the first step's number, to seed itself with, so that a resumed run sees new samples.
    """
    optimizer = schedule.optimizer(network.parameters())
    history = History()
    if checkpoint.exists():
        saved = torch.load(checkpoint, map_location="cpu", weights_only=True)
        network.load_state_dict(saved["network"])
        optimizer.load_state_dict(saved["optimizer"])
        history = History(saved["losses"], saved["seconds"])

    stream = batches(len(history.losses))
    saved_at = history.seconds
    started = time.monotonic() - history.seconds
    while (fraction := history.fraction(schedule)) < 1:
        progress("Training", fraction)
        loss = loss_of(next(stream))
        (loss / schedule.accumulate).backward()
        history.losses.append(loss.item())
        if not math.isfinite(history.losses[-1]):
            raise SectioError(f"Training diverged at step {len(history.losses)}: the loss is not a number.")
        if len(history.losses) % schedule.accumulate == 0:
            for group in optimizer.param_groups:
                group["lr"] = schedule.rate(len(history.losses), fraction)
            nn.utils.clip_grad_norm_(network.parameters(), schedule.max_gradient_norm)
            optimizer.step()
            optimizer.zero_grad()
        history.seconds = time.monotonic() - started
        if history.seconds - saved_at > CHECKPOINT_SECONDS or history.fraction(schedule) >= 1:
            save_whole(
                checkpoint, {"network": network.state_dict(), "optimizer": optimizer.state_dict(), **vars(history)}
            )
            saved_at = history.seconds
    return history


def save_whole(checkpoint: Path, state: dict[str, object]) -> None:
    checkpoint.parent.mkdir(parents=True, exist_ok=True)
    partial = checkpoint.with_suffix(".partial")
    # Through memory, since torch reports a full disk as a RuntimeError.
    buffer = io.BytesIO()
    torch.save(state, buffer)
    partial.write_bytes(buffer.getbuffer())
    partial.replace(checkpoint)


def relative_adam(parameters: Iterable[nn.Parameter]) -> torch.optim.Adam:
    """The optimizer of fine-tuning. Its rate is a share of each layer's typical weight, as those differ fiftyfold.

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
