"""The way into training: from a folder in either layout that Sectio reads, or from slides that a caller holds."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

import torch

from sectio.models.devices import choose_device, device_notices, device_turn
from sectio.models.loading import find_weights
from sectio.progress import Progress
from sectio.result import Task
from sectio.training.comparison import Comparison
from sectio.training.config import BUNDLED_MODELS, TrainingConfig
from sectio.training.dataset import read_dataset
from sectio.training.labels import Findings, LabelledSlide, review_classes
from sectio.training.tissue.tissue_trainer import TissueTrainer
from sectio.training.trainer import Trainer, check_free, run_training
from sectio.training.tumor.challenge import Patch, find_semicol, read_semicol
from sectio.training.tumor.tumor_trainer import TumorTrainer

Data = Path | Sequence[LabelledSlide]
Notify = Callable[[str], None]


def fine_tune(task: Task, data: Data, out: Path, minutes: float, device: str, progress: Progress) -> Comparison:
    """`train` for the bundled model, with every notice at the end of the report."""
    config, notices = TrainingConfig(BUNDLED_MODELS[task], minutes=minutes), list[str]()
    comparison = train(task, data, out, config, device, progress, notices.append)
    return replace(comparison, report="\n".join([comparison.report, "", *notices]))


def train(
    task: Task, data: Data, out: Path, config: TrainingConfig, device: str, progress: Progress, notify: Notify
) -> Comparison:
    """Trains a model into `out`, or resumes the same run there. Bad labels raise before training."""
    check_free(out)
    chosen, findings = choose_device(device), Findings(notices=device_notices(device))
    with device_turn(chosen, progress):
        try:
            trainer = trainer_of(task, data, config, chosen, findings, progress)
        finally:
            for notice in findings.remarks():
                notify(notice)
        notify(f"Training with the {config.recipe} recipe on the {chosen.type.upper()}.")
        return run_training(trainer, out, findings.remarks(), progress, notify)


def trainer_of(
    task: Task, data: Data, config: TrainingConfig, device: torch.device, findings: Findings, progress: Progress
) -> Trainer:
    patches, slides = read_data(task, data, config.um_per_px, find_weights(config.start, task).card.classes, findings)
    if task == "tissue":
        return TissueTrainer.of(slides, config, device, findings, progress)
    return TumorTrainer(patches, slides, config, device, findings, progress)


def read_data(
    task: Task, data: Data, um_per_px: float | None, known: Sequence[str], findings: Findings
) -> tuple[list[Patch], list[LabelledSlide]]:
    """`um_per_px` is for slides that state none, and `known` are a model's classes. Raises all problems at once."""
    patches: list[Patch] = []
    if isinstance(data, Path) and task == "tumor" and (root := find_semicol(data)):
        patches, data = read_semicol(root, um_per_px, findings)
    elif isinstance(data, Path):
        data = read_dataset(data, task, um_per_px, findings)
    slides = review_classes(data, task, known, findings)
    findings.stop_on_problems()
    return patches, slides
