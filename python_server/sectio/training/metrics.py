"""Measures of accuracy, and their tables as plain text, for a terminal and for QuPath alike."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import ArrayLike

from sectio.training.labels import printable


def auroc(scores: ArrayLike, positive: ArrayLike) -> float:
    """The chance that a positive outscores a negative, with ties as half. NaN unless there are both."""
    values, chosen = np.asarray(scores), np.asarray(positive, bool)
    if chosen.all() or not chosen.any():
        return float("nan")
    negatives = np.sort(values[~chosen])
    beaten = np.searchsorted(negatives, values[chosen], "left") + np.searchsorted(negatives, values[chosen], "right")
    return float(beaten.mean() / 2 / len(negatives))


def format_table(title: str, columns: Mapping[str, Mapping[str, float]]) -> str:
    """`columns` holds, for each heading, its figures by name. A dash stands for a figure that a column lacks."""
    names = list(dict.fromkeys(name for figures in columns.values() for name in figures))
    rows = [[printable(title), *columns]]
    rows += [[f"  {printable(name)}", *(_cell(name, each.get(name)) for each in columns.values())] for name in names]
    first, *others = (max(map(len, column)) for column in zip(*rows, strict=True))
    return "\n".join("   ".join([name.ljust(first), *map(str.rjust, cells, others)]).rstrip() for name, *cells in rows)


def _cell(name: str, value: float | None) -> str:
    if value is None or math.isnan(value):
        return "-"
    is_count = "slides with" in name.lower()
    return f"{value:.0f}" if is_count else f"{value:.4f}"
