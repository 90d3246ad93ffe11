"""Divides the tissue into cross-sections: touching ones come apart, and torn fragments stay together.

For each cell of a coarse grid, the network votes for the centroid of the cell's section, and says whether a seam runs
there: a line on which the nearest section changes. The four steps of Lucassen et al. cluster the votes, and for a
network that draws no seams that is all. Votes drift along a large section, though, and two small ones vote for nearly
the same place. So the tissue is cut too finely, and then joined:

1. It is cut into *pieces* wherever the clusters, a seam or glass divide it.
2. Two neighbours are under *strain* from the seam between them, and from the distance of their votes over their own
   distance. That ratio needs no scale: it is 0 for parts of one section and 1 for two sections.
3. Touching pieces under little strain join into *bodies*.
4. Bodies join into sections likewise, across glass too, as far as the network draws seams. Now their sizes and shapes
   count as well. Without such evidence they stay apart.
5. Crumbs join a much larger neighbour.

The cores of a tissue microarray are found by their shape instead. Last, the cells' sections go back to the pixels.
"""

from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from sectio.errors import SlideError
from sectio.geometry.raster import nearest_label
from sectio.tissue.merging import join_torn, join_touching
from sectio.tissue.microarray import GRID_UM, find_cores
from sectio.tissue.model import TissueMaps
from sectio.tissue.votes import centroid_votes, find_centroids, four_steps, nearest_centroid

SMALLEST_SHARE_MM2 = 0.15
"""A fragment is divided only among sections that each hold this much of it, and SMALLEST_SHARE of their own area."""
SMALLEST_SHARE = 0.2
CRUMB_MM2 = 0.15
CRUMB_SHARE = 0.05
CRUMB_REACH_CELLS = 16
"""A section under CRUMB_MM2, or under CRUMB_SHARE of a neighbour, joins that neighbour within this reach."""
CELL_UM = 64
MOST_FRAGMENTS = 20_000
CLOSE_CALL = (0.8, 1.25)
"""A strain in this range makes the division doubtful, unless it is a crumb's."""
MOST_BODIES = 12
"""A section of more, none of which is a quarter of it, is doubtful too."""

Labels = NDArray[np.int32]


class Separation(NamedTuple):
    labels: Labels
    """0 is glass, and every tissue pixel has a section. The numbers are in no order."""
    doubtful: bool = False


def separate(maps: TissueMaps, um_per_px: float, mode: str = "auto") -> Separation:
    """`mode` is that of `Options.sections`."""
    if mode == "one":
        return Separation(maps.tissue.astype(np.int32))
    side, distances, seams = maps.cells
    if mode == "auto" and seams is None:
        return Separation(four_steps(maps.tissue, distances, um_per_px, maps.peaks))
    fragments = np.asarray(cv2.connectedComponents(maps.tissue.view(np.uint8))[1], np.int32)
    if (count := fragments.max()) > MOST_FRAGMENTS:
        raise SlideError(
            f"The tissue lies in {count:,} pieces, and Sectio tells at most {MOST_FRAGMENTS:,} apart. "
            "Choose to make all tissue one section (--sections one)."
        )
    if mode == "pieces" or seams is None:
        return Separation(fragments)

    step = max(round(GRID_UM / um_per_px), 1)
    fragment_cells = _sampled(fragments, step)
    if array := find_cores(fragment_cells > 0, step * um_per_px):
        return Separation(_refine(fragments, fragment_cells, array[0], step, smallest_share=0), array[1])
    fragment_cells, cell_mm2 = _sampled(fragments, side), (side * um_per_px) ** 2 / 1e6
    if not fragment_cells.any():
        return Separation(fragments)
    section_cells, doubtful = _cut_and_join(fragment_cells, maps, seams, CRUMB_MM2 / cell_mm2)
    _attach_crumbs(section_cells, CRUMB_MM2 / cell_mm2)
    return Separation(_refine(fragments, fragment_cells, section_cells, side, SMALLEST_SHARE_MM2 / cell_mm2), doubtful)


