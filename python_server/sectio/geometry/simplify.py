"""Douglas-Peucker on all borders at once, made for staircases of pixels.

A chord is split until it is near its stretch of border, encloses about the same area, and is clear of all other
chords. Library simplifiers promise only some of these, and put vertices on the stairs' corners, which zigzag.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from sectio.geometry.borders import Borders, Indices, Labels

Points = NDArray[np.complex128]
"""x + iy, which keeps the vector arithmetic short and fast."""
Flags = NDArray[np.bool_]

_MEAN_OFFSET_PX = 0.2
# Wide enough that rounding, and QuPath's 32-bit coordinates, cannot make two borders cross.
_CLEARANCE_PX = 0.2


@dataclass(frozen=True)
class Lines:
    """Simplified borders, one after another."""

    points: Points
    border: Indices
    """The border that each point belongs to."""
    sides: Labels
    """For each border, the label to its left and to its right."""


def simplify_borders(borders: Borders, tolerance_px: float, limit: tuple[float, float]) -> Lines:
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
            first, middle, last = _split(points, on_stairs, first, last, forced, tolerance_px)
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


def _split(
    points: Points, on_stairs: Flags, first: Indices, last: Indices, forced: Flags, tolerance_px: float
) -> tuple[Indices, Indices, Indices]:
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
    bad = forced | (np.maximum.reduceat(distances, offsets) > tolerance_px) | (abs(areas) > _MEAN_OFFSET_PX * lengths)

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
