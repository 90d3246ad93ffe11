"""Recognises a tissue microarray among a slide's sections, and names its cores by row and column.

Cores are punched: many discs of one size, close together in two directions. Their grid is rarely square, since the
section stretches on the water. So the array is straightened first, by the smooth warp that brings neighbours into line.
Rows and columns are then the places where the straightened cores crowd, however they are spaced. So no core's name
hangs on its neighbour being there. As in QuPath's dearrayer, a wholly empty lane is a spacer, and gets no number.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.spatial import KDTree
from scipy.spatial.distance import cdist
from shapely import MultiPolygon

from sectio.geometry.frames import Frame
from sectio.result import Microarray

FEWEST_CORES = 9
FEWEST_UNNAMED = 20
"""So many like discs are an array even if they lie in no grid."""
DIAMETERS_UM = 300, 3300
MOST_OVAL = 0.12
"""The knife compresses cores. This share of the radius allows axes of about 4 to 5."""
MOST_UNEVEN = 0.06
"""Of the radius: how far a whole core's hull strays from an oval."""
PLAIN = 0.018
"""Bumps under this share of the radius may be no more than the outline's pixels."""
WIDEST_PITCH = 3.5
"""In diameters. Serial cuts lie a block's width apart."""
IN_LINE = 0.4
"""In pitches: how far a core may lie from its row or column."""
MOST_SCATTER = 0.12
"""In pitches: how far the typical core may. Discs that lie at random stray further from any lanes."""
FEWEST_IN_LANE = 2.7
"""On average. Any few discs can be put in lanes of one or two."""
EMPTY_LANE = 1.6
"""In pitches: between lanes that lie further apart, another may have been lost."""
STIFFNESS = 1
"""Of the warp. It keeps one stray core from bending its row."""
LEAST_NAMED = 0.9
"""Of the whole cores. With fewer, the rest cannot be trusted either."""
LEAST_NAMED_TISSUE = 0.8
"""Of all that is no larger than a core. Much debris may hide a lane."""

Values = NDArray[Any]
Place = tuple[int, int]


@dataclass(frozen=True)
class CoreGrid:
    places: tuple[Place | None, ...]
    """Each outline's row and column, from 0. None for control tissue and debris, and where it is unclear."""
    microarray: Microarray
    doubtful: bool
    """Something of a core's size has no name."""
    empty_lanes: tuple[str, ...] = ()
    """The lane after each, such as "row D" or "column 8"."""


def core_name(row: int, column: int) -> str:
    """As QuPath writes it: B-4 for row 1 and column 3. After Z comes AA."""
    letters = ""
    while row >= 0:
        row, letter = divmod(row, 26)
        letters, row = chr(ord("A") + letter) + letters, row - 1
    return f"{letters}-{column + 1}"


