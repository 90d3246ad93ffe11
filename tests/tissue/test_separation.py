import cv2
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sectio.tissue.model import TissueMaps, tidy_tissue
from sectio.tissue.separation import separate
from sectio.tissue.votes import PAPER_PEAKS, centroid_votes, find_centroids
from sectio.training.tissue.scene import distance_maps, seams

CELL = 8


def discs(shape, *circles):
    labels = np.zeros(shape, np.uint8)
    for number, x, y, radius in circles:
        cv2.circle(labels, (x, y), radius, number, -1)
    return labels


def perfect_maps(labels):
    cells = np.ascontiguousarray(labels[CELL // 2 :: CELL, CELL // 2 :: CELL])
    return TissueMaps(labels > 0, labels < 0, CELL, distance_maps(cells)[0], seams(cells)[0].astype(np.float32), 0)


def agreement(found, truth):
    """The share of the tissue that is in its own section, if there are as many sections as there should be."""
    assert len(np.unique(found)) == len(np.unique(truth))
    return sum(np.bincount(found[truth == each]).max() for each in np.unique(truth)[1:]) / np.count_nonzero(truth)


def test_touching_sections_come_apart():
    truth = discs((480, 800), (1, 240, 240, 170), (2, 540, 240, 160))
    assert agreement(separate(perfect_maps(truth), 8), truth) > 0.995


def test_torn_fragments_stay_together():
    truth = discs((480, 800), (1, 200, 240, 120), (1, 480, 240, 100))
    assert agreement(separate(perfect_maps(truth), 8), truth) == 1


def test_biopsies_under_a_millimetre_apart_stay_two_where_the_papers_window_merges_them():
    truth = discs((480, 480), (1, 200, 240, 40), (2, 295, 240, 45))
    maps = perfect_maps(truth)
    votes = centroid_votes(truth[4::CELL, 4::CELL] > 0, maps.distances)
    assert len(find_centroids(votes, (60, 60), 8 * CELL, PAPER_PEAKS)) == 1
    assert agreement(separate(maps, 8), truth) == 1


@pytest.mark.parametrize("side", [1040, 4000])
def test_a_small_section_beside_a_large_one_survives_with_any_amount_of_glass(side):
    truth = discs((side, side), (1, 450, 450, 430), (2, 960, 960, 35))
    assert agreement(separate(perfect_maps(truth), 8), truth) == 1


def test_votes_that_drift_along_a_core_do_not_cut_it():
    truth = np.zeros((160, 2400), np.uint8)
    truth[40:120, 40:2360] = 1
    maps = perfect_maps(truth)
    maps.distances[0] = 0.4 * maps.distances[0] + 4 * np.sin(np.arange(300) / 9)
    assert agreement(separate(maps, 8), truth) == 1


def test_a_crumb_joins_the_section_next_to_it():
    truth = discs((480, 800), (1, 240, 240, 170), (2, 450, 240, 12))
    assert len(np.unique(separate(perfect_maps(truth), 8))) == 2


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 300), st.integers(1, 300))
def test_sections_partition_the_tissue_whatever_the_votes(seed, height, width):
    rng = np.random.default_rng(seed)
    tissue = cv2.resize(rng.random((12, 12)), (width, height)) + 0.1 * rng.random((height, width)) > 0.55
    cells = (-(-height // CELL), -(-width // CELL))
    distances = rng.normal(0, 10 ** rng.uniform(-1, 2), (2, *cells)).astype(np.float32)
    maps = TissueMaps(tissue, ~tissue, CELL, distances, rng.random(cells, np.float32), 0)
    assert np.array_equal(separate(maps, 8) > 0, tissue)


def test_tidying_removes_specks_and_pinholes_but_keeps_real_holes_and_islands():
    clean = discs((400, 400), (1, 200, 200, 150), (0, 200, 200, 60), (1, 200, 200, 15)) > 0
    speckled = clean.copy()
    speckled[5:8, 5:8] = speckled[390, 390] = True
    speckled[90:100, 200:210] = speckled[300, 200] = False
    assert np.array_equal(tidy_tissue(speckled, 8), clean)
