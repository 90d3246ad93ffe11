"""Which section is which: the cuts through one piece, and the cores of a tissue microarray."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from shapely import MultiPolygon, STRtree

from sectio.arrangement.cuts import MOST_SECTIONS, group_cuts
from sectio.arrangement.grid import core_name, name_cores
from sectio.options import Scope
from sectio.result import Microarray, Result, Section
from sectio.result.classes import BLUR

TOO_MANY = f"Serial cuts were looked for among the {MOST_SECTIONS} largest sections only."
EMPTY_LANES = "The gap before {} got no name, like a spacer. If it is a lost row or column, the later names are off."


def arrange(result: Result, scope: Scope, outside: Sequence[MultiPolygon] = ()) -> Result:
    """Names the cores of an array, or else groups the serial cuts. What the user said of a section stands.

    `outside` is the slide's tissue beyond the scope. A core has the same name whatever part of the array was chosen.
    """
    fixed = {each.id: each for each in scope.fixed}
    sections = [
        replace(each, name=word.name, core=word.core, corrected=word.corrected, reviewed=word.reviewed)
        if each.fixed_id is not None and (word := fixed[each.fixed_id])
        else each
        for each in result.sections
    ]
    microarray, flags, notices = None, result.flags, result.notices
    if scope.cores:
        microarray, sections = Microarray(), _in_cores(sections, scope.cores)
    elif grid := name_cores([*(each.geometry for each in sections), *outside], result.frame):
        microarray, taken = grid.microarray, {each.core for each in sections}
        names = [None if not place or core_name(*place) in taken else core_name(*place) for place in grid.places]
        sections = [replace(each, core=each.core or name) for each, name in zip(sections, names, strict=False)]
        flags += ("unclear_grid",) * grid.doubtful
        notices += (EMPTY_LANES.format(", ".join(grid.empty_lanes)),) * bool(grid.empty_lanes)
    elif any(each.core for each in sections):
        microarray = Microarray()

    assert result.thumbnail is not None
    cuts = group_cuts(sections, result.thumbnail, result.frame, scope.fixed, search=not microarray)
    notices += (TOO_MANY,) * (not microarray and len(sections) > MOST_SECTIONS)
    return replace(result, sections=cuts, microarray=microarray, flags=flags, notices=notices)


def choose_best_cuts(result: Result) -> Result:
    """Again, once blur has been found."""
    chosen = {cut.number: cut for cuts in result.pieces.values() for cut in _with_best_cut(cuts)}
    return replace(result, sections=tuple(chosen[section.number] for section in result.sections))


def _with_best_cut(cuts: tuple[Section, ...]) -> Iterator[Section]:
    """A piece's cuts, aligned to the one that has the most usable tissue now. Among the user's, their choice stands."""
    best = max(cuts, key=lambda cut: (cut.usable_area_mm2, cut.best))
    if best.best or any(cut.fixed_id for cut in cuts) or not any(cut.mark_areas_mm2.get(BLUR) for cut in cuts):
        yield from cuts
        return
    for cut in cuts:
        to_best = None
        if cut is not best and best.to_best and (cut.best or cut.to_best):
            fits = (cut.to_best or (1, 0, 0, 1, 0, 0), best.to_best)
            own, theirs = (np.array([[a, b, x], [d, e, y], [0, 0, 1]]) for a, b, d, e, x, y in fits)
            (a, b, x), (d, e, y), _ = np.linalg.solve(theirs, own).round(8).tolist()
            to_best = a, b, d, e, x, y
        yield replace(cut, best=cut is best, to_best=to_best)


def _in_cores(sections: Sequence[Section], cores: Mapping[str, MultiPolygon]) -> list[Section]:
    """A section that has no core yet gets the user's core that holds most of it."""
    names, tree = list(cores), STRtree(list(cores.values()))

    def holder(outline: MultiPolygon) -> str | None:
        near = (names[index] for index in tree.query(outline))
        return next((name for name in near if (cores[name] & outline).area > outline.area / 2), None)

    return [replace(each, core=each.core or holder(each.geometry)) for each in sections]
