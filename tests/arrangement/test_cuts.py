from dataclasses import replace

import numpy as np
import pytest
import shapely
from shapely import MultiPolygon, Point, box
from shapely.affinity import affine_transform

from sectio.arrangement import TOO_MANY, arrange, cuts
from sectio.geometry.polygons import clean
from sectio.options import WHOLE_SLIDE, FixedSection, Scope
from support.blocks import DISC, NEEDLE, RING, Cut, blob, mounted

LAYOUT = [(-70, -60), (75, -45), (-20, 80)]
THREE_CUTS = [Cut(blob(1), 1, 100 + 170 * level, 100, 50 * level, zoom=1 - 0.03 * level) for level in range(3)]


def pieces(result, scope=WHOLE_SLIDE):
    return [section.piece for section in arrange(result, scope).sections]


def level(outlines, textures, x, **pose):
    """One cut through a block that holds three pieces."""
    places = (Cut(DISC, 0, x, 200, **pose).pose @ (*place, 1) for place in LAYOUT)
    return [Cut(each, seed, *place[:2], **pose) for each, seed, place in zip(outlines, textures, places, strict=True)]


def told(result, *words):
    """The result with every section fixed, and the scope that says these words of them."""
    sections = tuple(replace(each, fixed_id=str(each.number)) for each in result.sections)
    fixed = tuple(
        FixedSection(each.fixed_id, each.geometry, **word) for each, word in zip(sections, words, strict=True)
    )
    return replace(result, sections=sections), Scope(fixed=fixed)


def miss_px(result, drawn, index, zoom=(1, 1)):
    """How far a spot of the piece lands from that spot on the first cut, which is the best."""
    here, there = (Point((cut.pose @ (-20, 25, 1))[:2] * zoom) for cut in (drawn[index], drawn[0]))
    return affine_transform(here, result.sections[index].to_best).distance(there)


@pytest.mark.parametrize(
    "change",
    [
        {"degrees": 137},
        {"degrees": -60, "mirrored": True},
        {"degrees": 20, "zoom": 0.8},
        {"degrees": 200, "outline": blob(1).buffer(-10)},
        {"degrees": 95, "outline": blob(1) - box(8, -99, 99, 99), "mirrored": True},
        {"outline": blob(1) - box(-3, -99, 3, 99)},
    ],
    ids=["turned", "mirrored", "shrunk", "smaller", "half lost", "torn"],
)
def test_a_cut_is_found_and_laid_on_the_best_one(change):
    drawn = [
        Cut(blob(1), 1, 100, 100),
        Cut(blob(2), 2, 250, 130),
        replace(Cut(blob(1), 1, 420, 110, zoom=0.99), **change),
    ]
    result = arrange(mounted(drawn), WHOLE_SLIDE)
    assert [(each.piece, each.best) for each in result.sections] == [(1, True), (2, True), (1, False)]
    assert result.sections[0].to_best is result.sections[1].to_best is None
    assert miss_px(result, drawn, 2) < 1


def test_the_map_is_in_the_slides_own_pixels_though_they_are_not_square():
    result = arrange(mounted(THREE_CUTS, (2, 4)), WHOLE_SLIDE)
    assert miss_px(result, THREE_CUTS, 2, zoom=(10, 5)) < 10


@pytest.mark.parametrize("outline", [DISC, RING, NEEDLE, blob(3)], ids=["cores", "rings", "needles", "slices"])
def test_like_pieces_stay_apart_but_their_own_cuts_are_found(outline):
    textures = [1, 2, 3, 4, 5, 2]
    drawn = [
        Cut(outline, seed, 100 + 130 * index, 100, 47 * index * (outline != NEEDLE))
        for index, seed in enumerate(textures)
    ]
    assert pieces(mounted(drawn)) == textures


