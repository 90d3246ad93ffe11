"""Which sections are cuts through one piece. A wrong pair hides tissue from a study, so a doubt leaves them apart.

Neighbouring cuts share their fine texture, which is proof enough. Levels that lie deeper apart share only a rough
shape. That counts when no other turn fits nearly as well, and when the pieces around them repeat in the same places.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from sectio.arrangement.alignment import SURE_TEXTURE, Fit, by_landmarks, by_shape, settle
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
CHANCE_TEXTURE = 2
MOST_FOR_SHAPE, FOR_PLACE = 0.7, 0.25
"""Evidence, of which a pair or a layout needs 1. Shape alone never suffices: slices of one specimen may share it."""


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
        self._tried: set[tuple[int, int]] = set()

        links = []
        for first, second in self._candidates(-self._votes()):
            fit = by_landmarks(sketches[first], sketches[second])
            if fit and fit.texture >= SURE_TEXTURE and self._join(link := Link(first, second, fit)):
                links.append(link)
        self._follow(links)
        builds = np.log([(each.radius, np.sqrt(each.area)) for each in sketches]) @ [[1, 3], [0, -3]]
        for first, second in self._candidates(cdist(builds, builds)):
            if link := self._by_shape(first, second):
                self._follow([each for each in self._proven(link) if self._join(each)])

    def _votes(self) -> Array:
        """For each two sections, how many landmarks of either look most like one of the other."""
        looks = [each.landmarks[1] for each in self._sketches]
        owners = np.repeat(np.arange(len(looks)), [2 * each.shape[1] for each in looks])
        known = np.concatenate([each.reshape(-1, 128) for each in looks])
        votes = np.zeros_like(self._size_gaps)
        for index, (own, _) in enumerate(looks):
            if len(own):
                likeness = own[::2] @ known.T * (owners != index)
                votes[index] = np.bincount(owners[likeness.argmax(axis=1)], minlength=len(looks))
        return votes + votes.T

    def _candidates(self, unlikeness: Array) -> Iterator[tuple[int, int]]:
        """The likeliest pairs first, the smaller section first. Pairs that get joined cost no try."""
        tries = np.zeros(len(self.piece))
        pairs = np.argwhere(np.triu(self._size_gaps < -np.log(LEAST_AREA_SHARE), 1))
        for pair in pairs[np.argsort(unlikeness[*pairs.T], kind="stable")].tolist():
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

    def _proven(self, link: Link) -> list[Link]:
        """The link and those of its layout, if their evidence together suffices."""
        if link.evidence >= 1:
            return [link]
        others = [found for place in self._places(link) if (found := self._by_shape(*place))]
        enough = link.evidence + sum(each.evidence + FOR_PLACE for each in others) >= 1
        return [link, *others] * enough

    def _follow(self, links: list[Link]) -> None:
        """Joins what lies in the same place around two cuts, though it be too small or too plain to tell alone."""
        for link in links:
            for first, second, layout in self._places(link):
                if self.piece[first] == self.piece[second] or (first, second) in self._tried:
                    continue
                self._tried |= {(first, second), (second, first)}
                fit = settle(self._sketches[first], self._sketches[second], layout)
                found = Link(first, second, fit)
                if fit.texture >= SURE_TEXTURE or (_same_way(fit.matrix, layout) and self._is_credible(found, link)):
                    self._join(found)

    def _is_credible(self, follower: Link, leader: Link) -> bool:
        """Whether its place is enough to join a pair."""
        # Where one piece keeps its texture from cut to cut, the others in the block keep some of theirs.
        if leader.fit.texture >= 2 * SURE_TEXTURE and follower.fit.texture < CHANCE_TEXTURE:
            return False
        # Two pieces that each have their cuts already would together have more than the block has levels.
        ours, theirs, levels = np.bincount(self.piece)[self.piece[[follower.first, follower.second, leader.first]]]
        return follower.fit.overlap >= LEAST_OVERLAP and (min(ours, theirs) == 1 or ours + theirs <= levels)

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
        for row, column in sorted(zip(*linear_sum_assignment(costs), strict=True), key=costs.__getitem__):
            first, second = int(around[0][row]), int(around[1][column])
            # A section lies on one level only. A mirror would also lead from the second level back to the first.
            if costs[row, column] == 1 or placed & {first, second}:
                continue
            placed |= {first, second}
            if self.piece[first] != self.piece[second]:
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
