import math

import pytest

from sectio.training.comparison import ERROR, Evaluation, compare


@pytest.mark.parametrize(
    ("before", "after", "improved"),
    [(0.3, 0.1, True), (0.3, 0.29, False), (0.002, 0.001, False), (0.1, 0.3, False), (math.nan, math.nan, False)],
)
def test_only_a_clear_gain_counts(before, after, improved):
    comparison = compare(Evaluation({ERROR: before}), Evaluation({ERROR: after}), "old", "Held out")
    assert comparison.improved == improved
    assert ("is no better than 'old'" in comparison.report) != improved
