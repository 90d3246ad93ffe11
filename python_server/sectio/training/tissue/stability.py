"""Measures how much a model's answer changes when a slide is only flipped, turned, or given more glass."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from sectio.tissue.maps import Predictor
from sectio.training.tissue.evaluation import Prediction, dice, predict
from sectio.training.tissue.overviews import Overview
from sectio.training.tissue.scene import Array

MARGIN_UM = 2000
Change = Callable[[Array, int, Array], Array]
"""Takes an image, a margin in pixels, and what to fill it with."""


def _add_glass(image: Array, margin: int, fill: Array) -> Array:
    larger = np.full((image.shape[0] + 2 * margin, image.shape[1] + 2 * margin, *image.shape[2:]), fill, image.dtype)
    larger[margin:-margin, margin:-margin] = image
    return larger


CHANGES: dict[str, Change] = {
    "Added glass": _add_glass,
    "Flip": lambda image, margin, fill: np.ascontiguousarray(image[:, ::-1]),
    "Quarter turn": lambda image, margin, fill: np.ascontiguousarray(np.rot90(image)),
}


def compare_changed(model: Predictor, overview: Overview, original: Prediction, change: Change) -> tuple[float, bool]:
    """The Dice of the tissue before and after the change, and whether the number of sections differs."""
    margin, nothing = round(MARGIN_UM / overview.um_per_px), np.array(0)
    on_glass = overview.image[::4, ::4][overview.labels[::4, ::4] == 0]
    glass = np.median(on_glass, axis=0) if len(on_glass) else np.array(255)
    changed = replace(
        overview, image=change(overview.image, margin, glass), labels=change(overview.labels, margin, nothing)
    )
    before, after = change(original.sections, margin, nothing), predict(model, changed).sections
    counts = [np.count_nonzero(np.bincount(sections.ravel())[1:]) for sections in (before, after)]
    return dice(before > 0, after > 0) if any(counts) else 1.0, counts[0] != counts[1]
