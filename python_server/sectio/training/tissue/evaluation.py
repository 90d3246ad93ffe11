"""Scores a model's tissue, pen and sections against labelled overviews."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from sectio.geometry.frames import RGB, Mask
from sectio.options import Options
from sectio.tissue.maps import Predictor
from sectio.tissue.separation import Labels, separate
from sectio.training.tissue.overviews import PEN_LABEL, UNSURE_LABEL, Overview
from sectio.training.tissue.scene import Array

FALSE_PEN_MM2 = 0.1
MATCH_IOU = 0.8


@dataclass(frozen=True)
class Prediction:
    """On the overview's own pixels."""

    sections: Labels
    """Before pen is cut out."""
    pen: Mask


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


def predict(model: Predictor, overview: Overview) -> Prediction:
    maps = model.predict(at_scale(overview, model.um_per_px))
    sections, pen = (
        cv2.resize(layer, overview.labels.shape[::-1], interpolation=cv2.INTER_NEAREST_EXACT)
        for layer in (separate(maps, model.um_per_px), maps.pen.view(np.uint8))
    )
    return Prediction(drop_small(sections, pen > 0, overview.um_per_px), pen > 0)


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
    for name, (field, combine) in figures.items():
        if values := [value for score in scores if (value := getattr(score, field)) is not None]:
            summary[name] = float(combine(np.array(values)))
    return summary


def dice(found: Mask, truth: Mask) -> float:
    return float(2 * np.count_nonzero(found & truth) / (np.count_nonzero(found) + np.count_nonzero(truth)))


def _matches(truth: Array, found: Array) -> int:
    columns = int(found.max()) + 1
    shared = np.bincount((truth.astype(np.int32) * columns + found).ravel(), minlength=256 * columns).reshape(256, -1)
    union = shared.sum(axis=1, keepdims=True) + shared.sum(axis=0) - shared
    return int((shared > MATCH_IOU * union)[1:, 1:].sum())
