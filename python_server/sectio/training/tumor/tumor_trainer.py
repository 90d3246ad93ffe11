"""Chooses a new tumor model's classes, reads as much data as fits in memory, and trains and judges the model."""

import math
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

import numpy as np
import torch

from sectio.errors import SectioError
from sectio.models.loading import find_weights, load_network
from sectio.models.memory import total_memory
from sectio.models.paper_networks import PaperTumorNetwork
from sectio.models.published import semicol
from sectio.options import Options
from sectio.progress import Progress
from sectio.result.classes import BACKGROUND, MUCOSA, SEMICOL_CLASSES, TUMOR
from sectio.training.comparison import ERROR, Evaluation
from sectio.training.config import Recipe, TrainingConfig
from sectio.training.dataset import divide, held_out_cases
from sectio.training.labels import OTHER, Findings, LabelledSlide, counted, reading, some
from sectio.training.metrics import auroc
from sectio.training.roc import scores_and_labels
from sectio.training.trainer import Fitter, Trained, Trainer, digest
from sectio.training.tumor.accuracy import pictures, region_figures, score_slides
from sectio.training.tumor.challenge import Patch
from sectio.training.tumor.crops import CropPool
from sectio.training.tumor.recipes import train_as_in_paper, tune
from sectio.training.tumor.samples import Sample, annotated_samples, remembered_samples, tally, weak_samples
from sectio.tumor.classifier import MIN_HE_FRACTION, coarseness, he_fraction, load_tumor_model

BYTES_PER_PIXEL = 4
"""Of a sample: its colours and its label."""
FINE_TUNING_PX = 200_000_000
"""A CPU would not get through more, so reading it would only keep the user waiting."""
MOST_CLASSES = 100
_WEAK_KINDS = {True: ["slides with tumor"], False: ["slides without tumor"], None: []}


