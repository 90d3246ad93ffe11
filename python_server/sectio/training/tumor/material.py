"""Chooses a new tumor model's classes, and as much of the training data as fits in memory."""

from collections.abc import Sequence

import numpy as np
import torch

from sectio.errors import SectioError
from sectio.models.memory import total_memory
from sectio.progress import Progress
from sectio.result.classes import BACKGROUND, MUCOSA, TUMOR
from sectio.training.class_names import classes_of
from sectio.training.examples import Example, reading
from sectio.training.findings import Findings, some
from sectio.training.plan import Plan, RecipeName
from sectio.training.tumor.annotations import annotated_samples, patch_sample, weak_samples
from sectio.training.tumor.remembering import remembered_samples
from sectio.training.tumor.samples import Sample
from sectio.training.tumor.semicol import Patch
from sectio.tumor.model import TumorModel

BYTES_PER_PIXEL = 4
"""Of a sample, and again of its copy on the training device."""
FINE_TUNING_PX = 200_000_000
"""A CPU would not get through more, so reading it would only keep the user waiting."""
MOST_CLASSES = 100


def choose_classes(annotated: Sequence[str], known: Sequence[str], plan: Plan, findings: Findings) -> tuple[str, ...]:
    """The known classes, unless a new one shows that this is another organ: then only those that are annotated."""
    if not annotated:
        raise SectioError(f"No region is annotated with a class such as {TUMOR}. Slide-level labels only add to those.")
    new = [name for name in annotated if name not in known]
    if plan.recipe == RecipeName.FINE_TUNE and not (new or plan.only_own_classes):
        if absent := [name for name in known if name not in (*annotated, BACKGROUND)]:
            findings.notices.append(f"Not annotated, so taught as the starting model sees them: {some(absent, 20)}.")
        return tuple(known)
    classes = tuple(dict.fromkeys([BACKGROUND, *annotated]))
    if not 3 <= len(classes) <= MOST_CLASSES + 1:
        raise SectioError(
            f"A model of your own classes learns only those that are annotated, and needs 2 to {MOST_CLASSES} to tell "
            f"apart. There are {len(classes) - 1}: {some(list(classes[1:]))}."
        )
    if new:
        findings.notices.append(f"Unknown classes, to be learned as your own: {some(new, 20)}.")
        findings.notices.append("The old model scores 0 on those, so judge the new one by its figures and pictures.")
    findings.notices.append(f"The new model has only the annotated classes: {some(list(classes), 20)}.")
    if not {TUMOR, MUCOSA} <= set(classes):
        findings.notices.append(f"It gives areas and regions. A tumor score needs the classes {TUMOR} and {MUCOSA}.")
    return classes


def pixel_budget(plan: Plan, device: torch.device) -> int:
    """From the machine's size and not from what is free, so that a resumed run reads the same samples."""
    budget = total_memory() // 6 // BYTES_PER_PIXEL
    if device.type == "cuda":
        budget = min(budget, torch.cuda.get_device_properties(device).total_memory // 3 // BYTES_PER_PIXEL)
    if plan.recipe == RecipeName.FINE_TUNE:
        return min(budget, FINE_TUNING_PX * (1 if device.type == "cpu" else 4))
    return budget


def read_annotated(
    patches: Sequence[Patch], examples: Sequence[Example], um_per_px: float, budget: int, progress: Progress
) -> list[tuple[str, Sample]]:
    """Each sample with the name of its slide."""
    samples: list[tuple[str, Sample]] = []
    used = 0
    for index in np.random.default_rng(0).permutation(len(patches)):
        progress("Reading the patches", max(used / budget, len(samples) / len(patches)))
        samples.append((patches[index].case, patch_sample(patches[index], um_per_px)))
        used += samples[-1][1].rgb.size // 3
        if used >= budget:
            break
    annotated = [example for example in examples if classes_of([example])]
    for example, part in reading(annotated, progress):
        read = annotated_samples(example, um_per_px, budget // len(annotated), part)
        samples += [(example.name, sample) for sample in read]
    return samples


def read_remembered(
    model: TumorModel, examples: Sequence[Example], annotated: Sequence[Sample], budget: int, progress: Progress
) -> list[Sample]:
    """Of the slides that the `annotated` samples come from."""
    slides = [example for example in examples if classes_of([example])]
    samples: list[Sample] = []
    for example, part in reading(slides, progress):
        own = [sample for sample in annotated if sample.scanner == example.name]
        samples += remembered_samples(model, example, own, budget // len(slides), part)
    return samples


def read_listed(
    examples: Sequence[Example], um_per_px: float, budget: int, classes: Sequence[str], device: str, progress: Progress
) -> list[Sample]:
    """Of the slides with a slide-level label. `classes` is as for `weak_samples`."""
    listed = [example for example in examples if example.has_tumor is not None]
    return [
        sample
        for example, part in reading(listed, progress)
        for sample in weak_samples(example, um_per_px, budget // len(listed), classes, device, part)
    ]
