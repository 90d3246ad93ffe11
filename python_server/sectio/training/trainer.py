"""One training run from start to end, whatever its task and recipe: train, compare, and only then publish the model.

Until then the model's folder holds checkpoints, which only the very same run resumes.
"""

import hashlib
import json
import math
import shutil
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Any, ClassVar

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import Tensor, nn

from sectio.errors import ModelError, ResourceError, SectioError
from sectio.models.card import CUT_OFF, DataCredit, ModelCard
from sectio.models.devices import is_out_of_memory
from sectio.models.folder import CARD, WEIGHTS, save_card, save_model
from sectio.models.loading import find_weights
from sectio.progress import Progress
from sectio.result import Task
from sectio.training.comparison import Comparison, Evaluation, compare, write_comparison
from sectio.training.config import Recipe, TrainingConfig
from sectio.training.loop import Batch, Schedule, fit

STATE = ".training"
Batches = Callable[[np.random.Generator], Iterator[Batch]]
Loss = Callable[[Batch], Tensor]


@dataclass(frozen=True)
class Trained:
    card: ModelCard
    network: nn.Module
    losses: Sequence[float]


@dataclass(frozen=True)
class Fitter:
    """What every recipe works with."""

    config: TrainingConfig
    device: torch.device
    checkpoints: Path
    progress: Progress

    def fit(
        self, network: nn.Module, batches: Batches, loss: Loss, schedule: Schedule, name: str, stage: str = "Training"
    ) -> list[float]:
        """Trains `network` in place, or resumes from the checkpoint of that `name`. Gives each step's loss."""

        def seeded(step: int) -> Iterator[Batch]:
            return batches(np.random.default_rng(step))

        checkpoint = self.checkpoints / f"{name}.pt"
        return fit(network, seeded, loss, schedule, checkpoint, lambda _, done: self.progress(stage, done)).losses


class Trainer(ABC):
    """Data for one task, divided into what is learned from and what is held out."""

    task: ClassVar[Task]
    config: TrainingConfig
    device: torch.device

    @abstractmethod
    def fingerprint(self) -> str: ...

    @abstractmethod
    def train(self, checkpoints: Path, progress: Progress) -> Trained: ...

    @abstractmethod
    def evaluate(self, model: str, progress: Progress) -> Evaluation: ...

    @abstractmethod
    def title(self) -> str:
        """Says what was held out."""

    def new_card(self, base: ModelCard, slides: int, **changes: Any) -> ModelCard:
        """With the network of `base`. It names no slide, since a model may be sent to others.

        Fine-tuning inherits the credit, but nothing that was measured on the earlier weights, such as their cut-off.
        """
        tuned = self.config.recipe == Recipe.FINE_TUNE
        credit = DataCredit(source=f"{slides} slides of the user's", labelled_by="The user", terms="The user's")
        return ModelCard(
            **base.model_dump(include={"name", "task", "architecture", "settings", "um_per_px", "classes"}) | changes,
            description=f"Fine-tuned from '{base.name}'." if tuned else "Trained with the paper recipe.",
            thresholds={name: value for name, value in base.thresholds.items() if name != CUT_OFF},
            training_data=tuple(dict.fromkeys([*(base.training_data if tuned else ()), credit])),
        )


def run_training(
    trainer: Trainer, out: Path, notices: Sequence[str], progress: Progress, notify: Callable[[str], None]
) -> Comparison:
    """Leaves the model in `out`, even one that is no better, and its report beside it. `notices` go into that."""
    out, config, device = out.resolve(), trainer.config, trainer.device.type.upper()
    start = find_weights(config.start, trainer.task).identity()
    run = asdict(config) | {"task": trainer.task, "start": start.sha256, "slides or labels": trainer.fingerprint()}
    with workspace(out, run) as checkpoints:
        if any(checkpoints.glob("*.pt")):
            notify("Resuming the interrupted run.")
        candidate = checkpoints / "candidate"
        shutil.rmtree(candidate, ignore_errors=True)
        try:
            trained = trainer.train(checkpoints, progress)
            # What is judged is the model as it is stored, with rounded weights.
            card = save_model(candidate, trained.card.model_copy(update={"name": out.name}), trained.network).card
            before = trainer.evaluate(config.start, lambda _, done: progress("Checking the old model", done))
            after = trainer.evaluate(str(candidate), lambda _, done: progress("Checking the new model", done))
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            advice = "Close other programs, or use fewer slides" if device == "CPU" else "Free it, or use the CPU"
            raise ResourceError(f"The {device} ran out of memory while training. {advice}.") from error

        comparison = compare(before, after, start.name, trainer.title())
        report = comparison.report + _course(trained.losses, device)
        folder = write_comparison(out, "\n".join([report, "", *notices, ""]), before, after)
        accuracy = {name: round(value, 4) for name, value in after.figures.items() if math.isfinite(value)}
        save_card(candidate, card.model_copy(update={"accuracy": accuracy}))
        for name in (WEIGHTS, CARD):
            (candidate / name).replace(out / name)
    return Comparison(comparison.improved, f"{report}\nModel:      {out}\nComparison: {folder}")


def _course(losses: Sequence[float], device: str) -> str:
    if not (fifth := math.ceil(len(losses) / 5)):
        return ""
    return (
        f"\nTraining took {len(losses):,} steps on the {device}. The mean loss was "
        f"{fmean(losses[:fifth]):.3f} in the first fifth of them, and {fmean(losses[-fifth:]):.3f} in the last."
    )


def check_free(out: Path) -> None:
    if (out / CARD).exists():
        raise ModelError(f"{out} already holds a model, and a model is never overwritten. Choose another name.")
    if out.exists() and not (out.is_dir() and ((out / STATE).is_dir() or not any(out.iterdir()))):
        raise SectioError(f"{out} exists and is not an empty folder. Choose another name for the model.")


@contextmanager
def workspace(out: Path, run: Mapping[str, object]) -> Iterator[Path]:
    """Yields the folder for checkpoints. It stays if the run is cut short with something to resume from."""
    check_free(out)
    state, earlier = out / STATE, {}
    state.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(state / "lock").acquire(timeout=0)
    except Timeout:
        raise SectioError(f"Another run is training {out}. Wait for it, or choose another name.") from None
    try:
        with lock:
            if not any(state.glob("*.pt")):
                (state / "run.json").write_text(json.dumps(run), encoding="utf-8")
            with suppress(OSError, ValueError):
                earlier = json.loads((state / "run.json").read_bytes())
            if differing := [name for name, value in run.items() if earlier.get(name) != value]:
                raise SectioError(
                    f"{out} holds an interrupted run that differs in: {', '.join(differing).replace('_', ' ')}. "
                    "Repeat that run to resume it, or choose another name, or delete the folder."
                )
            yield state
    finally:
        if (out / CARD).exists() or not any(state.glob("*.pt")):
            shutil.rmtree(state, ignore_errors=True)
            with suppress(OSError):
                out.rmdir()


def digest(parts: Iterable[object]) -> str:
    """Of arrays by their content, and of anything else by its `repr`."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else ascii(part).encode())
    return hashed.hexdigest()
