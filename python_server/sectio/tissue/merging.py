"""Joins the clusters of votes that belong to one section.

Two separate sections vote for places as far apart as they lie themselves; two parts of one section vote for the same
place. The ratio of those distances needs no scale, so one rule serves a biopsy and a resection.
"""

import numpy as np
from numpy.typing import NDArray

from sectio.tissue.votes import Points

SAME_SECTION_RATIO = 0.5
SEAMLESS_RATIO = 1.2
"""The bar for clusters that adjoin with no seam between them: along a long section, the votes drift."""
SEAM_PROBABILITY = 0.1

Clusters = NDArray[np.intp]


def merge_clusters(clusters: Clusters, positions: Points, votes: Points, seams: NDArray[np.float32] | None) -> Clusters:
    """Each cell's cluster after merging, numbered from 0 without gaps."""
    clusters = np.unique(clusters, return_inverse=True)[1]
    count = clusters.max() + 1
    sizes = np.bincount(clusters).astype(float)
    # As complex numbers, a distance is an absolute value.
    places, targets = (
        (np.bincount(clusters, points[:, 0]) + 1j * np.bincount(clusters, points[:, 1])) / sizes
        for points in (positions, votes)
    )
    lengths, seam_sums = _borders(clusters, positions, seams)

    def strain(index: int) -> NDArray[np.float64]:
        """Against every other cluster; under 1 means merge."""
        ratio = abs(targets - targets[index]) / (abs(places - places[index]) + 1)
        seamless = (lengths[index] > 0) & (seam_sums[index] < SEAM_PROBABILITY * lengths[index])
        result = np.where(sizes > 0, ratio / np.where(seamless, SEAMLESS_RATIO, SAME_SECTION_RATIO), np.inf)
        result[index] = np.inf
        return result

    strains = np.array([strain(index) for index in range(count)], np.float32)
    merged_into = np.arange(count)
    while strains.min() < 1:
        kept, gone = divmod(int(strains.argmin()), count)
        for means in (places, targets):
            means[kept] = np.average(means[[kept, gone]], weights=sizes[[kept, gone]])
        sizes[kept], sizes[gone] = sizes[kept] + sizes[gone], 0
        for sums in (lengths, seam_sums):
            sums[kept] += sums[gone]
            sums[:, kept] += sums[:, gone]
        merged_into[merged_into == gone] = kept
        strains[gone] = strains[:, gone] = np.inf
        strains[kept] = strains[:, kept] = strain(kept)
    return np.unique(merged_into, return_inverse=True)[1][clusters]


def _borders(
    clusters: Clusters, positions: Points, seams: NDArray[np.float32] | None
) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
    """For each two clusters, the length of their common border and the sum of the seam probability along it."""
    count = clusters.max() + 1
    lengths, seam_sums = np.zeros((2, count, count), np.float32)
    if seams is not None:
        grid = np.full(seams.shape, -1)
        grid[positions[:, 1].astype(int), positions[:, 0].astype(int)] = clusters
        for here, there in ((np.s_[:-1], np.s_[1:]), (np.s_[:, :-1], np.s_[:, 1:])):
            border = (grid[here] != grid[there]) & (grid[here] >= 0) & (grid[there] >= 0)
            pairs = grid[here][border], grid[there][border]
            np.add.at(lengths, pairs, 1)
            np.add.at(seam_sums, pairs, np.maximum(seams[here][border], seams[there][border]))
    return lengths + lengths.T, seam_sums + seam_sums.T
