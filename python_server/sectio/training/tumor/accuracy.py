"""Judges a tumor model on users' annotations and slide-level labels."""

from collections import Counter
from collections.abc import Iterable, Sequence
from itertools import cycle

import numpy as np
from numpy.typing import NDArray

from sectio.geometry.frames import RGB
from sectio.options import Options, Scope
from sectio.pipeline import segment_slide
from sectio.progress import Progress
from sectio.result.classes import BACKGROUND
from sectio.result.scores import TumorScores
from sectio.result.table import COLORS, Color, color_of
from sectio.training.comparison import MOST_PICTURES, Evaluation, Picture, paint
from sectio.training.labels import LabelledSlide
from sectio.training.metrics import auroc
from sectio.training.roc import Scored
from sectio.training.tumor.samples import Sample, classify
from sectio.tumor.classifier import TumorModel

PICTURES_PER_SLIDE = 3
_OWN_COLORS = ((0, 220, 0), (0, 0, 255), (255, 0, 255), (0, 230, 230), (255, 90, 0), (120, 120, 0), (0, 90, 90))


def evaluate_regions(
    model: TumorModel,
    samples: Iterable[tuple[str, Sample]],
    um_per_px: float,
    tta: bool = False,
    new_classes: Sequence[str] = (),
) -> Evaluation:
    """Each annotated class's Dice, pooled over the annotated pixels of samples that come with their slide's name."""
    both: Counter[str] = Counter()
    drawn: Counter[str] = Counter()
    found: Counter[str] = Counter()
    shown: Counter[str] = Counter()
    pictures: dict[str, Picture] = {}
    classes = model.card.classes
    for slide, sample in samples:
        predicted = classify(model, sample.rgb, um_per_px, tta)
        for label, counts in sample.tally(predicted, len(classes)).items():
            drawn[own := label.likely[0]] += int(counts.sum())
            for name, pixels, fits in zip(classes, counts.tolist(), label.weights(classes), strict=True):
                found[own if fits else name] += pixels
                both[own] += pixels * bool(fits)
        if shown[slide] < PICTURES_PER_SLIDE and len(pictures) < MOST_PICTURES:
            shown[slide] += 1
            pictures[f"{slide} {shown[slide]}"] = _picture(sample, predicted, classes, _palette(new_classes))
    dice = {f"{name} Dice": 2 * both[name] / (drawn[name] + found[name]) for name in sorted(drawn)}
    return Evaluation(dice | {"Mean Dice": float(np.mean(list(dice.values())))} if dice else {}, pictures)


def score_slides(slides: Sequence[LabelledSlide], options: Options, progress: Progress) -> list[Scored]:
    """Those with a slide-level label, as `sectio segment` scores them."""
    listed, scored = [slide for slide in slides if slide.has_tumor is not None], []
    for done, slide in enumerate(listed):

        def advance(stage: str, fraction: float, done: int = done) -> None:
            progress("Evaluating", (done + fraction * (stage == "Scoring tumor")) / len(listed))

        found = segment_slide(slide.pixels, options, Scope(excluded=slide.marked), advance).tumor or TumorScores()
        scored.append(Scored(slide.name, slide.case, bool(slide.has_tumor), found.tumor_score, found.cut_off))
    return scored


def slide_figures(slides: Sequence[Scored]) -> dict[str, float]:
    scores = [each.score for each in slides if each.score is not None]
    positive = [each.has_tumor for each in slides if each.score is not None]
    figures = {"Slide AUROC": auroc(scores, positive), "Listed slides with no score": len(slides) - len(scores)}
    return figures if slides else {}


def _picture(
    sample: Sample, predicted: NDArray[np.uint8], classes: Sequence[str], palette: dict[str, Color]
) -> Picture:
    assert sample.labels is not None
    legend: dict[str, Color] = {}

    def painted(codes: NDArray[np.uint8], names: Sequence[str]) -> RGB:
        codes = codes * np.array([False, *(name != BACKGROUND for name in names)])[codes]
        colors = [palette.get(name) or color_of(name) for name in names]
        legend.update({names[code - 1]: colors[code - 1] for code in np.unique(codes) if code})
        return paint(sample.rgb, codes, colors)

    truth = painted(sample.labels, [label.likely[0] for label in sample.sets])
    return Picture(truth, painted(predicted + 1, classes), legend)


def _palette(classes: Sequence[str]) -> dict[str, Color]:
    return dict(zip((name for name in classes if name not in (*COLORS, BACKGROUND)), cycle(_OWN_COLORS)))
