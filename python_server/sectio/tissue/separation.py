"""Divides the tissue into cross-sections: touching ones come apart, and torn fragments stay together."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from sectio.geometry.raster import nearest_label
from sectio.tissue.merging import merge_pieces
from sectio.tissue.model import TissueMaps
from sectio.tissue.votes import centroid_votes, find_centroids, four_steps, nearest_centroid

SMALLEST_SHARE_MM2 = 0.15
"""A fragment is divided only among sections that each hold this much of it, and SMALLEST_SHARE of their own area."""
SMALLEST_SHARE = 0.2
CRUMB_MM2 = 0.15
CRUMB_SHARE = 0.05
CRUMB_REACH_CELLS = 16
"""A section under CRUMB_MM2, or under CRUMB_SHARE of a neighbour, joins that neighbour within this reach."""
SEAM_PROBABILITY = 0.25
CELL_UM = 64
MOST_PIECES = 600

Labels = NDArray[np.int32]


def separate(maps: TissueMaps, um_per_px: float, mode: str = "auto") -> Labels:
    """A label image in which 0 is glass and every tissue pixel has a section. The numbers are in no order."""
    if mode == "one":
        return maps.tissue.astype(np.int32)
    if mode == "pieces":
        return np.asarray(cv2.connectedComponents(maps.tissue.view(np.uint8))[1])
    if maps.cells.seams is None:
        return four_steps(maps.tissue, maps.cells.distances, um_per_px, maps.peaks)
    _, fragments = cv2.connectedComponents(maps.tissue.view(np.uint8))
    middle = maps.cells.side // 2
    sampled = fragments[middle :: maps.cells.side, middle :: maps.cells.side]
    fragment_cells = np.zeros(maps.cells.distances.shape[1:], np.int32)
    fragment_cells[: sampled.shape[0], : sampled.shape[1]] = sampled
    if not fragment_cells.any():
        return maps.tissue.astype(np.int32)
    cell_um = maps.cells.side * um_per_px
    section_cells = _cluster(fragment_cells, maps)
    _attach_crumbs(section_cells, cell_um)
    return _refine(np.asarray(fragments), fragment_cells, section_cells, maps.cells.side, cell_um)


def _cluster(fragments: Labels, maps: TissueMaps) -> Labels:
    """Cut the tissue wherever the votes, a seam or glass divide it, and then join what belongs together."""
    tissue = fragments > 0
    seams = np.zeros(tissue.shape, np.float32) if maps.cells.seams is None else maps.cells.seams
    votes = centroid_votes(tissue, maps.cells.distances)
    # Cells grow with the sections, and the histogram's bins with them.
    clusters = nearest_centroid(votes, find_centroids(votes, tissue.shape, CELL_UM, maps.peaks))
    _, cores = cv2.connectedComponents((tissue & (seams < SEAM_PROBABILITY)).view(np.uint8), connectivity=4)
    keys = np.ravel_multi_index(
        (fragments[tissue], nearest_label(cores)[0][tissue], clusters),
        (fragments.max() + 1, cores.max() + 1, len(votes)),
    )
    _, members, sizes = np.unique(keys, return_inverse=True, return_counts=True)
    largest = np.argsort(-sizes)[:MOST_PIECES]
    numbers = np.zeros(len(sizes), np.int32)
    numbers[largest] = np.arange(len(largest)) + 1
    pieces = np.zeros(tissue.shape, np.int32)
    pieces[tissue] = numbers[members]
    if len(sizes) > MOST_PIECES:
        pieces = nearest_label(pieces)[0] * tissue
    return merge_pieces(pieces, votes, seams)


def _attach_crumbs(cells: Labels, cell_um: float) -> None:
    """Smallest first, a section that is a mere crumb beside a much larger neighbour joins it."""
    sizes = np.bincount(cells.ravel()) * cell_um**2 / 1e6
    sizes[0] = 0
    boxes = ndimage.find_objects(cells)
    reach = CRUMB_REACH_CELLS
    for section in sorted(np.flatnonzero(sizes), key=lambda section: sizes[section]):
        hosts = sizes > (sizes[section] if sizes[section] < CRUMB_MM2 else sizes[section] / CRUMB_SHARE)
        if not hosts.any():
            break
        box = boxes[section - 1]
        around = cells[tuple(slice(max(span.start - reach, 0), span.stop + reach) for span in box)]
        nearest, gaps = nearest_label(around * hosts[around])
        crumb = around == section
        if gaps[crumb].min() <= reach:
            host = nearest[crumb][gaps[crumb].argmin()]
            around[crumb] = host
            sizes[host], sizes[section] = sizes[host] + sizes[section], 0
            boxes[host - 1] = tuple(
                slice(min(one.start, other.start), max(one.stop, other.stop))
                for one, other in zip(box, boxes[host - 1], strict=True)
            )


def _refine(fragments: Labels, fragment_cells: Labels, section_cells: Labels, cell: int, cell_um: float) -> Labels:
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
        real = (sizes * cell_um**2 >= SMALLEST_SHARE_MM2 * 1e6) & (sizes >= SMALLEST_SHARE * section_sizes[sections])
        owners = np.union1d(sections[real], [whole[number]])
        if len(owners) > 1:
            pixels = tuple(slice(span.start * cell, span.stop * cell) for span in box)
            inside = fragments[pixels] == number
            divided = _divide(claims, owners, cell)[: inside.shape[0], : inside.shape[1]]
            shared.append((pixels, inside, divided[inside]))
    _adopt_slivers(whole, fragments, section_cells, cell)
    for band in np.array_split(fragments, fragments.size // 2**18 + 1):
        band[:] = whole.take(band)
    for pixels, inside, sections in shared:
        fragments[pixels][inside] = sections
    return fragments


def _divide(claims: Labels, owners: Labels, cell: int) -> NDArray[np.uint16]:
    """Give each pixel to the owner of the nearest body of cells, with a smooth border between them."""
    bodies = np.zeros(claims.shape, np.uint16)
    for owner in owners:
        _, blobs, stats, _ = cv2.connectedComponentsWithStats((claims == owner).view(np.uint8), connectivity=4)
        sizes = stats[:, cv2.CC_STAT_AREA] * (np.arange(len(stats)) > 0)
        bodies[(sizes >= SMALLEST_SHARE * sizes.max())[blobs]] = owner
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
