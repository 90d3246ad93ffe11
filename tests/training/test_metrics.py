import math

import numpy as np
import pytest
from scipy.stats import binomtest, norm

from sectio.training.metrics import auroc, auroc_interval, cut_off_for, share_interval


def test_auroc_counts_ties_as_half():
    assert auroc([0.1, 0.4, 0.4, 0.9], [False, False, True, True]) == 0.875
    assert math.isnan(auroc([0.1, 0.2], [True, True]))


@pytest.mark.parametrize("true", [0.7, 0.97])
def test_the_interval_holds_the_true_auroc_about_95_times_in_100(true):
    rng, positive = np.random.default_rng(0), np.arange(40) < 12
    areas = [auroc(rng.normal(positive * 2**0.5 * norm.ppf(true)), positive) for _ in range(300)]
    assert (
        0.92 < np.mean([low <= true <= high for low, high in (auroc_interval(area, 12, 28) for area in areas)]) < 0.998
    )


def test_a_few_slides_that_separate_perfectly_prove_little():
    assert auroc_interval(1, 5, 5) == (pytest.approx(0.67, abs=0.05), 1)


@pytest.mark.parametrize("right", [0, 7, 20])
def test_a_shares_interval_is_wilsons(right):
    assert share_interval(right / 20, 20) == pytest.approx(
        binomtest(right, 20).proportion_ci(method="wilson"), abs=1e-4
    )


@pytest.mark.parametrize(("sensitivity", "cut_off"), [(1, 1), (0.95, 2), (0.94, 2), (0.7, 7), (0.01, 20)])
def test_the_cut_off_is_the_highest_that_reaches_the_sensitivity(sensitivity, cut_off):
    assert cut_off_for(np.arange(1, 21), sensitivity) == cut_off
