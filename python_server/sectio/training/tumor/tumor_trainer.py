"""Chooses a new tumor model's classes and first weights, reads as much data as fits in memory, and trains it."""

import copy
import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from statistics import fmean

import numpy as np
import torch
from torch import nn

from sectio.errors import SectioError
from sectio.geometry.frames import RGB
from sectio.models.card import ModelCard
from sectio.models.loading import find_weights, load_network
from sectio.models.memory import require_memory, total_memory
from sectio.models.paper_networks import PAPER_TUMOR, PAPER_TUMOR_UM_PER_PX, PaperTumorNetwork
from sectio.models.published import paper_thresholds
from sectio.models.tumor_network import TumorNetwork
from sectio.options import Options
from sectio.progress import Progress
from sectio.result import Task
from sectio.result.classes import BACKGROUND, MUCOSA, SEMICOL_CLASSES, TUMOR
from sectio.training.comparison import ERROR, Evaluation
from sectio.training.config import Recipe, TrainingConfig
from sectio.training.dataset import held_out_cases
from sectio.training.labels import OTHER, Findings, LabelledSlide, classes_of, counted, reading, some
from sectio.training.loop import Schedule, warm_cosine
from sectio.training.trainer import Trained, digest, new_card
from sectio.training.tumor.accuracy import evaluate_regions, score_slides, slide_figures
from sectio.training.tumor.challenge import Patch
from sectio.training.tumor.recipes import FINE_TUNE, PAPER_BATCH, PAPER_CROP_PX, paper_hyperparameters, train_tumor
from sectio.training.tumor.samples import Sample, annotated_samples, remembered_samples, weak_samples
from sectio.tumor.classifier import load_tumor_model
from sectio.tumor.suitability import MAX_ENLARGEMENT, MIN_HE_FRACTION, he_fraction

BYTES_PER_PIXEL = 4
"""Of a sample: its colours and its label."""
PAPER_BYTES_PER_PIXEL = 2500
"""Of a batch, while the paper's network is trained."""
FINE_TUNING_PX = 200_000_000
"""A CPU would not get through more, so reading it would only keep the user waiting."""
MOST_CLASSES = 100
LAST_LAYER_SHARE, LAST_LAYER_RATE = 0.125, 0.03
_WEAK_KINDS = {True: ["slides with tumor"], False: ["slides without tumor"], None: []}


