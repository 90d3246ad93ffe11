import pytest
from shapely import MultiPolygon, Point, box

from sectio.geometry.frames import Frame, Region
from sectio.options import FixedSection, Options, Scope
from sectio.result.classes import PEN
from sectio.tissue.sections import find_sections
from support.specimens import discs
from tissue.test_separation import perfect_maps

FRAME = Frame(800, 400, 8, 8)
TRUTH = discs((400, 800), (1, 150, 200, 100), (1, 340, 200, 100), (2, 650, 200, 60))


def sections(scope):
    return find_sections(perfect_maps(TRUTH), Region.covering(FRAME, 8), FRAME, Options(), scope).sections


def core(x, y, radius):
    return MultiPolygon([Point(x, y).buffer(radius)])


def test_the_users_cores_bound_and_name_the_sections_and_share_their_overlap():
    one, other = sections(
        Scope(cores={"A-1": core(150, 200, 130), "A-2": core(340, 200, 130), "A-3": core(520, 40, 30)})
    )
    assert (one.core, other.core) == ("A-1", "A-2")
    assert one.geometry.bounds[2] == other.geometry.bounds[0] == 245
    assert one.geometry.area + other.geometry.area == pytest.approx((TRUTH == 1).sum(), rel=0.02)


def test_two_cores_in_one_place_do_not_count_its_tissue_twice():
    found = sections(Scope(cores={"A-1": core(650, 200, 80), "A-2": core(650, 200, 80)}))
    assert sum(each.geometry.area for each in found) == pytest.approx((TRUTH == 2).sum(), rel=0.03)


def test_a_core_whose_section_is_fixed_gets_no_second_one():
    fixed = FixedSection("mine", core(650, 200, 58))
    (only,) = sections(Scope(cores={"A-1": core(650, 200, 80)}, fixed=(fixed,)))
    assert only.fixed_id == "mine"


def test_the_users_pen_is_cut_out():
    _, inked = sections(Scope(marks={PEN: MultiPolygon([box(650, 0, 800, 400)])}))
    assert inked.pen_area_mm2 == pytest.approx(inked.area_mm2, rel=0.05)


def test_what_lies_mostly_beyond_a_selection_is_still_known():
    scope = Scope(within=MultiPolygon([box(0, 0, 600, 400)]))
    (beyond,) = find_sections(perfect_maps(TRUTH), Region.covering(FRAME, 8), FRAME, Options(), scope).outside
    assert beyond.area == pytest.approx((TRUTH == 2).sum(), rel=0.03)
