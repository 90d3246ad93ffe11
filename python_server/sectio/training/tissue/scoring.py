"""Scores a model's tissue, pen and sections against labelled overviews, and two thresholds beside it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import cycle, islice

import cv2
import numpy as np

from sectio.geometry.frames import RGB, Mask
from sectio.options import Options
from sectio.progress import Progress
from sectio.result.classes import PEN, TISSUE
from sectio.result.table import COLORS
from sectio.tissue.glass import brightened
from sectio.tissue.model import TissueModel
from sectio.tissue.separation import Labels, separate
from sectio.training.comparison import ERROR, MOST_PICTURES, Evaluation, Picture, paint
from sectio.training.tissue.overviews import ARTEFACT_LABELS, PEN_LABEL, UNSURE_LABEL, Overview
from sectio.training.tissue.scene import Array, blur

FALSE_PEN_MM2 = 0.1
MATCH_IOU = 0.8
MODEL, PIECES = "Model", "Connected components"
MISCOUNT_WEIGHT = 0.1
_SECTION_COLORS = (COLORS[TISSUE], (240, 160, 0), (0, 200, 220), (140, 200, 0), (220, 60, 60))
_MARKS = (*ARTEFACT_LABELS, PEN)
_LEGEND = {"Sections, in turn": COLORS[TISSUE]} | {name.rstrip("*"): COLORS[name] for name in _MARKS}


@dataclass(frozen=True)
class Prediction:
    """On the overview's own pixels."""

    sections: Labels
    """Before pen is cut out."""
    pen: Mask
    artefacts: Mapping[str, Mask] = field(default_factory=dict)


@dataclass(frozen=True)
class SlideScore:
    """A figure that does not apply to the slide is None."""

    name: str
    tissue_dice: float | None
    fat_recall: float | None
    pen_dice: float | None
    false_pen_mm2: float | None
    count_error: int | None
    section_f1: float | None


def at_scale(overview: Overview, um_per_px: float) -> RGB:
    zoom = overview.um_per_px / um_per_px
    size = [max(1, round(side * zoom)) for side in overview.labels.shape[::-1]]
    return np.asarray(cv2.resize(overview.image, size, interpolation=cv2.INTER_AREA if zoom < 1 else cv2.INTER_CUBIC))


def drop_small(sections: Array, pen: Mask, um_per_px: float) -> Labels:
    """As in the pipeline, a section's size is what pen leaves of it."""
    large = np.bincount(sections[~pen], minlength=sections.max() + 1) * um_per_px**2 >= Options.min_section_mm2 * 1e6
    return np.where(large[sections], sections, 0).astype(np.int32)


def predict(model: TissueModel, overview: Overview) -> Prediction:
    def resized(layer: Array) -> Array:
        return cv2.resize(layer, overview.labels.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)

    maps = model.predict(brightened(at_scale(overview, model.um_per_px)))
    pen = resized(maps.pen.view(np.uint8)) > 0
    artefacts = {name: resized(mark.view(np.uint8)) > 0 for name, mark in maps.marks.items() if name in ARTEFACT_LABELS}
    sections = resized(separate(maps, model.um_per_px).labels)
    return Prediction(drop_small(sections, pen, overview.um_per_px), pen, artefacts)


def score_slide(overview: Overview, prediction: Prediction) -> SlideScore:
    known = overview.labels != UNSURE_LABEL
    true_tissue, true_pen = overview.tissue, overview.labels == PEN_LABEL
    pen = prediction.pen & known
    tissue = (prediction.sections > 0) & ~pen & known
    fat = None if overview.fat is None else overview.fat & true_tissue
    true_count = len(np.unique(overview.labels[true_tissue]))
    # A section that lies mostly on unsure pixels is neither right nor wrong.
    areas = np.bincount(prediction.sections.ravel())
    counted = np.bincount(prediction.sections[known], minlength=len(areas)) > areas / 2
    count = int(counted[1:].sum())
    matches = _matches(overview.labels * true_tissue, prediction.sections * tissue)
    return SlideScore(
        name=overview.name,
        tissue_dice=dice(tissue, true_tissue) if true_count else None,
        fat_recall=float(tissue[fat].mean()) if fat is not None and fat.any() else None,
        pen_dice=dice(pen, true_pen) if true_pen.any() else None,
        false_pen_mm2=None if true_pen.any() else float(pen.sum()) * overview.um_per_px**2 / 1e6,
        count_error=abs(count - true_count) if overview.sections_certain else None,
        section_f1=2 * matches / (count + true_count) if overview.sections_certain and true_count else None,
    )


def score_with_baselines(overview: Overview, prediction: Prediction) -> dict[str, SlideScore]:
    found = {MODEL: prediction, PIECES: pieces_of(prediction, overview)}
    found |= {"Otsu": otsu(overview), "QuPath thresholder": qupath_thresholder(overview)}
    return {method: score_slide(overview, each) for method, each in found.items()}