def _sampled(fragments: Labels, side: int) -> Labels:
    """At the middle of each cell."""
    middles = fragments[side // 2 :: side, side // 2 :: side]
    cells = np.zeros([-(-length // side) for length in fragments.shape], np.int32)
    cells[: middles.shape[0], : middles.shape[1]] = middles
    return cells


def _cut_and_join(fragments: Labels, maps: TissueMaps, seams: NDArray[np.float32], crumb: float) -> tuple[Labels, bool]:
    tissue = fragments > 0
    votes = centroid_votes(tissue, maps.cells.distances)
    # Cells grow with the sections, and the histogram's bins with them.
    clusters = nearest_centroid(votes, find_centroids(votes, tissue.shape, CELL_UM, maps.peaks))
    _, seamless = cv2.connectedComponents((tissue & (seams < maps.joining.seam)).view(np.uint8), connectivity=4)
    keys = np.ravel_multi_index(
        (fragments[tissue], nearest_label(seamless)[0][tissue], clusters),
        (fragments.max() + 1, seamless.max() + 1, len(votes)),
    )
    pieces = np.zeros(tissue.shape, np.int32)
    pieces[tissue] = np.unique(keys, return_inverse=True)[1] + 1
    bodies = join_touching(pieces, votes, seams, maps.joining)
    sections, decisions = join_torn(bodies, votes, seams, maps.joining)

    close_call = any(
        CLOSE_CALL[0] < strain < CLOSE_CALL[1] and smaller > max(crumb, CRUMB_SHARE * larger)
        for strain, smaller, larger in decisions
    )
    _, first, areas = np.unique(bodies[tissue], return_index=True, return_counts=True)
    owners = sections[tissue][first]
    counts, totals = np.bincount(owners, areas > crumb / 2), np.bincount(owners, areas)
    has_main_body = np.bincount(owners, areas > totals[owners] / 4) > 0
    return sections, close_call or bool(np.any((counts > MOST_BODIES) & ~has_main_body))


def _attach_crumbs(cells: Labels, crumb_cells: float) -> None:
    """Smallest first, a section that is a mere crumb beside a much larger neighbour joins it. Hosts do not grow."""
    sizes = np.bincount(cells.ravel())
    sizes[0] = 0
    boxes = ndimage.find_objects(cells)
    reach, largest = CRUMB_REACH_CELLS, sizes.max()
    for section in sorted(np.flatnonzero(sizes), key=lambda section: sizes[section]):
        least_host = sizes[section] if sizes[section] < crumb_cells else sizes[section] / CRUMB_SHARE
        if least_host >= largest:
            break
        box = boxes[section - 1]
        around = cells[tuple(slice(max(span.start - reach, 0), span.stop + reach) for span in box)]
        nearest, gaps = nearest_label(around * (sizes[around] > least_host))
        crumb = around == section
        if gaps[crumb].min() <= reach:
            host = nearest[crumb][gaps[crumb].argmin()]
            around[crumb] = host
            boxes[host - 1] = tuple(
                slice(min(one.start, other.start), max(one.stop, other.stop))
                for one, other in zip(box, boxes[host - 1], strict=True)
            )


def _refine(
    fragments: Labels, fragment_cells: Labels, section_cells: Labels, cell: int, smallest_share: float
) -> Labels:
    """From cells to pixels, in place. A fragment goes whole to one section, unless several really share it."""
    section_sizes = np.bincount(section_cells.ravel())
    count = int(fragments.max())
    whole = np.zeros(count + 1, np.int32)
    shared = []
    for number, box in enumerate(ndimage.find_objects(fragment_cells, count), start=1):
        if box is None:
            continue
        box = tuple(slice(max(span.start - 4, 0), span.stop + 4) for span in box)
        claims = section_cells[box] * (fragment_cells[box] == number)
        sections, sizes = np.unique(claims[claims > 0], return_counts=True)
        whole[number] = sections[sizes.argmax()]
        real = (sizes >= smallest_share) & (sizes >= SMALLEST_SHARE * section_sizes[sections])
        owners = np.union1d(sections[real], [whole[number]])
        if len(owners) > 1:
            pixels = tuple(slice(span.start * cell, span.stop * cell) for span in box)
            inside = fragments[pixels] == number
            divided = _divide(claims, owners, cell)[: inside.shape[0], : inside.shape[1]]
            shared.append((pixels, inside, owners[divided[inside] - 1]))
    _adopt_slivers(whole, fragments, section_cells, cell)
    for band in np.array_split(fragments, fragments.size // 2**18 + 1):
        band[:] = whole.take(band)
    for pixels, inside, sections in shared:
        fragments[pixels][inside] = sections
    return fragments


def _divide(claims: Labels, owners: Labels, cell: int) -> NDArray[np.unsignedinteger]:
    """Give each pixel to the owner of the nearest body of cells, with a smooth border. They count from 1."""
    claims = (np.searchsorted(owners, claims).astype(np.int32) + 1) * np.isin(claims, owners)
    bodies = np.zeros(claims.shape, np.min_scalar_type(len(owners)))
    for owner, box in enumerate(ndimage.find_objects(claims), start=1):
        _, blobs, stats, _ = cv2.connectedComponentsWithStats((claims[box] == owner).view(np.uint8), connectivity=4)
        sizes = stats[:, cv2.CC_STAT_AREA] * (np.arange(len(stats)) > 0)
        bodies[box][(sizes >= SMALLEST_SHARE * sizes.max())[blobs]] = owner
    nearest = bodies[tuple(ndimage.distance_transform_edt(bodies == 0, return_distances=False, return_indices=True))]
    divided = nearest.repeat(cell, axis=0).repeat(cell, axis=1)
    # Later owners paint over earlier ones, so each border is the half-way line of a blurred mask.
    for owner, box in enumerate(ndimage.find_objects(nearest), start=1):
        if box is not None:
            box = tuple(slice(max(span.start - 3, 0), span.stop + 3) for span in box)
            soft = cv2.GaussianBlur((nearest[box] == owner) * np.uint8(255), (0, 0), 1)
            pixels = tuple(slice(span.start * cell, span.stop * cell) for span in box)
            divided[pixels][cv2.resize(soft, None, fx=cell, fy=cell) > 127] = owner
    return divided


def _adopt_slivers(whole: Labels, fragments: Labels, section_cells: Labels, cell: int) -> None:
    """A fragment too thin to hold a cell's centre has no vote. It goes to the nearest section."""
    if whole[1:].all():
        return
    voters = np.argwhere(section_cells)
    tree = KDTree(voters, balanced_tree=False)
    for number, box in enumerate(ndimage.find_objects(fragments), start=1):
        if not whole[number]:
            nearest = tree.query([(span.start + span.stop) / 2 / cell for span in box])[1]
            whole[number] = section_cells[tuple(voters[nearest])]
