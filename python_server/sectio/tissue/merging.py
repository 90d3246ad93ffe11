"""Joins pieces of tissue into sections. `separation` explains the method."""

import heapq
import math
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from sectio.geometry.raster import nearest_label
from sectio.models.unet import SEAM_REACH_CELLS
from sectio.tissue.votes import Points

Pieces = NDArray[np.int32]
"""Numbered from 1 without gaps. 0 is glass."""
Values = NDArray[Any]

# Length over width, from which a body counts as a needle core.
SLENDER_BESIDE, SLENDER_IN_LINE = 6, 4


class Joining(NamedTuple):
    """What suits the bundled network's seams. A card's thresholds may replace each."""

    seam: float = 0.25
    """The least probability at which tissue is cut."""
    join_limit: float = 0.62
    """Neighbours are one section while their mean seam probability plus the weighted ratio stays under this."""
    ratio_weight: float = 0.25
    unequal_bonus: float = 0.25
    """Added to the limit for each tenfold difference in area: a small body is likelier a fragment of a large one."""


class Decision(NamedTuple):
    """On whether two groups of pieces are one."""

    strain: float
    """They were joined if this is under 1."""
    smaller: float
    """In cells."""
    larger: float


@dataclass(frozen=True)
class Neighbours:
    """Each pair of pieces that have a border: where they touch, or over glass within the seams' reach."""

    one: Values
    other: Values
    length: Values
    """A stretch over glass counts for less the wider the gap is."""
    seam: Values
    """The mean probability along the border."""
    gap: Values
    """The narrowest, in cells."""

    @classmethod
    def of(cls, pieces: Pieces, seams: NDArray[np.float32]) -> "Neighbours":
        nearest, gaps = nearest_label(pieces)
        stretches, reached = [], gaps <= SEAM_REACH_CELLS
        for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
            border = np.nonzero((nearest[here] != nearest[there]) & reached[here] & reached[there])
            stretches.append(
                [np.sort([each[here][border], each[there][border]], axis=0) for each in (nearest, gaps, seams)]
            )
        (one, other), (nearer, farther), (_, seam) = (np.hstack(each) for each in zip(*stretches, strict=True))
        count = int(pieces.max())
        pairs, pair = np.unique((one - 1).astype(np.int64) * count + other - 1, return_inverse=True)
        weights = 1 / (1 + farther)
        length, gap = np.bincount(pair, weights), np.full(len(pairs), np.inf)
        np.minimum.at(gap, pair, (nearer + farther).astype(float))
        return cls(pairs // count, pairs % count, length, np.bincount(pair, weights * seam) / length, gap)


@dataclass(frozen=True)
class Shapes:
    """Of each piece, in cells. Points and directions are complex numbers, so a distance is an absolute value."""

    area: Values
    centre: Values
    target: Values
    """Where its cells put their section's centroid, on average."""
    axis: Values
    length: Values

    @classmethod
    def of(cls, pieces: Pieces, votes: Points) -> "Shapes":
        rows, columns = np.nonzero(pieces)
        members, places = pieces[rows, columns] - 1, columns + 1j * rows
        area = np.bincount(members)

        def mean(values: Values) -> Values:
            return (np.bincount(members, values.real) + 1j * np.bincount(members, values.imag)) / area

        centre = mean(places)
        offsets = places - centre[members]
        stretch = mean(offsets**2)
        # The length of a rectangle with the same variance along its axis.
        length = np.sqrt(6 * (mean(abs(offsets) ** 2).real + abs(stretch)) + 1)
        return cls(area, centre, mean(votes[:, 0] + 1j * votes[:, 1]), np.exp(0.5j * np.angle(stretch)), length)

    def needles(self, pairs: Neighbours) -> tuple[Values, Values]:
        """Which neighbours are two needle cores side by side, and which are one that broke."""
        width = self.area / self.length
        slender = self.length / width
        longer = np.where(self.length[pairs.one] > self.length[pairs.other], pairs.one, pairs.other)
        shorter = pairs.one + pairs.other - longer
        # The real part runs along the longer one, and the imaginary part across it.
        offset = (self.centre[shorter] - self.centre[longer]) / self.axis[longer]
        overlap = ((self.length[longer] + self.length[shorter]) / 2 - abs(offset.real)) / self.length[shorter]
        parallel = abs((self.axis[shorter] / self.axis[longer]).real) > 0.85
        as_wide = abs(np.log(width[shorter] / width[longer])) < math.log(2.5)
        beside = parallel & (overlap > 0.5) & (np.minimum(slender[longer], slender[shorter]) > SLENDER_BESIDE)
        in_line = (parallel | (slender[shorter] < 2)) & (overlap < 0.3) & (abs(offset.imag) < 0.35 * abs(offset.real))
        broken = in_line & (slender[longer] > SLENDER_IN_LINE) & (pairs.gap < 0.6 * width[longer])
        return as_wide & beside, as_wide & broken


def join_touching(pieces: Pieces, votes: Points, seams: NDArray[np.float32], joining: Joining) -> Pieces:
    """The bodies: pieces that touch, and have no seam between them. `votes` follows the tissue's cells row by row."""
    pairs = Neighbours.of(pieces, seams)
    touching = Neighbours(*(each[pairs.gap == 0] for each in vars(pairs).values()))
    return _link(pieces, touching, Shapes.of(pieces, votes), joining._replace(unequal_bonus=0))[0]


def join_torn(
    bodies: Pieces, votes: Points, seams: NDArray[np.float32], joining: Joining
) -> tuple[Pieces, list[Decision]]:
    """The sections. The network has seen few needle cores, so their shape corrects its seams."""
    pairs, shapes = Neighbours.of(bodies, seams), Shapes.of(bodies, votes)
    beside, broken = shapes.needles(pairs)
    seam = np.select([beside, broken], [2, pairs.seam / 2], pairs.seam)
    return _link(bodies, replace(pairs, seam=seam), shapes, joining)


def _link(pieces: Pieces, pairs: Neighbours, shapes: Shapes, joining: Joining) -> tuple[Pieces, list[Decision]]:
    """Average linkage: the groups with the least mean strain along their border join first.

    The strains are those of the pieces as they came. A mean is never under the least of its parts, so no merge makes
    another likelier. The groups as they have grown can only veto a merge.
    """
    area, centre, target = (each.tolist() for each in (shapes.area, shapes.centre, shapes.target))

    def strain(one: int, other: int, seam: float) -> float:
        ratio = abs(target[one] - target[other]) / (abs(centre[one] - centre[other]) + 1)
        limit = joining.join_limit + joining.unequal_bonus * abs(math.log10(area[one] / area[other]))
        return (seam + joining.ratio_weight * min(ratio, 1)) / limit

    # For each two groups, the sums along their border of the strain, of the seam, and of 1.
    borders: list[dict[int, Values]] = [{} for _ in area]
    queue: list[tuple[float, int, int]] = []

    def extend(one: int, other: int, sums: Values) -> None:
        borders[one][other] = borders[other][one] = sums = sums + borders[one].get(other, 0)
        heapq.heappush(queue, (sums[0] / sums[2], one, other))

    for one, other, length, seam in zip(
        pairs.one.tolist(), pairs.other.tolist(), pairs.length, pairs.seam, strict=True
    ):
        extend(one, other, length * np.array([strain(one, other, seam), seam, 1]))
    merges, decisions = [], {}
    while queue:
        mean, kept, gone = heapq.heappop(queue)
        sums = borders[kept].get(gone)
        if sums is None or sums[0] / sums[2] != mean:
            continue
        decision = Decision(max(mean, strain(kept, gone, sums[1] / sums[2])), *sorted((area[kept], area[gone])))
        decisions[frozenset((kept, gone))] = decision
        if decision.strain >= 1:
            continue
        # Moving the fewer borders keeps the whole near linear.
        kept, gone = sorted((kept, gone), key=lambda group: -len(borders[group]))
        del borders[kept][gone], borders[gone][kept]
        while borders[gone]:
            third, sums = borders[gone].popitem()
            del borders[third][gone]
            extend(kept, third, sums)
        area[kept] += area[gone]
        for means in (centre, target):
            means[kept] += (means[gone] - means[kept]) * area[gone] / area[kept]
        merges.append((kept, gone))
    groups = np.arange(len(area))
    for kept, gone in reversed(merges):
        groups[gone] = groups[kept]
    return np.r_[0, np.unique(groups, return_inverse=True)[1] + 1].astype(np.int32)[pieces], list(decisions.values())
