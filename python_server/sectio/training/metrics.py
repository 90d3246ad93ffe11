"""Measures of accuracy, and their tables as plain text, for a terminal and for QuPath alike."""

import math
from collections.abc import Callable, Mapping

import numpy as np
from numpy.typing import ArrayLike, NDArray

from sectio.training.labels import printable


def auroc(scores: ArrayLike, positive: ArrayLike) -> float:
    """The chance that a positive outscores a negative, with ties as half. NaN unless there are both."""
    values, chosen = np.asarray(scores), np.asarray(positive, bool)
    if chosen.all() or not chosen.any():
        return float("nan")
    negatives = np.sort(values[~chosen])
    beaten = np.searchsorted(negatives, values[chosen], "left") + np.searchsorted(negatives, values[chosen], "right")
    return float(beaten.mean() / 2 / len(negatives))


def auroc_interval(area: float, positives: int, negatives: int) -> tuple[float, float]:
    """95%, by Newcombe's score method with Hanley and McNeil's variance.

    A bootstrap, or DeLong's method, would claim certainty wherever a few slides happen to separate perfectly.
    """
    others = (positives + negatives) / 2 - 1
    return _score_interval(
        area, lambda true: (1 + others * ((1 - true) / (2 - true) + true / (1 + true))) / (positives * negatives)
    )


def share_interval(share: float, count: int) -> tuple[float, float]:
    """95%, by Wilson's method."""
    return _score_interval(share, lambda true: 1 / count)


def _score_interval(
    seen: float, factor: Callable[[NDArray[np.float64]], NDArray[np.float64] | float]
) -> tuple[float, float]:
    """The true values that lie within 1.96 of their own standard errors of what was seen."""
    true = np.linspace(0, 1, 100_001)
    inside = np.append(true[(seen - true) ** 2 <= 1.96**2 * true * (1 - true) * factor(true)], seen)
    return float(inside.min()), float(inside.max())


def cut_off_for(positive_scores: ArrayLike, sensitivity: float) -> float:
    """The highest score that at least that share of the positives reach."""
    falling = np.sort(positive_scores)[::-1]
    return float(falling[np.arange(1, len(falling) + 1) / len(falling) >= sensitivity][0])


def format_table(title: str, columns: Mapping[str, Mapping[str, float | str]]) -> str:
    """`columns` holds, for each heading, its figures by name. A dash stands for a figure that a column lacks."""
    names = list(dict.fromkeys(name for figures in columns.values() for name in figures))
    rows = [[printable(title), *columns]]
    rows += [[f"  {printable(name)}", *(_cell(name, each.get(name)) for each in columns.values())] for name in names]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("   ".join([name.ljust(first), *map(str.rjust, cells, others)]).rstrip() for name, *cells in rows)


def _cell(name: str, value: float | str | None) -> str:
    if isinstance(value, str):
        return value
    if value is None or math.isnan(value):
        return "-"
    is_count = "slides with" in name.lower()
    return f"{value:.0f}" if is_count else f"{value:.4f}"
