from dataclasses import replace

import pytest

from research.arrangement.__main__ import tally
from sectio.geometry.frames import Region
from sectio.geometry.raster import rasterize
from support.blocks import DISC, UM_PER_PX, Cut, mounted


def test_a_missed_cut_and_a_wrong_one_both_count():
    result = mounted([Cut(DISC, 0, 100 + 120 * index, 100) for index in range(4)])
    region = Region.covering(result.frame, UM_PER_PX)
    labels = sum(each.number * rasterize(each.geometry, region, result.frame) for each in result.sections)
    first, second, third, _ = result.sections
    joined = [replace(each, piece=1, best=False, to_best=(1, 0, 0, 1, -120, 0)) for each in (second, third)]
    found = tally(replace(result, sections=(first, *joined)), labels, [[1, 2, 4], [3]])
    assert (found.found_pairs, found.true_pairs, found.wrong_pairs, found.made_pairs) == (1, 3, 2, 3)
    assert found.dices == pytest.approx([1, 0])
