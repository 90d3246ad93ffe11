import numpy as np

from sectio.geometry.frames import Frame, Region
from sectio.models.tissue_network import Cells, level
from sectio.options import WHOLE_SLIDE, Options
from sectio.tissue.model import Sure, TissueMaps, erase_doubts, follow_black_ink, tidy_tissue, uncertainty
from sectio.tissue.sections import find_sections
from sectio.tissue.votes import Peaks
from support.specimens import discs

SURE, WAVERING = level(0.99), level(0.6)
LIMITS = Sure(0.2, 0.92, 0.98)


def test_an_island_without_a_sure_core_is_erased_and_one_with_a_core_keeps_its_rim():
    logits = np.zeros((40, 80), np.uint8)
    logits[10:30, 10:30] = logits[10:30, 50:70] = WAVERING
    logits[14:26, 14:26] = SURE
    expected = logits * (np.arange(80) < 40)
    erase_doubts(logits, 0.5, LIMITS, 16)
    assert np.array_equal(logits, expected)


def test_a_doubtful_hairline_is_erased_on_any_row():
    logits = np.zeros((40, 80), np.uint8)
    logits[10] = logits[21] = WAVERING
    erase_doubts(logits, 0.5, LIMITS, 16)
    assert not logits.any()


def test_on_an_array_an_island_as_large_as_a_core_needs_no_sure_part():
    logits = np.zeros((40, 80), np.uint8)
    logits[10:30, 10:30] = logits[10:16, 50:56] = WAVERING
    erase_doubts(logits, 0.5, LIMITS, 16, smallest_core=110)
    assert logits[10:30, 10:30].all() and not logits[:, 40:].any()


def test_a_small_island_must_be_surer_than_a_large_one_unless_ink_hides_it():
    logits = np.zeros((100, 200), np.uint8)
    logits[10:90, 10:90] = logits[10:30, 110:130] = logits[60:80, 110:130] = level(0.95)
    hidden = np.zeros((50, 100), bool)
    hidden[25:] = True
    erase_doubts(logits, 0.5, LIMITS, 16, hidden)
    assert logits[10:90, 10:90].all() and logits[60:80, 110:130].all() and not logits[10:30, 110:130].any()


def test_pen_follows_black_ink_that_it_touches_but_not_unscanned_black_or_a_separate_shadow():
    overview = np.full((40, 120, 3), 243, np.uint8)
    overview[10:20, :80], overview[10:20, 80:], overview[30:] = 25, 0, 25
    pen, tissue = np.zeros((2, 20, 60), np.uint8)
    pen[5:10, :10] = SURE
    follow_black_ink(pen, tissue, overview, 0.5, black_ink=60)
    assert (pen[5:10, :40] > 128).all() and np.count_nonzero(pen) == 5 * 40


def test_the_uncertain_fraction_is_of_the_possible_tissue_outside_pen():
    tissue, pen = np.zeros((2, 2, 40), np.uint8)
    tissue[:, :12], tissue[:, 12:24], pen[:, 16:24] = SURE, WAVERING, SURE
    assert uncertainty(tissue, pen, window_px=20, stride=2) == (0.25, (27, 1))


def test_a_section_wholly_under_pen_is_counted_as_dropped():
    tissue = discs((400, 400), (1, 200, 200, 60)) > 0
    maps = TissueMaps(tissue, {"Pen*": np.ones_like(tissue)}, Cells(1, np.zeros((2, 400, 400))), Peaks(128, 1, 5, 0))
    frame = Frame(400, 400, 8, 8)
    found = find_sections(maps, Region.covering(frame, 8), frame, Options(sections="pieces"), WHOLE_SLIDE)
    assert (found.sections, found.dropped) == ((), 1)


def test_tidying_removes_specks_and_pinholes_but_keeps_real_holes_and_islands():
    clean = discs((400, 400), (1, 200, 200, 150), (0, 200, 200, 60), (1, 200, 200, 15)) > 0
    speckled = clean.copy()
    speckled[5:8, 5:8] = speckled[390, 390] = True
    speckled[90:100, 200:210] = speckled[300, 200] = False
    assert np.array_equal(tidy_tissue(speckled, 8), clean)
