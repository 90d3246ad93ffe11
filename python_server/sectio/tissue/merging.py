"""Joins pieces of tissue into sections, on two kinds of evidence.

Two sections vote for centroids as far apart as they lie themselves, and two parts of one section vote for the same
place; the ratio of those distances needs no scale. And where two sections meet, the network draws a seam.
"""

import numpy as np
from numpy.typing import NDArray

from sectio.geometry.raster import nearest_label
from sectio.models.unet import SEAM_REACH_CELLS
from sectio.tissue.votes import Points

Pieces = NDArray[np.int32]

# Neighbours are one section while their mean seam probability plus RATIO_WEIGHT times the ratio stays under LIMIT.
RATIO_WEIGHT = 0.25
LIMIT = 0.62
UNEQUAL_BONUS = 0.25
"""Added to the limit for each tenfold difference in area: a small piece is likelier a fragment of a large one."""
DISTANT_RATIO = 0.3
"""For pieces beyond the seams' reach, the votes decide alone."""


def merge_pieces(pieces: Pieces, votes: Points, seams: NDArray[np.float32]) -> Pieces:
    """`pieces` is numbered from 1 without gaps, and `votes` follows its tissue cells in reading order."""
    rows, columns = np.nonzero(pieces)
    members = pieces[rows, columns] - 1
    count = members.max() + 1
    sizes = np.bincount(members).astype(float)
    # As complex numbers, a distance is an absolute value.
    places, targets = (
        (np.bincount(members, x) + 1j * np.bincount(members, y)) / sizes for x, y in ((columns, rows), votes.T)
    )
    borders = _borders(pieces, seams)

    def strain(index: int) -> NDArray[np.float64]:
        """Against every other piece. Under 1 means merge."""
        ratio = abs(targets - targets[index]) / (abs(places - places[index]) + 1)
        length, seam = borders[:, index]
        limit = LIMIT + UNEQUAL_BONUS * abs(np.log10(np.maximum(sizes, 1) / sizes[index]))
        near = (seam / np.maximum(length, 1e-9) + RATIO_WEIGHT * np.minimum(ratio, 1)) / limit
        # Distant pieces come last, as neighbours are the surer evidence.
        result = np.where(length > 0, near, 0.9 + 0.1 * ratio / DISTANT_RATIO)
        result[sizes == 0] = result[index] = np.inf
        return result

    strains = np.array([strain(index) for index in range(count)], np.float32)
    merged_into = np.arange(count, dtype=np.int32)
    while strains.min() < 1:
        kept, gone = divmod(int(strains.argmin()), count)
        for means in (places, targets):
            means[kept] += (means[gone] - means[kept]) * sizes[gone] / (sizes[kept] + sizes[gone])
        sizes[kept], sizes[gone] = sizes[kept] + sizes[gone], 0
        borders[:, kept] += borders[:, gone]
        borders[:, :, kept] += borders[:, :, gone]
        merged_into[merged_into == gone] = kept
        strains[gone] = strains[:, gone] = np.inf
        strains[kept] = strains[:, kept] = strain(kept)
    return np.r_[np.int32(0), merged_into + 1][pieces]


def _borders(pieces: Pieces, seams: NDArray[np.float32]) -> NDArray[np.float32]:
    """For each two pieces: their border's length, and the sum of the seams along it.

    Over glass, the border runs midway between them, and counts for less the wider the gap is.
    """
    nearest, gaps = nearest_label(pieces)
    weights = (gaps <= SEAM_REACH_CELLS) / (1 + gaps)
    count = pieces.max()
    sums = np.zeros((2, count, count), np.float32)
    for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
        border = np.nonzero(nearest[here] != nearest[there])
        pairs = nearest[here][border] - 1, nearest[there][border] - 1
        weight = np.minimum(weights[here][border], weights[there][border])
        seam = np.maximum(seams[here][border], seams[there][border])
        for layer, values in zip(sums, (weight, weight * seam), strict=True):
            np.add.at(layer, pairs, values)
    return sums + sums.transpose(0, 2, 1)
