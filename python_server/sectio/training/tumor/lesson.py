"""Data for training a tumor model by any recipe: a user's, or the public set that the bundled model learned from."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

import numpy as np
import torch

from sectio.geometry.frames import RGB
from sectio.loading import load_tumor_model
from sectio.models.card import ModelCard, Task
from sectio.models.folder import find_model
from sectio.progress import Progress
from sectio.result.classes import SEMICOL_CLASSES, TUMOR
from sectio.training.cards import new_card, own_credit
from sectio.training.class_names import classes_of
from sectio.training.comparison import Assessment
from sectio.training.examples import Example, counted
from sectio.training.findings import Findings, some
from sectio.training.holdout import held_out_cases
from sectio.training.plan import BUNDLED_MODELS, Plan, RecipeName
from sectio.training.teaching import Trained
from sectio.training.tumor.assessment import assess_samples, assess_slides, with_error
from sectio.training.tumor.files import UM_PER_PX
from sectio.training.tumor.material import choose_classes, pixel_budget, read_annotated, read_listed, read_remembered
from sectio.training.tumor.planned import base_card, keeps_classes, train_planned
from sectio.training.tumor.samples import Sample
from sectio.training.tumor.semicol import Patch
from sectio.training.tumor.slide_evaluation import evaluate_tumor
from sectio.training.tumor.sources import training_samples
from sectio.training.workspace import digest
from sectio.tumor.decision import SURE_TUMOR_PROBABILITY
from sectio.tumor.suitability import MAX_ENLARGEMENT, MIN_HE_FRACTION, he_fraction

_WEAK_KINDS = {True: ["slides with tumor"], False: ["slides without tumor"], None: []}


@dataclass(frozen=True)
class TumorLesson:
    card: ModelCard
    samples: Sequence[Sample]
    remembered: Sequence[Sample]
    """Labelled by the starting model, whose answers vary a little with the device."""
    held_samples: Sequence[tuple[str, Sample]]
    held_slides: Sequence[Example]
    title: str
    task: Task = "tumor"

    @classmethod
    def of(
        cls,
        patches: Sequence[Patch],
        examples: Sequence[Example],
        plan: Plan,
        device: torch.device,
        findings: Findings,
        progress: Progress,
    ) -> "TumorLesson":
        base = base_card(plan)
        annotated = SEMICOL_CLASSES if patches else classes_of(examples)
        classes = choose_classes(annotated, base.classes, plan, findings)
        examples = _usable(examples, classes, base.um_per_px, findings)
        kinds = [(each.case, [*classes_of([each]), *_WEAK_KINDS[each.has_tumor]]) for each in examples]
        held = held_out_cases(kinds) if not patches else _held_of_semicol(patches, kinds)
        learned, judged = ([each for each in examples if (each.case in held) == side] for side in (False, True))
        learned_patches, judged_patches = (
            [each for each in patches if (each.case in held) == s] for s in (False, True)
        )

        budget, um_per_px = pixel_budget(plan, device), base.um_per_px
        samples = [each for _, each in read_annotated(learned_patches, learned, um_per_px, budget // 2, progress)]
        remembered = []
        if keeps_classes(classes, plan):
            remembered = read_remembered(load_tumor_model(plan.start, device), learned, samples, budget // 4, progress)
        # The paper's segmentation loss ignores these tiles.
        ruled_out_from = () if plan.recipe == RecipeName.PAPER else classes
        samples += read_listed(learned, um_per_px, budget // 3, ruled_out_from, str(device), progress)
        held_samples = read_annotated(judged_patches, judged, um_per_px, budget // 6, progress)

        slides = len(learned) + len({patch.case for patch in learned_patches})
        megapixels = sum(sample.rgb.size for sample in samples) / 3e6
        findings.notices.append(f"Learning from {slides} slides, of which {megapixels:.0f} megapixels were read.")
        names = [*sorted({patch.case for patch in judged_patches}), *(each.name for each in judged)]
        findings.notices.append(f"Held out: {some(names)}.")
        changes = {"classes": classes, "thresholds": _thresholds(base, samples, annotated)}
        card = new_card(base, plan, (own_credit(slides),)).model_copy(update=changes)
        listed = [each for each in judged if each.has_tumor is not None]
        return cls(card, samples, remembered, held_samples, listed, f"Held-out slides ({len(names)})")

    def fingerprint(self) -> str:
        return digest([self.card.classes, *_contents(self.samples)])

    def train(self, plan: Plan, device: torch.device, checkpoints: Path, progress: Progress) -> Trained:
        return train_planned(self.card, [*self.samples, *self.remembered], plan, device, checkpoints, progress)

    def assess(self, model: str, device: torch.device, progress: Progress) -> Assessment:
        loaded = load_tumor_model(model, device)
        regions = assess_samples(
            loaded,
            counted(self.held_samples, "Evaluating", progress),
            self.card.um_per_px,
            new_classes=self.card.classes,
        )
        figures = regions.figures | assess_slides(loaded, self.held_slides, progress)
        return replace(regions, figures=with_error(figures, ("Mean Dice", "Slide AUROC")))


@dataclass(frozen=True)
class PublicTumorLesson:
    data: Path
    title: str = "Held-out data, by source"
    task: Task = "tumor"

    @cached_property
    def samples(self) -> list[Sample]:
        return training_samples(self.data)

    def fingerprint(self) -> str:
        return digest(_contents(self.samples))

    def train(self, plan: Plan, device: torch.device, checkpoints: Path, progress: Progress) -> Trained:
        bundled = find_model(BUNDLED_MODELS["tumor"], "tumor").card
        changes = {"um_per_px": UM_PER_PX, "classes": bundled.classes, "notes": bundled.notes}
        card = new_card(base_card(plan), plan, bundled.training_data).model_copy(update=changes)
        return train_planned(card, self.samples, plan, device, checkpoints, progress)

    def assess(self, model: str, device: torch.device, progress: Progress) -> Assessment:
        results = evaluate_tumor(load_tumor_model(model, device), self.data, progress=progress)
        figures = {f"{source}: {name}": value for source in results for name, value in results[source].items()}
        headline = [name for name in figures if name.endswith(("AUROC", "Dice", "mean recall"))]
        return Assessment(with_error(figures, headline))


def _usable(examples: Sequence[Example], classes: Sequence[str], um_per_px: float, findings: Findings) -> list[Example]:
    """Raises for slides that are too coarse, which the new model would refuse to score."""
    limit = MAX_ENLARGEMENT * um_per_px
    if TUMOR not in classes and any(each.has_tumor is not None for each in examples):
        findings.problems.append(f"Slide-level labels need the class {TUMOR}, which no annotation has.")
    usable = [each for each in examples if each.has_tumor is not None or classes_of([each])]
    if empty := [each.name for each in examples if each.has_tumor is None and not classes_of([each])]:
        findings.notices.append(f"Left out, as no region on them has a tissue class: {some(empty)}.")
    for each in usable:
        if (size := max(each.slide.frame.um_per_px_x, each.slide.frame.um_per_px_y)) > limit:
            findings.problems.append(f"{each.name} has {size:.3g} µm/px, where the model needs {limit:.3g} or finer.")
    findings.stop_on_problems()
    return usable


def _held_of_semicol(patches: Sequence[Patch], kinds: Sequence[tuple[str, Sequence[str]]]) -> set[str]:
    """Each of the two sets is divided by itself. A lone slide of its kind is only learned from."""
    held = held_out_cases((patch.case, ()) for patch in patches)
    has_spare = len(kinds) > len({tuple(found) for _, found in kinds})
    return held | (held_out_cases(kinds) if has_spare else set())


def _thresholds(base: ModelCard, samples: Sequence[Sample], annotated: Sequence[str]) -> dict[str, float]:
    """A model that has learned another stain must not refuse it, nor doubt the tumor that it has only just learned."""
    pixels: dict[str, list[RGB]] = defaultdict(list)
    for sample in samples:
        pixels[sample.scanner].append(sample.rgb[::16, ::16].reshape(-1, 3))
    is_he = all(
        he_fraction(np.concatenate(each)) >= base.thresholds.get(MIN_HE_FRACTION, 0) for each in pixels.values()
    )
    dropped = {MIN_HE_FRACTION: not is_he, SURE_TUMOR_PROBABILITY: TUMOR in annotated}
    return {name: value for name, value in base.thresholds.items() if not dropped.get(name)}


def _contents(samples: Sequence[Sample]) -> Iterator[object]:
    for sample in samples:
        yield from (sample.rgb, sample.labels, sample.sets, sample.has_tumor)