class TumorTrainer:
    """Learns from annotated slides, from slides with a slide-level label, and from SemiCOL's patches."""

    task: Task = "tumor"

    def __init__(
        self,
        patches: Sequence[Patch],
        slides: Sequence[LabelledSlide],
        config: TrainingConfig,
        device: torch.device,
        findings: Findings,
        progress: Progress,
    ) -> None:
        self.config, self.device = config, device
        self.base = base = _base_card(config)
        classes = _choose_classes(SEMICOL_CLASSES if patches else classes_of(slides), base.classes, config, findings)
        self.keeps_classes = config.recipe == Recipe.FINE_TUNE and classes == base.classes
        slides = _usable(slides, classes, base.um_per_px, findings)
        held = _held_out(patches, slides)
        learned, self.held = ([each for each in slides if (each.case in held) == side] for side in (False, True))
        learned_patches, held_patches = ([each for each in patches if (each.case in held) == s] for s in (False, True))

        budget, um_per_px = _pixel_budget(config, device), base.um_per_px
        self.samples = [each for _, each in _annotated(learned_patches, learned, um_per_px, budget // 2, progress)]
        # Apart from the others, since the starting model's answers vary a little with the device.
        self.remembered: list[Sample] = []
        annotated = [each for each in learned if classes_of([each]) and self.keeps_classes]
        for slide, part in reading(annotated, progress):
            own = [sample for sample in self.samples if sample.scanner == slide.name]
            model = load_tumor_model(config.start, device)
            self.remembered += remembered_samples(model, slide, own, budget // 4 // len(annotated), part)
        # The paper's segmentation loss ignores these tiles.
        ruled_out_from = () if config.recipe == Recipe.PAPER else classes
        listed = [each for each in learned if each.has_tumor is not None]
        for slide, part in reading(listed, progress):
            most_px = budget // 3 // len(listed)
            self.samples += weak_samples(slide, um_per_px, most_px, ruled_out_from, str(device), part)
        self.held_samples = _annotated(held_patches, self.held, um_per_px, budget // 6, progress)

        count = len(learned) + len({patch.case for patch in learned_patches})
        megapixels = sum(sample.rgb.size for sample in self.samples) / 3e6
        names = [*sorted({patch.case for patch in held_patches}), *(each.name for each in self.held)]
        findings.notices.append(f"Learning from {count} slides, of which {megapixels:.0f} megapixels were read.")
        findings.notices.append(f"Held out: {some(names)}.")
        self.title = f"Held-out slides ({len(names)})"
        card = new_card(base, config, count)
        self.card = card.model_copy(update={"classes": classes, "thresholds": _thresholds(card, self.samples)})

    def fingerprint(self) -> str:
        contents = (part for each in self.samples for part in (each.rgb, each.labels, each.sets, each.has_tumor))
        return digest([self.card.classes, *contents])

    def train(self, checkpoints: Path, progress: Progress) -> Trained:
        config, classes, samples = self.config, self.card.classes, [*self.samples, *self.remembered]
        torch.manual_seed(0)
        if config.recipe == Recipe.PAPER:
            settings = paper_hyperparameters(samples, config.batch or PAPER_BATCH)
            network: TumorNetwork = PaperTumorNetwork(len(classes))
        else:
            settings, network = FINE_TUNE, _with_classes(config.start, classes)
        # A crop must be wider than the rim that the paper's network loses.
        crop_px = config.crop_px or (PAPER_CROP_PX if network.trim else settings.crop_px)
        settings = replace(settings, batch=config.batch or settings.batch, crop_px=crop_px)
        if network.trim:
            needed, subject = PAPER_BYTES_PER_PIXEL * network.input_side(crop_px) ** 2, f"{settings.batch} crops"
            remedy = "Give a smaller --batch, or use a GPU."
            require_memory(needed * settings.batch, self.device, f"A batch of {subject}", remedy)
        earlier = copy.deepcopy(network).to(self.device) if self.keeps_classes else None

        def run(schedule: Schedule, name: str, report: Progress) -> list[float]:
            chosen = replace(settings, schedule=schedule)
            return train_tumor(
                network, classes, samples, chosen, self.device, checkpoints / name, report, earlier
            ).losses

        schedule, losses = config.limit(settings.schedule), []
        if config.recipe == Recipe.FINE_TUNE and not set(classes) <= set(self.base.classes):
            # At the rate that the rest can bear, new classes would take most of the time to tell themselves apart.
            network.requires_grad_(False).get_submodule("classifier").requires_grad_(True)
            last_layer = replace(schedule.shortened(LAST_LAYER_SHARE), rate=warm_cosine(LAST_LAYER_RATE))
            losses = run(last_layer, "last-layer.pt", lambda _, done: progress("Learning the new classes", done))
            network.requires_grad_(True)
            schedule = schedule.shortened(1 - LAST_LAYER_SHARE)
        return Trained(self.card, network, losses + run(schedule, "tumor.pt", progress))

    def evaluate(self, model: str, progress: Progress) -> Evaluation:
        """The error is what the mean of Dice and AUROC lacks of 1. One that could not be measured is left out."""
        loaded = load_tumor_model(model, self.device)
        samples = counted(self.held_samples, "Evaluating", progress)
        regions = evaluate_regions(loaded, samples, self.card.um_per_px, new_classes=self.card.classes)
        options = Options(tumor_model=model, device=str(self.device))
        figures = regions.figures | slide_figures(score_slides(self.held, options, progress))
        values = [figures[name] for name in ("Mean Dice", "Slide AUROC") if math.isfinite(figures.get(name, math.nan))]
        return replace(regions, figures=figures | {ERROR: 1 - fmean(values) if values else math.nan})


def _base_card(config: TrainingConfig) -> ModelCard:
    """Of the network that is to be trained."""
    card = find_weights(config.start, "tumor").card
    paper = {"architecture": PAPER_TUMOR, "settings": {}, "um_per_px": PAPER_TUMOR_UM_PER_PX}
    return card.model_copy(update=paper | {"thresholds": paper_thresholds()}) if config.recipe == Recipe.PAPER else card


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
    limit = MAX_ENLARGEMENT * um_per_px
    if TUMOR not in classes and any(each.has_tumor is not None for each in slides):
        findings.problems.append(f"Slide-level labels need the class {TUMOR}, which no annotation has.")
    usable = [each for each in slides if each.has_tumor is not None or classes_of([each])]
    if empty := [each.name for each in slides if each.has_tumor is None and not classes_of([each])]:
        findings.notices.append(f"Left out, as no region on them has a tissue class: {some(empty)}.")
    for each in usable:
        if (size := max(each.pixels.frame.um_per_px_x, each.pixels.frame.um_per_px_y)) > limit:
            findings.problems.append(f"{each.name} has {size:.3g} µm/px, where the model needs {limit:.3g} or finer.")
    findings.stop_on_problems()
    return usable


def _held_out(patches: Sequence[Patch], slides: Sequence[LabelledSlide]) -> set[str]:
    """SemiCOL's two sets are divided each by itself, and there a lone slide of its kind is only learned from."""
    kinds = [(each.case, (*classes_of([each]), *_WEAK_KINDS[each.has_tumor])) for each in slides]
    if not patches:
        return held_out_cases(kinds)
    has_spare = len(kinds) > len({found for _, found in kinds})
    return held_out_cases((patch.case, ()) for patch in patches) | (held_out_cases(kinds) if has_spare else set())


def _pixel_budget(config: TrainingConfig, device: torch.device) -> int:
    """From the machine's size and not from what is free, so that a resumed run reads the same samples."""
    budget = total_memory() // 6 // BYTES_PER_PIXEL
    if config.recipe == Recipe.FINE_TUNE:
        return min(budget, FINE_TUNING_PX * (1 if device.type == "cpu" else 4))
    return budget


def _annotated(
    patches: Sequence[Patch], slides: Sequence[LabelledSlide], um_per_px: float, budget: int, progress: Progress
) -> list[tuple[str, Sample]]:
    """Each sample with the name of its slide."""
    samples: list[tuple[str, Sample]] = []
    used = 0
    for index in np.random.default_rng(0).permutation(len(patches)):
        progress("Reading the patches", max(used / budget, len(samples) / len(patches)))
        samples.append((patches[index].case, patches[index].read(um_per_px)))
        used += samples[-1][1].rgb.size // 3
        if used >= budget:
            break
    annotated = [slide for slide in slides if classes_of([slide])]
    for slide, part in reading(annotated, progress):
        samples += [(slide.name, each) for each in annotated_samples(slide, um_per_px, budget // len(annotated), part)]
    return samples


def _thresholds(card: ModelCard, samples: Sequence[Sample]) -> dict[str, float]:
    """A model that has learned another stain must not refuse it."""
    pixels: dict[str, list[RGB]] = defaultdict(list)
    for sample in samples:
        pixels[sample.scanner].append(sample.rgb[::16, ::16].reshape(-1, 3))
    least = min(he_fraction(np.concatenate(each)) for each in pixels.values())
    return {name: value for name, value in card.thresholds.items() if name != MIN_HE_FRACTION or least >= value}


@torch.no_grad()
def _with_classes(start: str, classes: Sequence[str]) -> TumorNetwork:
    """A class that the model knows keeps its weights. A new one starts as the average of those that it knew."""
    weights = find_weights(start, "tumor")
    network, known = load_network(weights), weights.card.classes
    old = network.classifier
    assert isinstance(old, nn.Conv2d)
    network.classifier = new = nn.Conv2d(old.in_channels, len(classes), 1)
    for before, after in zip(old.parameters(), new.parameters(), strict=True):
        after.copy_(torch.stack([before[known.index(name)] if name in known else before.mean(0) for name in classes]))
    return network
