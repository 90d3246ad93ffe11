from itertools import pairwise

import numpy as np
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from sectio.tumor.sheets import plan_sheets


@settings(derandomize=True, deadline=None)
@given(
    arrays(bool, st.tuples(st.integers(0, 40), st.integers(0, 40))),
    st.integers(1, 9),
    st.integers(1, 20),
    st.integers(1, 6),
)
def test_strips_hold_all_tissue_and_keep_apart_on_their_sheet(tissue, width, height, gap):
    covered = np.zeros_like(tissue)
    for sheet in plan_sheets(tissue, width, height, gap):
        assert all(row + strip.height <= height and strip.width <= width for row, strip in sheet)
        assert all(row + strip.height + gap <= following for (row, strip), (following, _) in pairwise(sheet))
        for _, (top, left, rows, columns) in sheet:
            covered[top : top + rows, left : left + columns] = True
    assert covered[tissue].all()


def test_a_slanting_band_of_tissue_is_followed_closely():
    rows, columns = np.mgrid[:200, :400]
    tissue = abs(rows - columns / 3 - 20) < 15
    strips = [strip for sheet in plan_sheets(tissue, 24, 100, 6) for _, strip in sheet]
    assert sum(strip.height * strip.width for strip in strips) < 1.3 * tissue.sum()
