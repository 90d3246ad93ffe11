"""Which sections are cuts through one piece. A wrong pair hides tissue from a study, so a doubt leaves them apart.

Neighbouring cuts share their fine texture, which is proof enough. Levels that lie deeper apart share only a rough
shape. That counts when no other turn fits nearly as well, and when the pieces around them repeat in the same places.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from sectio.arrangement.alignment import (
    SURE_TEXTURE,
    Fit,
    by_landmarks,
    by_shape,
    settle,
    shape_likeness,
    texture_likeness,
)
from sectio.arrangement.sketch import Array, Sketch

TRIES = 2
"""How many strangers a section is compared with, by texture and again by shape. So the time grows linearly."""
NEIGHBOURS = 12
"""How many sections around a cut make up its layout."""
LEAST_AREA_SHARE = 0.25
"""Of a cut, beside a larger one."""
LEAST_OVERLAP = 0.75
LEAST_DISTINCT = 1.12
"""See `by_shape`."""
LEAST_SHAPE_PX = 200
"""With fewer pixels, the shape of a section is that of its pixels."""
MOST_TURN = 0.35
"""In radians, of a piece against the layout that it lies in."""
CHANCE_TEXTURE, SOME_TEXTURE = 2, 3
"""Where one piece keeps its texture from cut to cut, the others in its block keep some of theirs."""
MOST_FOR_SHAPE, FOR_PLACE = 0.7, 0.25
"""Evidence, of which a pair or a layout needs at least 1. Shape alone is too little: slices may share it."""


@dataclass(frozen=True)
class Link:
    first: int
    second: int
    fit: Fit
    distinct: float = 1.0

    @property
    def evidence(self) -> float:
        texture = max(self.fit.texture - CHANCE_TEXTURE, 0) / (SURE_TEXTURE - CHANCE_TEXTURE)
        return texture + min(self.distinct - 1, MOST_FOR_SHAPE)


class Grouping:
    """Gives each section a `piece`, and a pose: the map from the slide to a plane that its piece's cuts share."""

    def __init__(self, sketches: Sequence[Sketch]) -> None:
        self.piece = np.arange(len(sketches))
        self.poses = np.tile(np.eye(3), (len(sketches), 1, 1))
        if len(sketches) < 2:
            return
        self._sketches = sketches
        self._centres = np.array([each.centre for each in sketches])
        self._areas, self._radii = np.array([(each.area, each.radius) for each in sketches]).T
        self._size_gaps = abs(np.log(self._areas[:, None] / self._areas))
        self._refusals = np.zeros(len(sketches))
        # The more sections there are, the more of them agree by chance.
        self._enough = 1 + FOR_PLACE * max(np.log2(len(sketches) / 8), 0)

        links = []
        for first, second in self._candidates(texture_likeness(sketches)):
            fit = by_landmarks(sketches[first], sketches[second])
            if fit and fit.texture >= SURE_TEXTURE and self._join(link := Link(first, second, fit)):
                links.append(link)
        for link in links:
            self._follow(link, SOME_TEXTURE)
        for first, second in self._candidates(shape_likeness(sketches) - self._size_gaps / 3):
            if shaped := self._by_shape(first, second):
                repeats = self._repeats(shaped)
                if (repeats or shaped.evidence >= self._enough) and self._join(shaped):
                    self._follow(shaped, -np.inf if repeats else SOME_TEXTURE)

    def _candidates(self, likeness: Array) -> Iterator[tuple[int, int]]:
        """The likeliest pairs first, the smaller section first. Pairs that get joined cost no try."""
        tries = np.zeros(len(self.piece))
        pairs = np.argwhere(np.triu(self._size_gaps < -np.log(LEAST_AREA_SHARE), 1))
        for pair in pairs[np.argsort(-likeness[*pairs.T], kind="stable")].tolist():
            first, second = sorted(pair, key=self._areas.__getitem__)
            if self.piece[first] != self.piece[second] and max(tries[first], tries[second]) < TRIES:
                yield first, second
                tries[pair] += self.piece[first] != self.piece[second]

    def _by_shape(self, first: int, second: int, layout: Array | None = None) -> Link | None:
        if self._sketches[first].tissue.sum() < LEAST_SHAPE_PX:
            return None
        rough, distinct = by_shape(self._sketches[first], self._sketches[second])
        if distinct < LEAST_DISTINCT or (layout is not None and not _same_way(rough, layout)):
            return None
        fit = settle(self._sketches[first], self._sketches[second], rough)
        return Link(first, second, fit, distinct) if fit.overlap >= LEAST_OVERLAP else None

    def _repeats(self, link: Link) -> bool:
        """Whether the layout around its cuts proves a link. In even rows, a few neighbours agree by chance."""
        places, evidence, misfits = list(self._places(link)), link.evidence, 0
        for first, second, layout in places:
            joined = self.piece[first] == self.piece[second]
            if joined and _same_way(np.linalg.solve(self.poses[second], self.poses[first]), layout):
                evidence += MOST_FOR_SHAPE + FOR_PLACE
            elif not joined and (found := self._by_shape(first, second, layout)):
                evidence += found.evidence + FOR_PLACE
            elif (misfits := misfits + 1) > 2 / 3 * len(places):
                return False
        return bool(places) and evidence >= self._enough

    def _follow(self, leader: Link, least_texture: float) -> None:
        """Joins what lies in the same place around two cuts, though it be too small or too plain to tell alone."""
        for first, second, layout in self._places(leader):
            ours, theirs, levels = np.bincount(self.piece)[self.piece[[first, second, leader.first]]]
            # Two pieces that each have their cuts already would together have more than the block has levels.
            if self.piece[first] == self.piece[second] or (min(ours, theirs) > 1 and ours + theirs > levels):
                continue
            if self._refusals[[first, second]].max() >= 2 * TRIES:
                continue
            fit = settle(self._sketches[first], self._sketches[second], layout)
            in_place = fit.overlap >= LEAST_OVERLAP and fit.texture >= least_texture and _same_way(fit.matrix, layout)
            if not ((in_place or fit.texture >= SURE_TEXTURE) and self._join(Link(first, second, fit))):
                self._refusals[[first, second]] += 1

    def _places(self, link: Link) -> Iterator[tuple[int, int, Array]]:
        """Pairs that lie alike around the link's two cuts, each with the rigid map that the layout suggests."""
        left, _, right = np.linalg.svd(link.fit.matrix[:2, :2])
        turn, centres = left @ right, self._centres[:, :2]
        others = np.flatnonzero(~np.isin(self.piece, self.piece[[link.first, link.second]]))
        origins = centres[link.first], (link.fit.matrix @ self._centres[link.first])[:2]
        around = [others[np.argsort(cdist([origin], centres[others])[0])[:NEIGHBOURS]] for origin in origins]
        ours, theirs = (centres[around[0]] - origins[0]) @ turn.T, centres[around[1]] - origins[1]
        leeway = 0.4 * np.sqrt(self._areas[around[0]]) + 0.1 * np.hypot(*ours.T)
        misses = cdist(ours, theirs) / leeway[:, None]
        costs = np.maximum(misses, self._size_gaps[np.ix_(*around)] / -np.log(LEAST_AREA_SHARE)).clip(max=1)
        placed: set[int] = set()
        rows, columns = linear_sum_assignment(costs)
        for row, column in np.column_stack([rows, columns])[costs[rows, columns].argsort(kind="stable")]:
            first, second = int(around[0][row]), int(around[1][column])
            # A section lies on one level only. A mirror would also lead from the second level back to the first.
            if costs[row, column] == 1 or first == second or placed & {first, second}:
                continue
            placed |= {first, second}
            move = centres[second] - turn @ centres[first]
            yield first, second, np.vstack([np.column_stack([turn, move]), (0, 0, 1)])

    def _join(self, link: Link) -> bool:
        """Refuses where two cuts would lie side by side, as two pieces do that touch in a third cut."""
        ours, theirs = (self.piece == self.piece[index] for index in (link.first, link.second))
        moved = self.poses[link.second] @ link.fit.matrix @ np.linalg.inv(self.poses[link.first]) @ self.poses[ours]
        here, there = moved @ self._centres[ours, :, None], self.poses[theirs] @ self._centres[theirs, :, None]
        if (cdist(here[..., 0], there[..., 0]) > np.maximum.outer(self._radii[ours], self._radii[theirs])).any():
            return False
        self.poses[ours], self.piece[ours] = moved, self.piece[link.second]
        return True


def _same_way(matrix: Array, other: Array) -> bool:
    (a, b), (c, d) = np.linalg.solve(other[:2, :2], matrix[:2, :2])
    return bool(a * d > b * c and abs(np.arctan2(c - b, a + d)) < MOST_TURN)
