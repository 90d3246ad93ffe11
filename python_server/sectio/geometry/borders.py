"""The borders between labels: traced along pixel edges, and then simplified.

Each border is traced once, for the labels on both its sides, so neighbours cannot drift apart. Simplifying is
Douglas-Peucker on all borders at once, made for staircases of pixels: a chord is split until it is near its stretch of
border, encloses about the same area, and is clear of all other chords. `shapely.coverage_simplify` puts vertices on the
stairs' corners. At a tolerance of 1 px that zigzags, and at 1.5 px it takes 4% of the area of gland-sized shapes.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.sparse import csgraph, csr_array

Indices = NDArray[np.intp]
Labels = NDArray[Any]
"""An integer or boolean image, in which 0 is nothing."""
Points = NDArray[np.complex128]
"""x + iy, which keeps the vector arithmetic short and fast."""
Flags = NDArray[np.bool_]

TOLERANCE_PX = 0.9
_MEAN_OFFSET_PX = 0.2
# Wide enough that rounding, and QuPath's 32-bit coordinates, cannot make two borders cross.
_CLEARANCE_PX = 0.2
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


@dataclass(frozen=True)
class Lines:
    """Simplified borders, one after another."""

    points: Points
    border: Indices
    """The border that each point belongs to."""
    sides: Labels
    """For each border, the label to its left and to its right."""


def simplify_borders(borders: Borders, limit: tuple[float, float]) -> Lines:
    """`limit` is the greatest x and y. It cuts through the last column and row of pixels, at most."""
    points, border, on_stairs = _candidates(borders, limit)
    changes = np.flatnonzero(np.diff(border))
    kept = np.zeros(len(points), bool)
    kept[np.r_[0, changes, changes + 1, -1]] = True

    first, last = _chords(kept, border)
    forced = points[first] == points[last]
    unchecked = kept.copy()
    while len(first):
        while len(first):
            first, middle, last = _split(points, on_stairs, first, last, forced)
            kept[middle] = unchecked[middle] = unchecked[first] = True
            first, last = np.r_[first, middle], np.r_[middle, last]
            forced = np.zeros(len(first), bool)
        first, last = _chords(kept, border)
        forced = _crowded(points[first], points[last], unchecked[first]) & (last - first > 1)
        first, last, forced = first[forced], last[forced], forced[forced]
        unchecked[:] = False
    return Lines(points[kept], border[kept], borders.sides[borders.opens_border])


def as_points(coordinates: NDArray[Any]) -> Points:
    """From x and y along the last axis."""
    return np.ascontiguousarray(coordinates, float).view(complex)[..., 0]


def _candidates(borders: Borders, limit: tuple[float, float]) -> tuple[Points, Indices, Flags]:
    """Every run's ends and middle, their border, and which are mere corners of stairs on a slope."""
    starts, ends = (as_points(np.minimum(corners, limit)) for corners in (borders.starts, borders.ends))
    steps = borders.ends - borders.starts
    headings = np.sign(steps) @ [1, 2]
    closes_border = np.roll(borders.opens_border, -1)
    is_stair = (np.abs(steps).sum(axis=1) == 1) & (np.roll(headings, 1) == np.roll(headings, -1))
    never = np.zeros_like(is_stair)

    used = np.column_stack([~never, ~never, closes_border])
    points = np.column_stack([starts, (starts + ends) / 2, ends])[used]
    on_stairs = np.column_stack([is_stair | np.roll(is_stair, 1), never, never])[used]
    return points, np.repeat(np.cumsum(borders.opens_border) - 1, 2 + closes_border), on_stairs


def _chords(kept: Flags, border: Indices) -> tuple[Indices, Indices]:
    vertices = np.flatnonzero(kept)
    joined = border[vertices[:-1]] == border[vertices[1:]]
    return vertices[:-1][joined], vertices[1:][joined]


def _split(points: Points, on_stairs: Flags, first: Indices, last: Indices, forced: Flags) -> tuple[Indices, ...]:
    """The chords that are forced or fit badly, each with the point to split it at."""
    divisible = last - first > 1
    first, last, forced = first[divisible], last[divisible], forced[divisible]
    counts = last - first - 1
    offsets = np.cumsum(counts) - counts
    inner = np.arange(counts.sum()) + np.repeat(first + 1 - offsets, counts)

    chords = points[last] - points[first]
    lengths = np.abs(chords)
    # Turned so that each chord runs from the origin along the real axis.
    turn = np.repeat(np.exp(-1j * np.angle(chords)), counts)
    turned = (points[inner] - np.repeat(points[first], counts)) * turn
    along, across = turned.real, turned.imag
    distances = np.sqrt(across**2 + (along - along.clip(0, np.repeat(lengths, counts))) ** 2)
    areas = np.add.reduceat(across * ((points[inner + 1] - points[inner - 1]) * turn).real, offsets) / 2
    bad = forced | (np.maximum.reduceat(distances, offsets) > TOLERANCE_PX) | (abs(areas) > _MEAN_OFFSET_PX * lengths)

    merits = distances - on_stairs[inner]
    best = np.flatnonzero(merits == np.repeat(np.maximum.reduceat(merits, offsets), counts))
    middle = inner[best[np.searchsorted(best, offsets)]]
    return first[bad], middle[bad], last[bad]


def _crowded(starts: Points, ends: Points, suspects: Flags) -> Flags:
    """The chords that cross or graze another. Only pairs that include a suspect are tested."""
    low = np.minimum(starts.real, ends.real), np.minimum(starts.imag, ends.imag)
    high = np.maximum(starts.real, ends.real) + _CLEARANCE_PX, np.maximum(starts.imag, ends.imag) + _CLEARANCE_PX
    boxes = shapely.linestrings(np.column_stack([*low, *high]).reshape(-1, 2, 2))
    one, other = shapely.STRtree(boxes).query(boxes[suspects])
    one = np.flatnonzero(suspects)[one]
    once = (one < other) | ~suspects[other]
    one, other = one[once], other[once]

    a, b, c, d = starts[one], ends[one], starts[other], ends[other]
    clash = ((a == c) & (b == d)) | ((a == d) & (b == c)) | (_straddles(a, b, c, d) & _straddles(c, d, a, b))
    clash |= _grazes(a, c, d) | _grazes(b, c, d) | _grazes(c, a, b) | _grazes(d, a, b)
    crowded = np.zeros(len(starts), bool)
    crowded[one[clash]] = crowded[other[clash]] = True
    return crowded


def _straddles(a: Points, b: Points, start: Points, end: Points) -> Flags:
    """Whether a and b lie on opposite sides of the line through start and end."""
    turn = (end - start).conj()
    return ((a - start) * turn).imag * ((b - start) * turn).imag < -1e-9


def _grazes(point: Points, start: Points, end: Points) -> Flags:
    nearest = start + (end - start) * ((point - start) / (end - start)).real.clip(0, 1)
    return (np.abs(point - nearest) < _CLEARANCE_PX) & (point != start) & (point != end)