def name_cores(outlines: Sequence[MultiPolygon], frame: Frame) -> CoreGrid | None:
    """None if the slide is no array. Rows are the lanes nearer to the horizontal, and A-1 is at the top left."""
    if len(outlines) < FEWEST_CORES:
        return None
    scale = np.array([frame.um_per_px_x, frame.um_per_px_y])
    hulls = np.array([_harmonics(outline, scale) for outline in outlines])
    radii, centres = hulls[:, 0].real, hulls[:, 1].conj()
    areas = np.array([frame.area_mm2(outline) * 1e6 for outline in outlines])
    whole = _whole_cores(hulls, areas)
    if not whole.any():
        return None
    radius = float(np.median(radii[whole]))
    # Remnants get a name too, but only what is much like a core says where the lanes are.
    shares = np.where(whole, 1, areas / (np.pi * radius**2))
    fitting = (radii > 0) & (radii < 1.5 * radius)
    likeness = np.where(whole, 1, _likeness(hulls, radius) * np.minimum(2 * shares, 1))
    sound = likeness > 0.1
    heading, pitches = _lattice(centres[sound])
    if pitches.min() > WIDEST_PITCH * 2 * radius or not np.isfinite(pitches).all():
        return None

    points = _xy(centres / heading) / pitches
    basis = _smooth_basis(points[sound])
    straight = _straighten(points, sound, basis)
    lanes = [_lanes(straight[sound, axis], likeness[sound]) for axis in (0, 1)]
    nearest = np.column_stack([abs(straight[:, [axis]] - lanes[axis]).argmin(axis=1) for axis in (0, 1)])
    expected = np.stack(np.meshgrid(*lanes), axis=-1).reshape(-1, 2)
    slots = nearest[:, 1] * len(lanes[0]) + nearest[:, 0]
    # A remnant may lie anywhere in its core's disc.
    slack = np.minimum(IN_LINE + np.maximum(radius - radii, 0)[:, None] / pitches, 0.5)
    astray = abs(straight - expected[slots])
    named = _sole_claims(slots, fitting & (astray < slack).all(axis=1), shares)
    in_line = named[whole].mean() >= LEAST_NAMED and np.median(astray[whole].max(axis=1)) < MOST_SCATTER
    in_line &= shares[named].sum() > LEAST_NAMED_TISSUE * shares[fitting].sum()
    if not in_line or 2 * named.sum() < FEWEST_IN_LANE * sum(map(len, lanes)):
        unclear = CoreGrid((None,) * len(outlines), Microarray(core_diameter_um=2 * radius), doubtful=True)
        return unclear if whole.sum() >= FEWEST_UNNAMED else None

    merged = ~fitting & (shares > 1) & (radii < 3 * radius) & (astray < 1).all(axis=1)
    bent = expected + basis(expected) @ _fit(basis(straight[sound]), (points - straight)[sound])
    middles = (bent * pitches) @ np.array([1, 1j]) * heading
    middles[slots[named & sound]] = centres[named & sound]
    columns_after, rows_after = (np.flatnonzero(np.diff(each) > EMPTY_LANE) + 1 for each in lanes)
    return CoreGrid(
        tuple((row, column) if ok else None for (column, row), ok in zip(nearest.tolist(), named, strict=True)),
        Microarray(len(lanes[1]), len(lanes[0]), 2 * radius, tuple(map(tuple, (_xy(middles) / scale).tolist()))),
        bool((~named & (sound | merged | fitting & (shares > 0.5))).any()),
        (*(f"row {core_name(int(at), 0)[:-2]}" for at in rows_after), *(f"column {at + 1}" for at in columns_after)),
    )


def _xy(points: Values) -> Values:
    return np.column_stack([points.real, points.imag])


def _harmonics(outline: MultiPolygon, scale: Values) -> Values:
    """Of how far the outline reaches in each direction, in µm: its radius, its centre, its ovality, and its bumps."""
    corners = shapely.get_coordinates(outline) * scale
    if not len(corners):
        return np.zeros(8, complex)
    reach = (corners @ _xy(np.exp(2j * np.pi * np.arange(32) / 32)).T).max(axis=0)
    return np.fft.rfft(reach)[:8] / np.r_[32, [16] * 7]


def _whole_cores(hulls: Values, areas: Values) -> Values:
    """Which outlines are discs of the commonest size. None are, unless such discs are what the slide is made of."""
    radii = hulls[:, 0].real
    shapes = hulls[:, 2:] / np.maximum(radii, 1)[:, None]
    discs = (abs(shapes[:, 0]) < MOST_OVAL) & (np.linalg.norm(shapes[:, 1:], axis=1) < MOST_UNEVEN)
    discs &= (DIAMETERS_UM[0] < 2 * radii) & (2 * radii < DIAMETERS_UM[1])
    if not discs.any():
        return discs
    radius = np.median(radii[discs])
    discs &= abs(radii / radius - 1) < 0.2
    peers = (abs(radii / radius - 1) < 0.4) & (areas > 0.3 * np.pi * radius**2)
    return discs & (discs.sum() >= max(peers.sum() / 3, FEWEST_CORES) and not _repeat(hulls[discs]))


def _likeness(hulls: Values, radius: float) -> Values:
    """To a core, from 0 to 1. A torn core keeps its size and its round hull, and dirt has neither."""
    size, oval, uneven = hulls[:, 0].real - radius, abs(hulls[:, 2]), np.linalg.norm(hulls[:, 3:], axis=1)
    return np.asarray(np.exp(-((size / 0.35) ** 2 + (oval / 0.25) ** 2 + (uneven / 0.12) ** 2) / radius**2))


