import numpy as np
import pytest
from shapely import MultiPolygon, Polygon, affinity, box

import sectio
from sectio.arrangement.grid import core_name, name_cores
from sectio.geometry.frames import Frame

FRAME = Frame(100_000, 100_000, 1, 1)
TURN = np.linspace(0, 2 * np.pi, 48, endpoint=False)


def blob(centre, rng, radius=300, ragged=0.02):
    bumps = sum(rng.normal(0, ragged) * np.cos(order * TURN + rng.uniform(0, 7)) for order in range(2, 7))
    rim = centre + radius * (1 + bumps) * np.exp(1j * TURN)
    return MultiPolygon([Polygon(np.c_[rim.real, rim.imag])])


def array(rows, columns, seed=0, tilt=0, bend=0, shear=0, missing=0, lanes=0, jitter=40):
    """The outlines, their places, and every place's centre. `lanes` is the gap after each fourth row and column."""
    rng = np.random.default_rng(seed)
    row, column = np.indices((rows, columns))
    x, y = (column + lanes * (column // 4)) * 900, (row + lanes * (row // 4)) * 1050
    y = y + bend * 1050 * np.sin(np.pi * x / x.max()) * (0.5 + y / y.max() / 2)
    centres = (x + shear * y + 1j * y) * np.exp(1j * np.radians(tilt)) + 20_000 + 20_000j
    kept = rng.random(row.shape) >= missing
    kept[np.arange(max(rows, columns)) % rows, np.arange(max(rows, columns)) % columns] = True
    places = [tuple(place) for place in rng.permutation(np.argwhere(kept)).tolist()]
    return [blob(centres[place] + complex(*rng.normal(0, jitter, 2)), rng) for place in places], places, centres


def scattered(count, rng):
    centres = []
    while len(centres) < count:
        centre = complex(*rng.uniform(0, 1100 * count**0.5, 2))
        centres += [centre] * all(abs(centre - other) > 700 for other in centres)
    return [blob(centre, rng) for centre in centres]


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize(
    "faults",
    [
        {"tilt": -30},
        {"bend": 1.2},
        {"shear": 0.2},
        {"missing": 0.5},
        {"lanes": 0.4},
        {"lanes": 2},
        {"jitter": 80},
        {"tilt": 9, "bend": 0.8, "shear": 0.08, "missing": 0.25, "lanes": 1},
    ],
    ids=str,
)
def test_every_core_has_its_name(faults, seed):
    outlines, places, _ = array(10, 14, seed, **faults)
    grid = name_cores(outlines, FRAME)
    assert (list(grid.places), grid.microarray.rows, grid.microarray.columns, grid.doubtful) == (places, 10, 14, False)
    spacers = ("row E", "row I", "column 5", "column 9", "column 13")
    assert grid.empty_lanes == (spacers if faults.get("lanes", 0) >= 1 else ())


@pytest.mark.parametrize(("rows", "columns"), [(3, 3), (2, 6), (6, 2), (40, 50)])
def test_arrays_of_any_size_are_named(rows, columns):
    outlines, places, _ = array(rows, columns, tilt=4, bend=columns / 25)
    assert list(name_cores(outlines, FRAME).places) == places


def test_a_missing_core_has_its_centre_in_the_slides_own_pixels():
    outlines, _, centres = array(9, 12, tilt=8, bend=0.7, missing=0.2)
    grid = name_cores([affinity.scale(each, 2, 4, origin=(0, 0)) for each in outlines], Frame(1, 1, 0.5, 0.25))
    assert abs(np.array(grid.microarray.centres) @ [0.5, 0.25j] - centres.ravel()).max() < 200
    assert grid.microarray.core_diameter_um == pytest.approx(600, rel=0.05)


def test_a_marker_core_has_a_lane_of_its_own_and_control_tissue_and_dust_have_no_name():
    outlines, places, centres = array(5, 6)
    rng = np.random.default_rng(0)
    marker, control = blob(centres[0, 0] - 2300, rng), blob(centres[2, 5] + 5000, rng, radius=2000)
    dust = [blob(centres[0, column] - 1000j, rng, radius=110) for column in range(3)]
    grid = name_cores([*outlines, marker, control, *dust, MultiPolygon()], FRAME)
    assert list(grid.places) == [*((row, column + 1) for row, column in places), (0, 0), *[None] * 5]
    assert not grid.doubtful


def test_smudges_as_large_as_cores_shift_no_name():
    outlines, places, centres = array(8, 8)
    smudges = [
        affinity.scale(blob(centre - 900, np.random.default_rng(1), ragged=0.08), 0.5, 1.5)
        for centre in centres[::3, 0]
    ]
    assert list(name_cores(outlines + smudges, FRAME).places) == [*places, None, None, None]


def test_two_cores_that_became_one_section_have_no_name_and_are_flagged():
    outlines, places, _ = array(6, 6)
    pair = [outlines[places.index(place)] for place in ((2, 2), (2, 3))]
    grid = name_cores([pair[0] | pair[1], *(each for each in outlines if each not in pair)], FRAME)
    assert grid.places[0] is None and None not in grid.places[1:] and grid.doubtful


def test_a_remnant_has_its_cores_name():
    outlines, places, _ = array(5, 6)
    outlines[0] = MultiPolygon([outlines[0] & box(0, 0, outlines[0].bounds[0] + 120, 1e5)])
    assert list(name_cores(outlines, FRAME).places) == places


def test_a_core_between_two_places_has_no_name_and_is_flagged():
    outlines, places, centres = array(6, 6, jitter=10)
    kept = [index for index, place in enumerate(places) if place not in ((2, 2), (2, 3))]
    astray = blob(centres[2, 2:4].mean(), np.random.default_rng(0))
    grid = name_cores([*(outlines[index] for index in kept), astray], FRAME)
    assert list(grid.places) == [*(places[index] for index in kept), None] and grid.doubtful


@pytest.mark.parametrize("seed", range(3))
def test_cores_in_no_rows_and_columns_are_an_array_with_no_names(seed):
    rng = np.random.default_rng(seed)
    staggered = [blob((column + row % 2 / 2 + 0.87j * row) * 900, rng) for row, column in np.ndindex(8, 8)]
    for outlines in (staggered, scattered(60, rng)):
        grid = name_cores(outlines, FRAME)
        assert (set(grid.places), grid.microarray.rows, grid.microarray.centres, grid.doubtful) == ({None}, 0, (), True)


@pytest.mark.parametrize("seed", range(5))
def test_a_dozen_round_nodes_are_no_array(seed):
    assert name_cores(scattered(12, np.random.default_rng(seed)), FRAME) is None


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(
    ("rows", "pieces", "ragged", "pitch"),
    [(1, 12, 0, 1500), (3, 1, 0.03, 1500), (3, 3, 0.03, 1500), (3, 12, 0.12, 1500), (3, 1, 0, 6000)],
    ids=["one ribbon", "ribbons of a round biopsy", "levels of three", "rows of biopsies", "a block's width apart"],
)
def test_serial_sections_and_rows_of_biopsies_are_no_array(rows, pieces, ragged, pitch, seed):
    rng = np.random.default_rng(seed)
    shapes = [blob(0, rng, 500, ragged) for _ in range(pieces)]
    outlines = [
        affinity.translate(affinity.rotate(shapes[index % pieces], rng.normal(0, 2)), column * pitch, row * pitch)
        for index, (row, column) in enumerate(np.ndindex(rows, 12 // rows))
    ]
    assert name_cores(outlines, FRAME) is None


def test_names_are_qupaths():
    assert [core_name(*place) for place in ((1, 3), (25, 0), (26, 9), (52, 0))] == ["B-4", "Z-1", "AA-10", "BA-1"]


@pytest.mark.slow
@pytest.mark.parametrize(("name", "named"), [("tma-95-cores", True), ("needle-6-cores", False)])
def test_every_core_of_a_real_array_has_a_name_and_no_needle_core_has(shared_data, name, named):
    result = sectio.segment(shared_data / "faults" / f"{name}.tif")
    assert {section.core is not None for section in result.sections} == {named}
