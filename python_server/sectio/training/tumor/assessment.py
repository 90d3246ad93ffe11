"""Judges a tumor model on users' annotations and slide-level labels."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import cycle

import cv2
import numpy as np
from numpy.typing import NDArray

from sectio.geometry.frames import RGB
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.progress import Progress
from sectio.result.classes import BACKGROUND, TUMOR
from sectio.result.vocabulary import CLASS_COLORS, OTHER_CLASS_COLOR
from sectio.training.comparison import ERROR, MOST_PICTURES, Assessment, Color, Picture, paint
from sectio.training.examples import Example
from sectio.training.metrics import auroc
from sectio.training.tumor.annotations import UNSTAINED
from sectio.training.tumor.samples import Sample
from sectio.tumor.analysis import analyse
from sectio.tumor.model import TumorModel

PICTURES_PER_SLIDE = 3
_OWN_COLORS = ((0, 220, 0), (0, 0, 255), (255, 0, 255), (0, 230, 230), (255, 90, 0), (120, 120, 0), (0, 90, 90))


def assess_samples(
    model: TumorModel,
    samples: Iterable[tuple[str, Sample]],
    um_per_px: float,
    tta: bool = False,
    new_classes: Sequence[str] = (),
) -> Assessment:
    """Each annotated class's Dice, pooled over the annotated pixels of samples that come with their slide's name."""
    both: Counter[str] = Counter()
    drawn: Counter[str] = Counter()
    found: Counter[str] = Counter()
    shown: Counter[str] = Counter()
    pictures: dict[str, Picture] = {}
    classes = model.card.classes
    for slide, sample in samples:
        assert sample.labels is not None
        predicted = classify(model, sample.rgb, um_per_px, tta)
        for code, label in enumerate(sample.sets, start=1):
            counts = np.bincount(predicted[sample.labels == code], minlength=len(classes))
            if label not in UNSTAINED and counts.any():
                drawn[label.likely[0]] += int(counts.sum())
                for name, pixels in zip(classes, counts.tolist(), strict=True):
                    found[label.likely[0] if name in label.likely else name] += pixels
                    both[label.likely[0]] += pixels * (name in label.likely)
        if shown[slide] < PICTURES_PER_SLIDE and len(pictures) < MOST_PICTURES:
            shown[slide] += 1
            pictures[f"{slide} {shown[slide]}"] = _picture(sample, predicted, classes, _palette(new_classes))
    dice = {f"{name} Dice": 2 * both[name] / (drawn[name] + found[name]) for name in sorted(drawn)}
    return Assessment(dice | {"Mean Dice": float(np.mean(list(dice.values())))} if dice else {}, pictures)


def assess_slides(
    model: TumorModel, examples: Sequence[Example], progress: Progress, tta: bool = False
) -> dict[str, float]:
    """How well whole slides are ranked: by the tumor score, or by tumor's share for a model that has no score."""
    scores = {}
    for done, example in enumerate(examples):

        def advance(stage: str, fraction: float, done: int = done) -> None:
            progress("Evaluating", (done + fraction * (stage == "Scoring tumor")) / len(examples))

        found = segment_slide(example.slide, Options(device=str(model.device)), progress=advance)
        outlines = [section.geometry for section in found.sections]
        result = analyse(example.slide, outlines, found.pen, model, tta, advance).slide
        if tissue := sum(result.class_areas_mm2.values()):
            share = result.class_areas_mm2.get(TUMOR, 0) / tissue
            scores[done] = share if result.tumor_score is None else result.tumor_score
    if not examples:
        return {}
    values, positive = np.array(list(scores.values())), np.array([examples[i].has_tumor for i in scores], bool)
    figures = {"Slide AUROC": auroc(values, positive), "Listed slides with no score": len(examples) - len(scores)}
    for name, chosen in (("with", positive), ("without", ~positive)):
        if chosen.any():
            figures[f"Mean score {name} tumor"] = float(values[chosen].mean())
    return figures


def with_error(figures: dict[str, float], names: Iterable[str]) -> dict[str, float]:
    """Adds what the mean of the named figures lacks of 1. Those that could not be measured are left out."""
    values = [figures[name] for name in names if math.isfinite(figures.get(name, math.nan))]
    return figures | {ERROR: 1 - float(np.mean(values)) if values else math.nan}


def classify(model: TumorModel, rgb: RGB, um_per_px: float, tta: bool = False) -> NDArray[np.uint8]:
    """Each pixel's index into the model's classes."""
    size = [max(1, round(side * um_per_px / model.card.um_per_px)) for side in rgb.shape[1::-1]]
    scaled = np.asarray(cv2.resize(rgb, size, interpolation=cv2.INTER_AREA), np.uint8)
    classes = model.decide(model.probabilities(scaled[np.newaxis], tta)[0])
    return np.asarray(cv2.resize(classes, rgb.shape[1::-1], interpolation=cv2.INTER_NEAREST_EXACT))


def _picture(
    sample: Sample, predicted: NDArray[np.uint8], classes: Sequence[str], palette: dict[str, Color]
) -> Picture:
    assert sample.labels is not None
    legend: dict[str, Color] = {}

    def painted(codes: NDArray[np.uint8], names: Sequence[str]) -> RGB:
        codes = codes * np.array([False, *(name != BACKGROUND for name in names)])[codes]
        colors = [palette.get(name, OTHER_CLASS_COLOR) for name in names]
        legend.update({names[code - 1]: colors[code - 1] for code in np.unique(codes) if code})
        return paint(sample.rgb, codes, colors)

    truth = painted(sample.labels, [label.likely[0] for label in sample.sets])
    return Picture(truth, painted(predicted + 1, classes), legend)


def _palette(classes: Sequence[str]) -> dict[str, Color]:
    return CLASS_COLORS | dict(
        zip((name for name in classes if name not in (*CLASS_COLORS, BACKGROUND)), cycle(_OWN_COLORS))
    )
