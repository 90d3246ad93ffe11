"""One training run from start to end, whatever its task and recipe: train, compare, and only then publish the model.

Until then the model's folder holds checkpoints, which only the very same run resumes.
"""

import hashlib
import json
import math
import shutil
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Protocol

import numpy as np
import torch
from filelock import FileLock, Timeout
from torch import nn

from sectio.errors import ModelError, ResourceError, SectioError
from sectio.models.card import DataCredit, ModelCard
from sectio.models.devices import is_out_of_memory
from sectio.models.folder import CARD, WEIGHTS, save_model
from sectio.models.loading import find_weights
from sectio.progress import Progress
from sectio.result import Task
from sectio.training.comparison import Comparison, Evaluation, compare, new_report_folder, write_pictures
from sectio.training.config import Recipe, TrainingConfig
from sectio.tumor.analysis import CUT_OFF

STATE = ".training"
_RUN = "run.json"


@dataclass(frozen=True)
class Trained:
    card: ModelCard
    network: nn.Module
    losses: Sequence[float] = ()


class Trainer(Protocol):
    """Data for one task, divided into what is learned from and what is held out."""

    @property
    def task(self) -> Task: ...

    @property
    def config(self) -> TrainingConfig: ...

    @property
    def device(self) -> torch.device: ...

    @property
    def title(self) -> str:
        """Says what was held out."""

    def fingerprint(self) -> str: ...

    def train(self, checkpoints: Path, progress: Progress) -> Trained: ...

    def evaluate(self, model: str, progress: Progress) -> Evaluation: ...


def run_training(
    trainer: Trainer, out: Path, notices: Sequence[str], progress: Progress, notify: Callable[[str], None]
) -> Comparison:
    """Leaves the model in `out`, even one that is no better, and its report beside it. `notices` go into that."""
    out, config, device = out.resolve(), trainer.config, trainer.device
    start = find_weights(config.start, trainer.task).identity()
    run = asdict(config) | {"task": trainer.task, "start": start.sha256, "slides or labels": trainer.fingerprint()}
    with workspace(out, run) as checkpoints:
        if has_checkpoint(checkpoints):
            notify("Resuming the interrupted run.")
        try:
            trained = trainer.train(checkpoints, progress)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            advice = "Close other programs, or use fewer slides" if device.type == "cpu" else "Free it, or use the CPU"
            raise ResourceError(f"The {device.type.upper()} ran out of memory while training. {advice}.") from error
        # What is judged is the model as it is stored, with rounded weights.
        candidate = checkpoints / "candidate"
        shutil.rmtree(candidate, ignore_errors=True)
        card = save_model(candidate, trained.card.model_copy(update={"name": out.name}), trained.network).card
        before = trainer.evaluate(config.start, lambda _, done: progress("Checking the old model", done))
        after = trainer.evaluate(str(candidate), lambda _, done: progress("Checking the new model", done))
        comparison = compare(before, after, start.name, trainer.title)

        folder = new_report_folder(out)
        write_pictures(before, after, folder)
        report = "\n".join([comparison.report, *_course(trained.losses, device)])
        (folder / "report.txt").write_text("\n".join([report, "", *notices, ""]), encoding="utf-8", errors="replace")
        accuracy = {name: round(value, 4) for name, value in after.figures.items() if math.isfinite(value)}
        text = card.model_copy(update={"accuracy": accuracy}).model_dump_json(indent=2)
        (candidate / CARD).write_text(text + "\n", encoding="utf-8")
        for name in (WEIGHTS, CARD):
            (candidate / name).replace(out / name)
    return Comparison(comparison.improved, f"{report}\nModel:      {out}\nComparison: {folder}")


def _course(losses: Sequence[float], device: torch.device) -> list[str]:
    if not losses:
        return []
    fifth = math.ceil(len(losses) / 5)
    return [
        f"Training took {len(losses):,} steps on the {device.type.upper()}. The mean loss was "
        f"{fmean(losses[:fifth]):.3f} in the first fifth of them, and {fmean(losses[-fifth:]):.3f} in the last."
    ]


def new_card(base: ModelCard, config: TrainingConfig, slides: int) -> ModelCard:
    """With the network of `base`. It names no slide, since a model may be sent to others.

    Fine-tuning inherits the credit, but nothing that was measured on the earlier weights: their accuracy and cut-off.
    """
    tuned = config.recipe == Recipe.FINE_TUNE
    credit = DataCredit(source=f"{slides} slides of the user's", labelled_by="The user", terms="The user's")
    return ModelCard(
        name=base.name,
        task=base.task,
        description=f"Fine-tuned from '{base.name}'." if tuned else f"Trained with the {config.recipe} recipe.",
        architecture=base.architecture,
        settings=base.settings,
        um_per_px=base.um_per_px,
        classes=base.classes,
        thresholds={name: value for name, value in base.thresholds.items() if name != CUT_OFF},
        training_data=tuple(dict.fromkeys([*(base.training_data if tuned else ()), credit])),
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
    state = out / STATE
    state.mkdir(parents=True, exist_ok=True)
    lock = FileLock(state / "lock")
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise SectioError(f"Another run is training {out}. Wait for it, or choose another name.") from None
    try:
        if has_checkpoint(state):
            _check_same_run(out, run)
        else:
            (state / _RUN).write_text(json.dumps(run), encoding="utf-8")
        yield state
    finally:
        lock.release()
        if (out / CARD).exists() or not has_checkpoint(state):
            shutil.rmtree(state, ignore_errors=True)
            with suppress(OSError):
                out.rmdir()


def has_checkpoint(state: Path) -> bool:
    return any(state.glob("*.pt"))


def digest(parts: Iterable[object]) -> str:
    """Of arrays by their content, and of anything else by its `repr`."""
    hashed = hashlib.sha256()
    for part in parts:
        hashed.update(np.ascontiguousarray(part).data if isinstance(part, np.ndarray) else ascii(part).encode())
    return hashed.hexdigest()


def _check_same_run(out: Path, run: Mapping[str, object]) -> None:
    earlier = {}
    with suppress(OSError, ValueError):
        earlier = json.loads((out / STATE / _RUN).read_bytes())
    if differing := [name for name, value in run.items() if earlier.get(name) != value]:
        raise SectioError(
            f"{out} holds an interrupted run that differs in: {', '.join(differing).replace('_', ' ')}. "
            "Repeat that run to resume it, or choose another name, or delete the folder."
        )