def test_lobed_lymph_nodes_stay_apart_though_their_borders_with_fat_agree():
    textures = [1, 2, 3, 4, 2]
    drawn = [Cut(blob(3), seed, 110 + 210 * index, 110, 47 * index) for index, seed in enumerate(textures)]
    result, sections = mounted(drawn), []
    for cut, section in zip(drawn, result.sections, strict=True):
        fat = affine_transform(blob(10 + cut.texture, 70), [*cut.pose[:2, :2].ravel(), cut.x, cut.y])
        whole = clean(fat | section.geometry)
        sections.append(replace(section, geometry=whole, area_mm2=result.frame.area_mm2(whole)))
    assert pieces(replace(result, sections=tuple(sections))) == textures


def test_one_repeated_piece_does_not_pair_off_the_like_pieces_in_its_rows():
    drawn = [
        Cut(DISC, seed, 100 + 110 * (i % 4), 100 + 130 * (i // 4)) for i, seed in enumerate([1, 2, 3, 4, 1, 5, 6, 7])
    ]
    assert pieces(mounted(drawn)) == [1, 2, 3, 4, 1, 5, 6, 7]


def test_even_rows_of_strangers_are_no_repeating_layout():
    drawn = [Cut(blob(i), i, 100 + 150 * (i % 10), 100 + 150 * (i // 10), 47 * i) for i in range(60)]
    assert pieces(mounted(drawn)) == list(range(1, 61))


@pytest.mark.parametrize("pose", [{}, {"degrees": 170}, {"mirrored": True}])
def test_deep_levels_that_share_no_texture_are_told_by_their_layout(pose):
    outlines = [blob(1), blob(2), DISC]
    deeper = [each.buffer(-3) for each in outlines]
    drawn = level(outlines, (1, 2, 3), 200) + level(deeper, (4, 5, 6), 600, **pose)
    result = arrange(mounted(drawn), WHOLE_SLIDE)
    assert [each.piece for each in result.sections] == [1, 2, 3, 1, 2, 3]
    assert miss_px(result, drawn, 3) < 5


def test_ribbons_of_many_cuts_have_just_their_pieces():
    drawn = [Cut(blob(i % 5), i % 5, 100 + 150 * (i % 10), 100 + 150 * (i // 10)) for i in range(50)]
    assert pieces(mounted(drawn)) == [1, 2, 3, 4, 5] * 10


def test_two_pieces_that_touch_in_one_cut_are_not_cuts_of_each_other():
    left, right = (shapely.affinity.translate(blob(seed, 38), x) for seed, x in ((1, -40), (2, 40)))
    found = pieces(mounted([Cut(left | right, 1, 120, 100), Cut(left, 1, 350, 100), Cut(right, 1, 400, 100)]))
    assert found[1] != found[2] and found[0] in found[1:]


def test_the_best_cut_has_the_most_usable_tissue():
    folded = replace(mounted(THREE_CUTS), marks={"Fold*": MultiPolygon([box(80, 80, 120, 120)])})
    assert [each.best for each in arrange(folded, WHOLE_SLIDE).sections] == [False, True, False]


def test_a_cut_that_the_user_parted_stays_alone():
    assert pieces(*told(mounted(THREE_CUTS), {}, {"piece": 9}, {})) == [1, 2, 1]


def test_the_users_piece_has_just_its_own_cuts_and_they_are_aligned():
    drawn = [*THREE_CUTS, Cut(blob(1), 7, 640, 100, 70, zoom=0.97)]
    result = arrange(*told(mounted(drawn), {"piece": 5}, {}, {"piece": 5}, {"piece": 5}))
    assert [each.piece for each in result.sections] == [1, 2, 1, 1]
    assert miss_px(result, drawn, 2) < 1 and miss_px(result, drawn, 3) < 3


def test_the_users_best_cut_name_and_review_stand():
    word = {"best": True, "name": "Level 3", "corrected": True, "reviewed": True}
    sections = arrange(*told(mounted(THREE_CUTS), {}, {}, word)).sections
    assert [(each.best, each.to_best is None) for each in sections] == [(False, False), (False, False), (True, True)]
    assert word.items() <= vars(sections[2]).items()


@pytest.mark.parametrize("piece", [None, 1])
@pytest.mark.parametrize(
    "odd",
    [MultiPolygon(), box(5, 5, 5.02, 5.02), box(0, 9, 500, 9.1), box(-900, -900, -800, -800), box(-1e7, 0, 1e7, 1e7)],
    ids=["empty", "speck", "hair", "outside", "vast"],
)
def test_any_outline_of_the_users_is_taken(odd, piece):
    result = mounted([*THREE_CUTS, *THREE_CUTS[:2]])
    changed = {"geometry": MultiPolygon([odd]) if odd else odd, "area_mm2": result.frame.area_mm2(odd)}
    result = replace(
        result, sections=(*result.sections[:3], *(replace(each, **changed) for each in result.sections[3:]))
    )
    assert pieces(*told(result, {}, {}, {}, {"piece": piece}, {"piece": piece}))[:4] == [1, 1, 1, 2]


def test_of_thousands_of_sections_only_the_largest_are_compared(monkeypatch):
    result, rng = mounted(THREE_CUTS), np.random.default_rng(0)
    crumbs = [MultiPolygon([box(x, y, x + 3, y + 1)]) for x, y in rng.uniform((0, 170), (500, 198), (3000, 2))]
    more = (replace(result.sections[0], number=4 + i, geometry=each, area_mm2=0.0012) for i, each in enumerate(crumbs))
    drawn, draw = [], cuts.Sketch
    monkeypatch.setattr(cuts, "Sketch", lambda *arguments: drawn.append(1) or draw(*arguments))
    result = arrange(replace(result, sections=(*result.sections, *more)), WHOLE_SLIDE)
    assert len(drawn) == cuts.MOST_SECTIONS and result.notices == (TOO_MANY,)
    assert len(result.pieces[1]) == 3 and len(result.pieces) == 3001


@pytest.fixture(scope="module")
def array():
    """Its cores have one texture, as no real ones do."""
    return mounted([Cut(DISC, 1, 100 + 115 * column, 100 + 115 * row) for row in range(4) for column in range(4)])


def test_the_cores_of_an_array_are_named_and_are_no_serial_cuts(array):
    result = arrange(array, WHOLE_SLIDE)
    assert [each.core for each in result.sections] == [f"{row}-{column}" for row in "ABCD" for column in "1234"]
    assert len(result.pieces) == len(result.microarray.centres) == 16 and not result.flags and not result.notices


def test_an_empty_lane_gets_no_name_and_a_notice_says_where_it_is():
    places = [(column, row) for row in (0, 1, 3, 4) for column in range(4)]
    result = arrange(mounted([Cut(DISC, 1, 100 + 115 * x, 100 + 115 * y) for x, y in places]), WHOLE_SLIDE)
    assert [each.core for each in result.sections[::4]] == ["A-1", "B-1", "C-1", "D-1"]
    assert [notice.startswith("The gap before row C got no name") for notice in result.notices] == [True]


def test_a_chosen_part_of_an_array_keeps_its_names(array):
    outside = [each.geometry for each in array.sections[:-2]]
    result = arrange(replace(array, sections=array.sections[-2:]), WHOLE_SLIDE, outside)
    assert [each.core for each in result.sections] == ["D-3", "D-4"]


def test_a_name_that_the_user_gave_a_core_goes_to_no_other(array):
    sections = arrange(*told(array, {"core": "A-2"}, *[{}] * 15)).sections
    assert [each.core for each in sections[:3]] == ["A-2", None, "A-3"]


def test_the_users_grid_names_the_sections_in_it():
    cores = {name: MultiPolygon([Point(x, 100).buffer(70)]) for name, x in (("X-1", 270), ("X-2", 100))}
    result = arrange(mounted(THREE_CUTS), Scope(cores=cores))
    assert [(each.core, each.piece) for each in result.sections] == [("X-2", 1), ("X-1", 2), (None, 3)]
    assert result.microarray
