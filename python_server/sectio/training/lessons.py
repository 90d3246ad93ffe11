"""From a folder in any of the layouts that Sectio reads, or from examples, to a lesson."""

from collections.abc import Sequence
from pathlib import Path

import torch

from sectio.errors import SectioError
from sectio.loading import find_weights
from sectio.models.card import Task
from sectio.progress import Progress
from sectio.training.class_names import review_classes
from sectio.training.examples import Example
from sectio.training.findings import Findings
from sectio.training.plan import Plan
from sectio.training.slide_folder import read_examples
from sectio.training.teaching import Lesson
from sectio.training.tissue.lesson import TissueLesson
from sectio.training.tissue.overviews import MANIFEST
from sectio.training.tumor.lesson import PublicTumorLesson, TumorLesson
from sectio.training.tumor.semicol import find_semicol, read_semicol


def find_public_data(data: Path, task: Task) -> Path | None:
    """The folder that the bundled model's own readers take, if `data` is that or the one above or below it."""
    if not data.is_dir():
        raise SectioError(f"There is no folder {data}.")
    if task == "tissue":
        candidates = [data, data / "overviews"]
        return next((each for each in candidates if (each / MANIFEST).is_file() and (each / "labels").is_dir()), None)
    for folder in (data, *([data.parent] if data.name == "colorectal" else [])):
        if any((folder / "colorectal").glob("*/tiles.csv")):
            return folder
    return None


def lesson_of_folder(
    task: Task,
    data: Path,
    fallback_um_per_px: float | None,
    plan: Plan,
    device: torch.device,
    findings: Findings,
    progress: Progress,
) -> Lesson:
    if public := find_public_data(data, task):
        return TissueLesson.of_public(public).fitted_to(plan) if task == "tissue" else PublicTumorLesson(public)
    if task == "tumor" and (root := find_semicol(data)):
        patches, slides = read_semicol(root, fallback_um_per_px, findings)
        findings.stop_on_problems()
        return TumorLesson.of(patches, slides, plan, device, findings, progress)
    examples = read_examples(data, task, fallback_um_per_px, findings)
    return lesson_of_examples(task, examples, plan, device, findings, progress)


def lesson_of_examples(
    task: Task, examples: Sequence[Example], plan: Plan, device: torch.device, findings: Findings, progress: Progress
) -> Lesson:
    examples = review_classes(examples, task, find_weights(plan.start, task).card.classes, findings)
    findings.stop_on_problems()
    if task == "tissue":
        return TissueLesson.of_examples(examples, findings, progress).fitted_to(plan)
    return TumorLesson.of([], examples, plan, device, findings, progress)