def _repeat(hulls: Values) -> bool:
    """Whether most outlines have a twin nearby. Serial cuts of a round biopsy repeat its bumps, and cores do not."""
    bumps = hulls[:, 3:] / hulls[:, :1]
    sizes = np.linalg.norm(bumps, axis=1)
    unlike = np.linalg.norm(bumps[_neighbours(hulls[:, 1])] - bumps[:, None], axis=2).min(axis=1)
    return bool(np.mean((unlike < 0.55 * sizes) & (sizes > PLAIN)) > 0.5)


def _neighbours(centres: Values) -> Values:
    """Up to 24 for each, the nearest first."""
    return np.asarray(KDTree(_xy(centres)).query(_xy(centres), range(2, min(len(centres), 25) + 1))[1])


def _lattice(centres: Values) -> tuple[complex, Values]:
    """The rows' direction, and the distances between columns and between rows. A single lane has one infinite."""
    steps = centres[_neighbours(centres)] - centres[:, None]
    heading = np.exp(1j * np.angle(np.exp(4j * np.angle(steps[:, :2])).sum()) / 4)
    along, across = abs((steps / heading).real), abs((steps / heading).imag)
    gaps = [np.where(b < 0.4 * a, a, np.inf).min(axis=1) for a, b in ((along, across), (across, along))]
    return heading, np.quantile(gaps, 0.35, axis=1, method="lower")


def _straighten(points: Values, sound: Values, basis: Callable[[Values], Values]) -> Values:
    """Near neighbours are in line even on a bent array. Once it is straighter, those across gaps are too."""
    points = points.copy()
    for reach in (1.5, 1.5, 2.5, 2.5, 3.5, 5):
        pairs = KDTree(points[sound]).query_pairs(reach, output_type="ndarray")
        for axis in (0, 1):
            ends = points[sound][pairs]
            astray = ends[:, 0, axis] - ends[:, 1, axis]
            ends, astray = ends[abs(astray) < 0.5], astray[abs(astray) < 0.5]
            # Both ends are taken at one height, or else squeezing the lanes together would pass for straightening.
            ends[..., axis] = ends[..., axis].mean(axis=1, keepdims=True)
            trust = 1 - (2 * astray) ** 2
            slopes = (basis(ends[:, 0]) - basis(ends[:, 1])) * trust[:, None]
            points[:, axis] -= basis(points) @ _fit(slopes, astray * trust)
    return points


def _smooth_basis(cores: Values) -> Callable[[Values], Values]:
    """What a warp is made of: a shear, and a bump every few cores."""
    middle, span = cores.mean(axis=0), max(2.5, np.ptp(cores, axis=0).max() / 15)
    knots = np.unique(((cores - middle) / span).round(), axis=0) * span + middle
    return lambda points: np.hstack([points - middle, np.exp(-cdist(points, knots, "sqeuclidean") / (2 * span**2))])


def _fit(terms: Values, values: Values) -> Values:
    return np.linalg.solve(terms.T @ terms + STIFFNESS * np.eye(terms.shape[1]), terms.T @ values)


def _lanes(positions: Values, likeness: Values) -> Values:
    """Where the cores crowd along one axis. A marker core makes a lane. Smudges and a full lane's strays do not."""
    crowds = KDTree(positions[:, None]).query_ball_point(positions[:, None], IN_LINE / 2)
    weights = np.array([(likeness[crowd] ** 2).sum() for crowd in crowds])
    lanes, free = [], weights > 0.3
    for index in np.argsort(-weights, kind="stable"):
        if free[index]:
            lanes.append(np.median(positions[crowds[index]]))
            free &= abs(positions - lanes[-1]) > np.where(weights > weights[index] / 2, 0.65, 0.8)
    return np.sort(lanes)


def _sole_claims(slots: Values, claiming: Values, shares: Values) -> Values:
    """Of several outlines at one place the largest is the core, unless the others are enough for a second."""
    claims = shares * claiming
    largest = np.zeros(len(slots), bool)
    order = np.argsort(-claims, kind="stable")
    largest[order[np.unique(slots[order], return_index=True)[1]]] = True
    return claiming & largest & (np.bincount(slots, claims)[slots] - claims < 0.5)
