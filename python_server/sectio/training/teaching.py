"""One training run from start to end, whatever its task and recipe: train, compare, and only then publish."""

import math
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from statistics import fmean
from typing import Protocol

import torch
from torch import nn

from sectio.errors import ResourceError
from sectio.loading import find_weights
from sectio.models.card import ModelCard, Task
from sectio.models.devices import is_out_of_memory
from sectio.models.folder import CARD, WEIGHTS, save_model
from sectio.progress import Progress
from sectio.training.comparison import Assessment, Comparison, compare, new_report_folder, write_pictures
from sectio.training.plan import Plan
from sectio.training.workspace import has_checkpoint, workspace

Notify = Callable[[str], None]


@dataclass(frozen=True)
class Trained:
    card: ModelCard
    network: nn.Module
    losses: Sequence[float] = ()


class Lesson(Protocol):
    """Data for one task, divided into what is learned from and what is held out."""

    @property
    def task(self) -> Task: ...

    @property
    def title(self) -> str:
        """Says what was held out."""

    def fingerprint(self) -> str: ...

    def train(self, plan: Plan, device: torch.device, checkpoints: Path, progress: Progress) -> Trained: ...

    def assess(self, model: str, device: torch.device, progress: Progress) -> Assessment: ...


def teach(
    lesson: Lesson,
    plan: Plan,
    out: Path,
    device: torch.device,
    notices: Sequence[str],
    progress: Progress,
    notify: Notify,
) -> Comparison:
    """Leaves the model in `out`, even one that is no better, and its report beside it. `notices` go into that."""
    out = out.resolve()
    start = find_weights(plan.start, lesson.task).identity()
    run = asdict(plan) | {"task": lesson.task, "start": start.sha256, "slides or labels": lesson.fingerprint()}
    with workspace(out, run) as checkpoints:
        if has_checkpoint(checkpoints):
            notify("Resuming the interrupted run.")
        try:
            trained = lesson.train(plan, device, checkpoints, progress)
        except Exception as error:
            if not is_out_of_memory(error):
                raise
            advice = "Close other programs, or use fewer slides" if device.type == "cpu" else "Free it, or use the CPU"
            raise ResourceError(f"The {device.type.upper()} ran out of memory while training. {advice}.") from error
        # What is judged is the model as it is stored, with rounded weights.
        candidate = checkpoints / "candidate"
        shutil.rmtree(candidate, ignore_errors=True)
        card = save_model(candidate, trained.card.model_copy(update={"name": out.name}), trained.network).card
        before = lesson.assess(plan.start, device, lambda _, done: progress("Checking the old model", done))
        after = lesson.assess(str(candidate), device, lambda _, done: progress("Checking the new model", done))
        comparison = compare(before, after, start.name, lesson.title)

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