def summarize(scores: Sequence[SlideScore]) -> dict[str, float]:
    """Means over the slides that each figure applies to. A figure that applies to none is left out."""
    figures: dict[str, tuple[str, Callable[[Array], float]]] = {
        "Tissue Dice": ("tissue_dice", np.mean),
        "Worst slide's tissue Dice": ("tissue_dice", np.min),
        "Fat recall": ("fat_recall", np.mean),
        "Pen Dice": ("pen_dice", np.mean),
        "Pen-free slides with false pen": ("false_pen_mm2", lambda areas: int(np.sum(areas > FALSE_PEN_MM2))),
        "Sections miscounted per slide": ("count_error", np.mean),
        "Section F1": ("section_f1", np.mean),
    }
    summary = {}
    for name, (figure, combine) in figures.items():
        if values := [value for score in scores if (value := getattr(score, figure)) is not None]:
            summary[name] = float(combine(np.array(values)))
    return summary


def dice(found: Mask, truth: Mask) -> float:
    return float(2 * np.count_nonzero(found & truth) / (np.count_nonzero(found) + np.count_nonzero(truth)))


def overlaps(truth: Array, found: Array) -> Array:
    """The pixels that each true label, by row, shares with each found one."""
    rows, columns = int(truth.max()) + 1, int(found.max()) + 1
    return np.bincount((truth.astype(np.int32) * columns + found).ravel(), minlength=rows * columns).reshape(rows, -1)


def _matches(truth: Array, found: Array) -> int:
    shared = overlaps(truth, found)
    union = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return int((shared > MATCH_IOU * union)[1:, 1:].sum())


def otsu(overview: Overview) -> Prediction:
    """Like the next, a baseline in which each connected piece is a section."""
    grey = cv2.cvtColor(overview.image, cv2.COLOR_RGB2GRAY)
    return _pieces(cv2.threshold(grey, 0, 1, cv2.THRESH_BINARY_INV | cv2.THRESH_OTSU)[1] > 0, overview)


def qupath_thresholder(overview: Overview) -> Prediction:
    """The settings of QuPath's tutorial: the channels' mean at 32 µm/px, smoothed with sigma 2, below 215."""
    smooth = blur(at_scale(overview, 32).mean(axis=2), 2)
    return _pieces(cv2.resize(smooth, overview.labels.shape[::-1]) < 215, overview)


def pieces_of(prediction: Prediction, overview: Overview) -> Prediction:
    """The same tissue and pen, without the separation of sections."""
    return _pieces(prediction.sections > 0, overview, prediction.pen)


def _pieces(tissue: Mask, overview: Overview, pen: Mask | None = None) -> Prediction:
    _, pieces = cv2.connectedComponents(tissue.view(np.uint8))
    pen = np.zeros_like(tissue) if pen is None else pen
    return Prediction(drop_small(pieces, pen, overview.um_per_px), pen)


def evaluate_overviews(model: TissueModel, overviews: Sequence[Overview], progress: Progress) -> Evaluation:
    """The error is the mislabelled share of what either side calls tissue or a mark, plus a little for miscounts."""
    scores, pictures = [], {}
    wrong = marked = miscounted = sections = 0
    for done, overview in enumerate(overviews):
        progress("Evaluating", done / len(overviews))
        prediction = predict(model, overview)
        scores.append(score_slide(overview, prediction))
        truth, found = _labelled(overview, prediction)
        known = overview.labels != UNSURE_LABEL
        true_kinds, found_kinds = (np.where(each > 0, 1, each)[known] for each in (truth, found))
        wrong += int(np.count_nonzero(true_kinds != found_kinds))
        marked += int(np.count_nonzero(true_kinds | found_kinds))
        if scores[-1].count_error is not None:
            miscounted += scores[-1].count_error
            sections += len(np.unique(overview.labels[overview.tissue]))
        if done < MOST_PICTURES:
            pictures[overview.name] = Picture(_painted(overview.image, truth), _painted(overview.image, found), _LEGEND)
    error = wrong / max(marked, 1) + MISCOUNT_WEIGHT * miscounted / max(sections, miscounted, 1)
    return Evaluation(summarize(scores) | {ERROR: error}, pictures)


def _labelled(overview: Overview, prediction: Prediction) -> tuple[Labels, Labels]:
    """The truth and what was found. Sections count up from 1, and _MARKS down from -1."""
    truth, found = (overview.labels * overview.tissue).astype(np.int32), prediction.sections.copy()
    if overview.artefacts is not None:
        for number, (name, label) in enumerate(ARTEFACT_LABELS.items(), start=1):
            truth[(overview.artefacts == label) & overview.tissue] = -number
            if name in prediction.artefacts:
                found[prediction.artefacts[name] & (overview.artefacts != UNSURE_LABEL)] = -number
    truth[overview.labels == PEN_LABEL] = found[prediction.pen] = -len(_MARKS)
    return truth, found


def _painted(image: RGB, labels: Labels) -> RGB:
    colors = [*(COLORS[name] for name in _MARKS), *islice(cycle(_SECTION_COLORS), max(labels.max(), 0))]
    return paint(image, np.where(labels > 0, len(_MARKS) + labels, -labels), colors)
