"""Traces the borders between labels along pixel edges.

Each border is traced once, for the labels on both its sides, so neighbours cannot drift apart when it is simplified.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

Indices = NDArray[np.intp]
Labels = NDArray[Any]
"""An integer or boolean image, in which 0 is nothing."""

_STRIP_PIXELS = 1 << 20


@dataclass(frozen=True)
class Borders:
    """Straight runs between pixel corners, in walking order. A border ends where it meets another, or closes."""

    starts: Indices
    """N x 2, as x and y."""
    ends: Indices
    opens_border: NDArray[np.bool_]
    """Whether each run is the first of its border."""
    sides: Labels
    """N x 2: the label to the left and to the right of each run, as seen on screen."""


def trace_borders(labels: Labels) -> Borders | None:
    """None for an image with no label. Outside the image is label 0."""
    corners, around = _corners(labels)
    if not len(corners):
        return None
    top_left, top_right, bottom_left, bottom_right = around.T
    goes_right, goes_down = top_right != bottom_right, bottom_left != bottom_right
    is_bend = (goes_right != (top_left != bottom_left)) & (goes_down != (top_left != top_right))

    # A run that leaves a corner ends at the next corner of that row or column.
    rightward = np.flatnonzero(goes_right)
    by_column = np.argsort(corners[:, 0], kind="stable")
    downward = np.flatnonzero(goes_down[by_column])
    above = by_column[downward]
    runs = np.column_stack([np.r_[rightward, above], np.r_[rightward + 1, by_column[downward + 1]]])
    sides = np.concatenate([around[rightward][:, [1, 3]], around[above][:, [3, 2]]])

    # With the greater label always on the right, one run arrives at each bend and one leaves it.
    backward = sides[:, 0] > sides[:, 1]
    runs[backward], sides[backward] = runs[backward, ::-1], sides[backward, ::-1]
    leaving = np.empty(len(corners), np.intp)
    leaving[runs[:, 0]] = np.arange(len(runs))
    order, opens_border = _walk(np.where(is_bend[runs[:, 1]], leaving[runs[:, 1]], -1))
    return Borders(corners[runs[order, 0]], corners[runs[order, 1]], opens_border, sides[order])


def _corners(labels: Labels) -> tuple[Indices, Labels]:
    """The points where borders bend or meet, row by row, and the four labels around each."""
    height, width = labels.shape
    stride = width + 2
    rows = max(1, _STRIP_PIXELS // stride)
    points, labels_around = [], []
    for top in range(0, height + 1, rows):
        bottom = min(top + rows, height + 1)
        padding = (int(top == 0), int(bottom > height)), (1, 1)
        strip = np.pad(labels[max(top - 1, 0) : bottom], padding).ravel()
        differs = strip[:-1] != strip[1:]
        on_upright_edge = np.flatnonzero(differs[:-stride] | differs[stride:])
        around = strip[on_upright_edge[:, None] + [0, 1, stride, stride + 1]]
        on_level_edge = (around[:, 0] != around[:, 2]) | (around[:, 1] != around[:, 3])
        y, x = np.divmod(on_upright_edge[on_level_edge], stride)
        points.append(np.column_stack([x, y + top]))
        labels_around.append(around[on_level_edge])
    return np.concatenate(points), np.concatenate(labels_around)


def _walk(successors: Indices) -> tuple[Indices, NDArray[np.bool_]]:
    """Orders items that are linked into chains (which end in -1) and loops, and marks where each begins."""
    _, chains = csgraph.connected_components(_graph(successors), directed=False)
    heads = np.unique(chains, return_index=True)[1]
    is_head = np.ones(len(successors), bool)
    is_head[successors[successors >= 0]] = False
    heads[chains[is_head]] = np.flatnonzero(is_head)
    is_head[heads] = True

    # Joined into one long chain, they are ordered by a single traversal in compiled code.
    is_tail = (successors < 0) | is_head[successors]
    joined = np.where(is_tail, np.r_[heads[1:], -1][chains], successors)
    order = csgraph.breadth_first_order(_graph(joined), heads[0], return_predecessors=False)
    return order, is_head[order]


def _graph(successors: Indices) -> csr_array:
    linked = successors >= 0
    return csr_array(
        (np.ones(linked.sum()), successors[linked], np.r_[0, np.cumsum(linked)]), shape=(len(linked), len(linked))
    )
