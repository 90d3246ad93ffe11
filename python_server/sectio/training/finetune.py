"""The ways into training: from a folder in either layout that Sectio reads, or from slides that a caller holds."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import torch

from sectio.models.devices import choose_device, device_notices, device_turn
from sectio.models.loading import find_weights
from sectio.progress import Progress, ignore_progress
from sectio.result import Task
from sectio.training.comparison import Comparison
from sectio.training.config import BUNDLED_MODELS, TrainingConfig
from sectio.training.dataset import read_dataset
from sectio.training.labels import Findings, LabelledSlide, review_classes
from sectio.training.tissue.tissue_trainer import TissueTrainer
from sectio.training.trainer import Trainer, check_free, run_training
from sectio.training.tumor.challenge import find_semicol, read_semicol
from sectio.training.tumor.tumor_trainer import TumorTrainer


def fine_tune(
    task: Task,
    slides: Sequence[LabelledSlide],
    out: Path,
    minutes: float,
    device: str,
    progress: Progress = ignore_progress,
) -> Comparison:
    """Fine-tunes the bundled model into `out`, or resumes the same run there. Bad labels raise before training."""
    check_free(out)
    config, findings = TrainingConfig(BUNDLED_MODELS[task], minutes=minutes), Findings(notices=device_notices(device))
    with device_turn(chosen := choose_device(device), progress):
        trainer = trainer_of_slides(task, slides, config, chosen, findings, progress)
        comparison = run_training(trainer, out, findings.notices, progress, findings.notices.append)
    return replace(comparison, report="\n".join([comparison.report, "", *findings.notices]))


def trainer_of_folder(
    task: Task,
    data: Path,
    fallback_um_per_px: float | None,
    config: TrainingConfig,
    device: torch.device,
    findings: Findings,
    progress: Progress,
) -> Trainer:
    if task == "tumor" and (root := find_semicol(data)):
        patches, slides = read_semicol(root, fallback_um_per_px, findings)
        findings.stop_on_problems()
        return TumorTrainer(patches, slides, config, device, findings, progress)
    slides = read_dataset(data, task, fallback_um_per_px, findings)
    return trainer_of_slides(task, slides, config, device, findings, progress)


def trainer_of_slides(
    task: Task,
    slides: Sequence[LabelledSlide],
    config: TrainingConfig,
    device: torch.device,
    findings: Findings,
    progress: Progress,
) -> Trainer:
    slides = review_classes(slides, task, find_weights(config.start, task).card.classes, findings)
    findings.stop_on_problems()
    if task == "tissue":
        return TissueTrainer.of(slides, config, device, findings, progress)
    return TumorTrainer([], slides, config, device, findings, progress)
