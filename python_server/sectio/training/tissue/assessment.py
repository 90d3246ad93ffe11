"""Judges a tissue model on held-out overviews, for the before-and-after table."""

from collections.abc import Sequence

import numpy as np

from sectio.geometry.frames import RGB, Mask
from sectio.progress import Progress
from sectio.result.vocabulary import CLASS_COLORS, PEN, TISSUE
from sectio.tissue.maps import Predictor
from sectio.training.comparison import ERROR, MOST_PICTURES, Assessment, Picture, paint
from sectio.training.tissue.evaluation import Prediction, predict, score_slide, summarize
from sectio.training.tissue.overviews import PEN_LABEL, UNSURE_LABEL, Overview
from sectio.training.tissue.scene import Array

MISCOUNT_WEIGHT = 0.1
_SECTION_COLORS = (CLASS_COLORS[TISSUE], (240, 160, 0), (0, 200, 220), (140, 200, 0), (220, 60, 60))
_LEGEND = {"Sections, in turn": CLASS_COLORS[TISSUE], "Pen": CLASS_COLORS[PEN]}


def assess_tissue(model: Predictor, overviews: Sequence[Overview], progress: Progress) -> Assessment:
    """The error is the mislabelled share of what either side calls tissue or pen, plus a little for miscounts."""
    scores, pictures = [], {}
    wrong = marked = miscounted = sections = 0
    for done, overview in enumerate(overviews):
        progress("Evaluating", done / len(overviews))
        prediction = predict(model, overview)
        scores.append(score_slide(overview, prediction))
        known = overview.labels != UNSURE_LABEL
        truth = _kinds(overview.tissue, overview.labels == PEN_LABEL)[known]
        found = _kinds(prediction.sections > 0, prediction.pen)[known]
        wrong += int(np.count_nonzero(truth != found))
        marked += int(np.count_nonzero(truth | found))
        if scores[-1].count_error is not None:
            miscounted += scores[-1].count_error
            sections += len(np.unique(overview.labels[overview.tissue]))
        if done < MOST_PICTURES:
            pictures[overview.name] = _picture(overview, prediction)
    error = wrong / max(marked, 1) + MISCOUNT_WEIGHT * miscounted / max(sections, miscounted, 1)
    return Assessment(summarize(scores) | {ERROR: error}, pictures)


def _kinds(tissue: Mask, pen: Mask) -> Array:
    return np.where(pen, np.uint8(2), tissue.view(np.uint8))


def _picture(overview: Overview, prediction: Prediction) -> Picture:
    def painted(sections: Array, pen: Mask) -> RGB:
        colors = [*(_SECTION_COLORS[n % len(_SECTION_COLORS)] for n in range(sections.max())), CLASS_COLORS[PEN]]
        return paint(overview.image, np.where(pen, len(colors), sections), colors)

    truth = painted(overview.labels * overview.tissue, overview.labels == PEN_LABEL)
    return Picture(truth, painted(prediction.sections, prediction.pen), _LEGEND)
