"""Serial cuts: gives each section its piece, chooses each piece's best cut, and aligns the others to it."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from sectio.arrangement.alignment import SURE_TEXTURE, by_landmarks, by_shape, polish, settle
from sectio.arrangement.grouping import Grouping
from sectio.arrangement.sketch import Array, Sketch
from sectio.geometry.frames import RGB, Frame
from sectio.options import FixedSection
from sectio.result import Affine, Section

MOST_SECTIONS = 200
LEAST_USER_OVERLAP = 0.5
"""Cuts that the user joined, and that fit no better, get no map."""


def group_cuts(
    sections: Sequence[Section], thumbnail: RGB, frame: Frame, fixed: Sequence[FixedSection], search: bool
) -> tuple[Section, ...]:
    """The sections with their `piece`, `best` and `to_best`. They must have their usable areas.

    A piece of the user's has exactly the cuts that the user gave it. The user's best cut wins in any piece.
    Without `search`, there are no pieces but the user's.
    """
    given = {each.id: each.piece for each in fixed if each.piece is not None}
    chosen = {each.id for each in fixed if each.best}
    largest = sorted((each for each in sections if each.area_mm2), key=lambda each: -each.area_mm2)
    free = [each for each in largest if each.fixed_id not in given][: MOST_SECTIONS * search]
    drawn = [*free, *(each for each in largest if each.fixed_id in given)]
    sketches = {each.number: Sketch(each.geometry, thumbnail, frame) for each in drawn}
    grouping = Grouping([sketches[each.number] for each in free])
    found = {each.number: piece for each, piece in zip(free, grouping.piece, strict=True)}
    poses = {each.number: pose for each, pose in zip(free, grouping.poses, strict=True)}

    pieces = defaultdict(list)
    for each in sections:
        key = given.get(each.fixed_id or ""), found.get(each.number)
        pieces[each.number if key == (None, None) else key].append(each)

    def to_best(cut: int, best: int) -> Array | None:
        if cut in poses:
            return polish(sketches[cut], sketches[best], np.linalg.solve(poses[best], poses[cut])).matrix
        return _align(sketches[cut], sketches[best]) if cut in sketches and best in sketches else None

    arranged = {}
    for piece, cuts in enumerate(pieces.values(), start=1):
        best = max(cuts, key=lambda each: (each.fixed_id in chosen, each.usable_area_mm2, each.area_mm2))
        for cut in cuts:
            matrix = None if cut is best else to_best(cut.number, best.number)
            arranged[cut.number] = replace(cut, piece=piece, best=cut is best, to_best=_in_pixels(matrix, frame))
    return tuple(arranged[each.number] for each in sections)


def _align(cut: Sketch, best: Sketch) -> Array | None:
    if (fit := by_landmarks(cut, best)) is None or fit.texture < SURE_TEXTURE:
        fit = settle(cut, best, by_shape(cut, best)[0])
    return fit.matrix if fit.texture >= SURE_TEXTURE or fit.overlap >= LEAST_USER_OVERLAP else None


def _in_pixels(matrix: Array | None, frame: Frame) -> Affine | None:
    if matrix is None:
        return None
    to_um = np.diag([frame.um_per_px_x, frame.um_per_px_y, 1])
    (a, b, x), (d, e, y), _ = np.linalg.solve(to_um, matrix @ to_um).round(8).tolist()
    return a, b, d, e, x, y
