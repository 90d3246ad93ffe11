from dataclasses import replace

import cv2
import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

import sectio
from sectio.errors import SlideError
from sectio.models.paper_networks import PAPER_CARD
from sectio.models.tissue_network import Cells
from sectio.tissue.merging import Joining
from sectio.tissue.model import THRESHOLDS, TissueMaps, load_tissue_model
from sectio.tissue.separation import separate
from sectio.tissue.votes import Peaks, centroid_votes, find_centroids
from sectio.training.tissue.scene import distance_maps, seams
from support.specimens import array_of_cores, discs, on_glass

CELL = 8
FINE_PEAKS, PAPER_PEAKS = (Peaks(*map(each.get, Peaks._fields)) for each in (THRESHOLDS, PAPER_CARD.thresholds))


def perfect_maps(labels):
    cells = labels[CELL // 2 :: CELL, CELL // 2 :: CELL].astype(np.uint8)
    return TissueMaps(labels > 0, {}, Cells(CELL, distance_maps(cells)[0], seams(cells)[0].astype("f4")), FINE_PEAKS)


def maps_of_one_section(labels):
    """From a network that takes all the tissue for one section."""
    return perfect_maps(np.minimum(labels, 1))


def agreement(maps, truth):
    """The share of the tissue that is in its own section, if there are as many sections as there should be."""
    found = separate(maps, 8).labels
    pairs, areas = np.unique(truth[truth > 0].astype(np.int64) << 32 | found[truth > 0], return_counts=True)
    assert len(np.unique(pairs & 0xFFFFFFFF)) == len(np.unique(pairs >> 32))
    return np.maximum.reduceat(areas, np.unique(pairs >> 32, return_index=True)[1]).sum() / areas.sum()


def test_touching_sections_come_apart():
    truth = discs((480, 800), (1, 240, 240, 170), (2, 540, 240, 160))
    assert agreement(perfect_maps(truth), truth) > 0.995


def test_torn_fragments_stay_together():
    truth = discs((480, 800), (1, 200, 240, 120), (1, 480, 240, 100))
    assert agreement(perfect_maps(truth), truth) == 1


def test_biopsies_under_a_millimetre_apart_stay_two_where_the_papers_window_merges_them():
    truth = discs((480, 480), (1, 200, 240, 40), (2, 295, 240, 45))
    maps = perfect_maps(truth)
    votes = centroid_votes(truth[4::CELL, 4::CELL] > 0, maps.cells.distances)
    assert len(find_centroids(votes, (60, 60), 8 * CELL, PAPER_PEAKS)) == 1
    assert agreement(maps, truth) == 1


@pytest.mark.parametrize("side", [1040, 4000])
def test_a_small_section_beside_a_large_one_survives_with_any_amount_of_glass(side):
    truth = discs((side, side), (1, 450, 450, 430), (2, 960, 960, 35))
    assert agreement(perfect_maps(truth), truth) == 1


def test_votes_that_drift_along_a_core_do_not_cut_it():
    truth = np.zeros((160, 2400), np.uint8)
    truth[40:120, 40:2360] = 1
    maps = perfect_maps(truth)
    maps.cells.distances[0] = 0.4 * maps.cells.distances[0] + 4 * np.sin(np.arange(300) / 9)
    assert agreement(maps, truth) == 1


def test_a_crumb_joins_the_section_next_to_it():
    truth = discs((480, 800), (1, 240, 240, 170), (2, 450, 240, 12))
    assert len(np.unique(separate(perfect_maps(truth), 8).labels)) == 2


@settings(max_examples=25, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(1, 300), st.integers(1, 300))
def test_sections_partition_the_tissue_whatever_the_votes(seed, height, width):
    rng = np.random.default_rng(seed)
    tissue = cv2.resize(rng.random((12, 12)), (width, height)) + 0.1 * rng.random((height, width)) > 0.55
    cells = (-(-height // CELL), -(-width // CELL))
    distances = rng.normal(0, 10 ** rng.uniform(-1, 2), (2, *cells)).astype(np.float32)
    maps = TissueMaps(tissue, {}, Cells(CELL, distances, rng.random(cells, np.float32)), FINE_PEAKS)
    assert np.array_equal(separate(maps, 8).labels > 0, tissue)


def test_without_seams_the_four_steps_part_touching_sections_and_join_fragments():
    truth = np.zeros((700, 1200), np.uint8)
    truth[100:400, 100:400], truth[100:400, 400:700] = 1, 2
    truth[200:600, 800:900] = truth[200:600, 950:1050] = 3
    assert agreement(TissueMaps(truth > 0, {}, Cells(1, distance_maps(truth)[0]), PAPER_PEAKS), truth) == 1


def test_pieces_far_apart_stay_apart_even_if_they_vote_alike():
    truth = discs((400, 904), (1, 200, 200, 120), (2, 700, 200, 100))
    assert agreement(maps_of_one_section(truth), truth) == 1


def test_a_section_that_has_grown_does_not_swallow_its_like():
    """A seam of 0.5 parts equals. It would not part one of them from the sum of the others."""
    truth = np.zeros((400, 2800), np.uint8)
    for index in range(8):
        truth[40:360, 40 + 336 * index : 360 + 336 * index] = index + 1
    maps = perfect_maps(truth)
    maps.cells.seams[:] *= np.where(np.arange(350) < 275, 0.1, 0.5)
    labels = separate(maps, 8).labels
    assert labels[200, 200] == labels[200, 200 + 336 * 6] != labels[200, 200 + 336 * 7]


def test_a_crumb_between_two_sections_is_no_bridge():
    truth = discs((480, 1000), (1, 250, 240, 200), (1, 495, 240, 35), (2, 740, 240, 200))
    maps = perfect_maps(truth)
    maps.cells.seams[:] *= 0.6
    labels = separate(maps, 8).labels
    assert labels[240, 250] != labels[240, 740]


def test_needle_cores_side_by_side_stay_apart_and_a_broken_one_is_one():
    truth = np.zeros((720, 1600), np.uint8)
    for index in range(6):
        truth[40 + 104 * index : 120 + 104 * index, 40:1500] = index + 1
    assert agreement(maps_of_one_section(truth), truth) == 1
    halves = np.zeros((160, 1600), np.uint8)
    halves[40:120, 40:760], halves[40:120, 784:1500] = 1, 2
    maps = perfect_maps(halves)
    maps.cells.seams[:] *= 0.6
    assert agreement(maps, np.minimum(halves, 1)) == 1


@pytest.mark.parametrize(
    ("count", "diameter_mm", "pitch_mm"), [(20, 2, 2.2), (120, 0.6, 0.8), (150, 0.6, 0.59), (2000, 0.4, 0.46)]
)
def test_each_core_of_an_array_is_a_section_whatever_the_network_says(count, diameter_mm, pitch_mm):
    truth = array_of_cores(count, diameter_mm, pitch_mm)
    assert agreement(maps_of_one_section(truth), truth) > 0.98


def test_on_an_array_a_torn_core_and_the_control_tissue_stay_whole():
    truth = np.pad(array_of_cores(36, 1, 1.4), [(0, 0), (0, 640)])
    rows, _ = np.nonzero(truth == 8)
    truth[round(rows.mean()) - 5 : round(rows.mean()) + 5] *= (
        truth[round(rows.mean()) - 5 : round(rows.mean()) + 5] != 8
    )
    truth[100:800, -500:-100] = 37
    assert agreement(maps_of_one_section(truth), truth) == 1


def test_an_array_is_doubtful_if_its_pieces_do_not_look_like_cores():
    truth = np.pad(array_of_cores(16, 1, 1.4), [(0, 0), (0, 400)])
    assert not separate(maps_of_one_section(truth), 8).doubtful
    truth[100:220, -380:-60] = 17
    assert separate(maps_of_one_section(truth), 8).doubtful


def squares(count, side, pitch):
    """Of two sizes and not round, so no array."""
    truth = np.zeros((pitch * 100, pitch * -(-count // 100)), np.int32)
    for index in range(count):
        left, top = (pitch * each for each in divmod(index, 100))
        truth[top : top + side, left : left + side // (2 + index % 2)] = index + 1
    return truth


def test_five_thousand_pieces_are_all_told_apart():
    truth = squares(5000, 12, 16)
    blank = np.zeros((2, *truth.shape), np.float32)
    maps = TissueMaps(truth > 0, {}, Cells(1, blank, (truth == 0).astype(np.float32)), FINE_PEAKS)
    rows, columns = np.nonzero(truth)
    for axis, places in enumerate((columns, rows)):
        middles = np.bincount(truth[truth > 0], places)[1:] / np.bincount(truth.ravel())[1:]
        blank[axis, rows, columns] = places - middles[truth[truth > 0] - 1]
    assert len(np.unique(separate(maps, 64).labels)) == 5001


def test_more_pieces_than_the_limit_are_refused_unless_all_is_one_section():
    tissue = np.zeros((1200, 1200), bool)
    tissue[::8, ::8] = True
    maps = perfect_maps(tissue)
    with pytest.raises(SlideError, match="22,500 pieces, and Sectio tells at most 20,000 apart"):
        separate(maps, 8)
    assert separate(maps, 8, "one").labels.max() == 1


@pytest.mark.parametrize(("seam", "doubtful"), [(0.05, False), (0.4, True), (1, False)])
def test_a_close_call_is_doubtful(seam, doubtful):
    maps = perfect_maps(discs((480, 800), (1, 220, 240, 170), (2, 570, 240, 160)))
    maps.cells.seams[:] *= seam
    assert separate(maps, 8).doubtful == doubtful


def test_a_lower_limit_for_joining_parts_a_close_call():
    maps = perfect_maps(discs((480, 800), (1, 220, 240, 170), (2, 570, 240, 160)))
    maps.cells.seams[:] *= 0.3
    counts = [separate(replace(maps, joining=Joining(join_limit=limit)), 8).labels.max() for limit in (0.62, 0.4)]
    assert counts == [1, 2]


def test_a_section_of_many_like_pieces_is_doubtful():
    truth = np.kron(squares(60, 3, 4)[:240], np.ones((40, 40), np.int32))
    assert separate(maps_of_one_section(truth), 8).doubtful


@pytest.mark.parametrize("ink", [(0.1, 0.55, 0.3), (0.08, 0.1, 0.2)])
def test_two_sections_joined_by_a_blot_of_pen_are_two(ink):
    image = on_glass(discs((400, 736), (1, 200, 200, 148), (1, 530, 200, 148))).astype(float)
    image[discs(image.shape[:2], (1, 365, 200, 60)) > 0] *= ink
    left, right = sectio.segment(image.astype(np.uint8), um_per_px=8).sections
    assert left.area_mm2 == pytest.approx(right.area_mm2, rel=0.1)


@pytest.mark.parametrize("degrees", [0, 35])
def test_bowed_needle_cores_a_tenth_of_a_millimetre_apart_are_one_section_each(degrees):
    along = np.linspace(-450, 450, 30)
    tissue = np.zeros((1000, 1100), np.uint8)
    for offset in (-135, -45, 45, 135):
        line = (along + 1j * (offset + along**2 / 3000)) * np.exp(1j * np.radians(degrees)) + 550 + 480j
        cv2.polylines(tissue, [np.c_[line.real, line.imag].astype(np.int32)], False, 1, 74)
    assert len(sectio.segment(on_glass(tissue), um_per_px=8).sections) == 4


@pytest.mark.parametrize("turns", [1, 2])
def test_a_mirrored_or_turned_slide_gets_the_same_votes_and_seams(turns):
    tissue = discs((320, 448), (1, 130, 130, 90), (1, 310, 200, 60))
    network = load_tissue_model("tissue", torch.device("cpu"))._network

    def cells(mask):
        logits = cv2.resize(mask.astype(np.uint8) * 255, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA)
        image = np.where(mask[..., None], (200, 120, 180), 243).astype(np.uint8)
        return network._cells(image, np.arange(256, dtype=np.uint8), 8, 0.5, logits)

    plain, changed = cells(tissue), cells(np.rot90(tissue[::-1], turns))
    votes, changed_votes = (each.distances[0] + 1j * each.distances[1] for each in (plain, changed))
    assert np.rot90(plain.seams[::-1], turns) == pytest.approx(changed.seams, abs=1e-3)
    assert np.rot90(votes[::-1].conj(), turns) * (-1j) ** turns == pytest.approx(changed_votes, abs=1e-2)