class TumorTrainer(Trainer):
    """Learns from annotated slides, from slides with a slide-level label, and from SemiCOL's patches."""

    task = "tumor"

    def __init__(
        self,
        patches: Sequence[Patch],
        slides: Sequence[LabelledSlide],
        config: TrainingConfig,
        device: torch.device,
        findings: Findings,
        progress: Progress,
    ) -> None:
        self.config, self.device, self.paper = config, device, config.recipe == Recipe.PAPER
        start = find_weights(config.start, "tumor").card
        base = semicol().card if self.paper else start
        drawn = SEMICOL_CLASSES if patches else sorted({name for slide in slides for name in slide.classes})
        classes, um_per_px = _choose_classes(drawn, start.classes, config, findings), base.um_per_px
        slides = _usable(slides, classes, um_per_px, findings)
        cases = _held_out(patches, slides)
        (learned, self.held), (learned_patches, held_patches) = divide(slides, cases), divide(patches, cases)

        # From the machine's size and not from what is free, so that a resumed run reads the same samples.
        budget = total_memory() // 6 // BYTES_PER_PIXEL
        budget = budget if self.paper else min(budget, FINE_TUNING_PX * (1 if device.type == "cpu" else 4))
        self.samples = list(annotated_samples(learned_patches, learned, um_per_px, budget // 2, progress))
        # Apart from the others, since the starting model's answers vary a little with the device.
        self.remembered: list[Sample] = []
        annotated = [each for each in learned if each.classes and classes == start.classes and not self.paper]
        for slide, part in reading(annotated, progress):
            own, model = [s for s in self.samples if s.scanner == slide.name], load_tumor_model(config.start, device)
            self.remembered += remembered_samples(model, slide, own, budget // 4 // len(annotated), part)
        # The paper's segmentation loss ignores these tiles.
        listed, ruled_out = [each for each in learned if each.has_tumor is not None], () if self.paper else classes
        for slide, part in reading(listed, progress):
            self.samples += weak_samples(slide, um_per_px, budget // 3 // len(listed), ruled_out, str(device), part)
        self.held_samples = list(annotated_samples(held_patches, self.held, um_per_px, budget // 6, progress))

        count = len(learned) + len({patch.case for patch in learned_patches})
        megapixels = sum(sample.rgb.size for sample in self.samples) / 3e6
        self.held_names = [*sorted({patch.case for patch in held_patches}), *(each.name for each in self.held)]
        findings.notices.append(f"Learning from {count} slides, of which {megapixels:.0f} megapixels were read.")
        findings.notices.append(f"Held out: {some(self.held_names)}.")
        self.card = self.new_card(base, count, classes=classes)
        # A model that has learned another stain must not refuse it.
        if _least_he_fraction(self.samples) < self.card.thresholds.get(MIN_HE_FRACTION, 0):
            del self.card.thresholds[MIN_HE_FRACTION]

    def title(self) -> str:
        return f"Held-out slides ({len(self.held_names)})"

    def fingerprint(self) -> str:
        contents = (part for each in self.samples for part in (each.rgb, each.labels, each.sets, each.has_tumor))
        return digest([self.card.classes, *contents])

    def train(self, checkpoints: Path, progress: Progress) -> Trained:
        fitter = Fitter(self.config, self.device, checkpoints, progress)
        pool = CropPool([*self.samples, *self.remembered], self.card.classes, self.device, self.paper)
        torch.manual_seed(0)
        if self.paper:
            network = PaperTumorNetwork(len(pool.classes))
            return Trained(self.card, network, train_as_in_paper(network, pool, fitter))
        network = load_network(start := find_weights(self.config.start, "tumor"))
        return Trained(self.card, network, tune(network, start.card.classes, pool, fitter))

    def evaluate(self, model: str, progress: Progress) -> Evaluation:
        """The error is what the mean of Dice and AUROC lacks of 1. One that could not be measured is left out."""
        loaded = load_tumor_model(model, self.device)
        figures = region_figures(tally(loaded, counted(self.held_samples, "Evaluating", progress)), loaded.card.classes)
        if listed := score_slides(self.held, Options(tumor_model=model, device=str(self.device)), progress):
            scores, positive = scores_and_labels(listed)
            figures["Slide AUROC"] = auroc(scores, positive)
            figures["Listed slides with no score"] = len(listed) - len(scores)
        values = [figures[name] for name in ("Mean Dice", "Slide AUROC") if math.isfinite(figures.get(name, math.nan))]
        figures[ERROR] = 1 - fmean(values or [math.nan])
        return Evaluation(figures, pictures(loaded, self.held_samples, self.card.classes))


def _choose_classes(
    annotated: Sequence[str], known: Sequence[str], config: TrainingConfig, findings: Findings
) -> tuple[str, ...]:
    """The known classes, unless a new one shows that this is another organ: then only those that are annotated."""
    if not annotated:
        raise SectioError(f"No region is annotated with a class such as {TUMOR}. Slide-level labels only add to those.")
    annotated = [name for name in annotated if name != OTHER or name in known or config.only_own_classes]
    new = [name for name in annotated if name not in known]
    if config.recipe == Recipe.FINE_TUNE and not (new or config.only_own_classes):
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
        findings.notices.append(f"A tumor score needs the class {TUMOR}, and a tumor fraction {MUCOSA} too.")
    return classes


def _usable(
    slides: Sequence[LabelledSlide], classes: Sequence[str], um_per_px: float, findings: Findings
) -> list[LabelledSlide]:
    """Raises for slides that are too coarse, which the new model would refuse to score."""
    if TUMOR not in classes and any(each.has_tumor is not None for each in slides):
        findings.problems.append(f"Slide-level labels need the class {TUMOR}, which no annotation has.")
    usable = [each for each in slides if each.has_tumor is not None or each.classes]
    if empty := [each.name for each in slides if each.has_tumor is None and not each.classes]:
        findings.notices.append(f"Left out, as no region on them has a tissue class: {some(empty)}.")
    findings.problems += [f"{each.name} has {why}" for each in usable if (why := coarseness(each.pixels, um_per_px))]
    findings.stop_on_problems()
    return usable


def _held_out(patches: Sequence[Patch], slides: Sequence[LabelledSlide]) -> set[str]:
    """SemiCOL's two sets are divided each by itself, and there a lone slide of its kind is only learned from."""
    kinds = [(each.case, (*each.classes, *_WEAK_KINDS[each.has_tumor])) for each in slides]
    if not patches:
        return held_out_cases(kinds)
    has_spare = len(kinds) > len({found for _, found in kinds})
    return held_out_cases((patch.case, ()) for patch in patches) | (held_out_cases(kinds) if has_spare else set())


def _least_he_fraction(samples: Sequence[Sample]) -> float:
    """Of any scanner."""
    pixels = defaultdict(list)
    for sample in samples:
        pixels[sample.scanner].append(sample.rgb[::16, ::16].reshape(-1, 3))
    return min(he_fraction(np.concatenate(each)) for each in pixels.values())
