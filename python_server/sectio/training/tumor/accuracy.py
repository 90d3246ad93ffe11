"""Judges a tumor model on users' annotations and slide-level labels."""

import math
from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import cycle
from statistics import fmean

import numpy as np

from sectio.geometry.frames import RGB
from sectio.options import Options, Scope
from sectio.pipeline import segment_slide
from sectio.progress import Progress
from sectio.result.classes import ADENOMA, BACKGROUND, FAT, SEMICOL_CLASSES, SUBMUCOSA, TUMOR
from sectio.result.scores import TumorScores
from sectio.result.table import COLORS, Color, color_of
from sectio.training.comparison import MOST_PICTURES, Picture, paint
from sectio.training.labels import LabelledSlide, reading
from sectio.training.roc import Scored
from sectio.training.tumor.samples import Counts, Labels, Sample, classify
from sectio.tumor.classifier import TumorModel

PICTURES_PER_SLIDE = 3
_OWN_COLORS = ((0, 220, 0), (0, 0, 255), (255, 0, 255), (0, 230, 230), (255, 90, 0), (120, 120, 0), (0, 90, 90))
# The challenge has neither class: its submucosa includes the adventitia's fat, and its benign mucosa is healthy.
_AS_SEMICOL = {FAT: SUBMUCOSA, ADENOMA: TUMOR} | {name: name for name in SEMICOL_CLASSES}


def region_figures(counts: Counts, classes: Sequence[str]) -> dict[str, float]:
    """Each annotated class's Dice, and their mean."""
    dice = _dice(counts, classes)
    figures = {f"{name} Dice": dice[name] for name in sorted(label.likely[0] for label in counts)}
    return figures | {"Mean Dice": fmean(figures.values())} if figures else {}


def semicol_figures(counts: Counts, classes: Sequence[str]) -> dict[str, float]:
    """In the challenge's own figure, tumor weighs twice as much as each other tissue, and the background nothing."""
    dice = _dice(counts, [_AS_SEMICOL.get(name, BACKGROUND) for name in classes])
    weighted = [value for name, value in dice.items() for _ in range({TUMOR: 2, BACKGROUND: 0}.get(name, 1))]
    by_class = {f"{name} Dice": dice[name] for name in SEMICOL_CLASSES if name in dice}
    return {"weighted Dice": fmean(weighted or [math.nan]), **by_class}


def _dice(counts: Counts, classes: Sequence[str]) -> dict[str, float]:
    """Over the annotated pixels, pooled, for each class that was drawn or found there."""
    both, sizes = Counter[str](), Counter[str]()
    for label, found in counts.items():
        drawn = label.likely[0]
        for name, pixels, fits in zip(classes, found.tolist(), label.weights(classes), strict=True):
            both[drawn] += pixels * bool(fits)
            sizes[drawn] += pixels
            sizes[drawn if fits else name] += pixels
    return {name: 2 * both[name] / size for name, size in sizes.items() if size}


def score_slides(slides: Sequence[LabelledSlide], options: Options, progress: Progress) -> list[Scored]:
    """Those with a slide-level label, as `sectio segment` scores them."""

    def score(slide: LabelledSlide, part: Progress) -> Scored:
        scope = Scope(excluded=slide.marked)
        result = segment_slide(slide.pixels, options, scope, lambda stage, done: part("", done * ("tumor" in stage)))
        found = result.tumor or TumorScores()
        return Scored(slide.name, slide.case, bool(slide.has_tumor), found.tumor_score, found.cut_off)

    return [score(*each) for each in reading([each for each in slides if each.has_tumor is not None], progress)]


def pictures(model: TumorModel, samples: Iterable[Sample], new_classes: Sequence[str]) -> dict[str, Picture]:
    """Of each slide's first samples. A class that has no colour gets the same one in the old model's and the new."""
    palette = dict(zip((name for name in new_classes if name not in (*COLORS, BACKGROUND)), cycle(_OWN_COLORS)))
    shown, found = Counter[str](), dict[str, Picture]()
    for sample in samples:
        shown[sample.scanner] += 1
        if shown[sample.scanner] <= PICTURES_PER_SLIDE and len(found) < MOST_PICTURES:
            found[f"{sample.scanner} {shown[sample.scanner]}"] = _picture(model, sample, palette)
    return found


def _picture(model: TumorModel, sample: Sample, palette: dict[str, Color]) -> Picture:
    assert sample.labels is not None
    legend: dict[str, Color] = {}

    def painted(codes: Labels, names: Sequence[str]) -> RGB:
        codes = codes * np.array([False, *(name != BACKGROUND for name in names)])[codes]
        colors = [palette.get(name) or color_of(name) for name in names]
        legend.update({names[code - 1]: colors[code - 1] for code in np.unique(codes) if code})
        return paint(sample.rgb, codes, colors)

    truth = painted(sample.labels, [label.likely[0] for label in sample.sets])
    return Picture(truth, painted(classify(model, sample.rgb, sample.um_per_px) + 1, model.card.classes), legend)
