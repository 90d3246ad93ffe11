"""The measures of a tumor model's accuracy."""

from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sectio.result.classes import ADENOMA, BACKGROUND, FAT, SEMICOL_CLASSES, SUBMUCOSA, TUMOR

# The challenge has neither class: its submucosa includes the adventitia's fat, and its benign mucosa is healthy.
_AS_SEMICOL = {FAT: SUBMUCOSA, ADENOMA: TUMOR}


def auroc(scores: ArrayLike, positive: ArrayLike) -> float:
    """The chance that a positive outscores a negative, with ties as half. NaN unless there are both."""
    values, chosen = np.asarray(scores), np.asarray(positive, bool)
    if chosen.all() or not chosen.any():
        return float("nan")
    negatives = np.sort(values[~chosen])
    beaten = np.searchsorted(negatives, values[chosen], "left") + np.searchsorted(negatives, values[chosen], "right")
    return float(beaten.mean() / 2 / len(negatives))


def confusion(truth: NDArray[np.integer], predicted: NDArray[np.integer], size: int) -> NDArray[np.int64]:
    """Counts with the truth in rows. Add them up over images to pool them."""
    return np.bincount(truth.ravel().astype(np.int64) * size + predicted.ravel(), minlength=size**2).reshape(size, size)


def dice(counts: NDArray[np.int64], names: Sequence[str]) -> dict[str, float]:
    """From a confusion matrix, for each class that is in the truth or the prediction."""
    sizes = counts.sum(0) + counts.sum(1)
    return {name: float(2 * counts[i, i] / sizes[i]) for i, name in enumerate(names) if sizes[i]}


def semicol_confusion(
    mask: NDArray[np.uint8], predicted: NDArray[np.integer], classes: Sequence[str]
) -> NDArray[np.int64]:
    """Over the annotated pixels of `mask`, in the order of `SEMICOL_CLASSES`. `predicted` indexes `classes`."""
    names = [_AS_SEMICOL.get(name, name) for name in classes]
    codes = np.array([SEMICOL_CLASSES.index(name if name in SEMICOL_CLASSES else BACKGROUND) for name in names])
    return confusion(mask[mask > 0] - 1, codes[predicted[mask > 0]], len(SEMICOL_CLASSES))


def semicol_dice(class_dice: Mapping[str, float]) -> float:
    """The challenge's figure: tumor weighs 0.2, the other tissues 0.1 each. Absent classes are left out."""
    weights = {name: 0.2 if name == TUMOR else 0.1 for name in class_dice if name != BACKGROUND}
    if not weights:
        return float("nan")
    return sum(class_dice[name] * weight for name, weight in weights.items()) / sum(weights.values())
