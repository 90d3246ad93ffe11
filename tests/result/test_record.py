import json
import shutil
from collections import Counter
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
import shapely
from pydantic import TypeAdapter
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.exports.csv_files import Entry, tables
from sectio.exports.publishing import Ledger
from sectio.exports.report import report
from sectio.result import Record, Section, storage, table
from sectio.result.storage import load_result, read_record, write_record
from support.export_scene import arrayed, saved, scored, serial, unscored

# Written by earlier releases. Never regenerate them: every later release must open them.
VERSION_1 = Path(__file__).parent / "saved_v1"
SCORED_BY_0_2_0 = Path(__file__).parent / "saved_by_0.2.0"
SCORED_BY_0_3_0 = Path(__file__).parent / "saved_by_0.3.0"
SERIAL_BY_0_4_0 = Path(__file__).parent / "saved_by_0.4.0"


def normalized(thing):
    """With each geometry's rings in one order, so that equal shapes compare equal."""
    if isinstance(thing, tuple):
        return tuple(map(normalized, thing))
    if isinstance(thing, dict):
        return {
            key: normalized(value)
            for key, value in thing.items()
            if key not in ("source", "thumbnail", "probabilities", "annotations_sha256", "code_sha256")
        }
    if isinstance(thing, shapely.Geometry):
        return thing.normalize()
    if isinstance(thing, float):
        return round(thing, 9)
    return normalized(vars(thing)) if hasattr(thing, "__dataclass_fields__") else thing


@pytest.mark.parametrize("make", [scored, serial, arrayed])
def test_a_result_loads_as_it_was_saved(tmp_path, make):
    result = replace(make(), flags=("dim",), marks={**scored().marks, "Fold*": MultiPolygon()})
    saved(result, tmp_path)
    assert normalized(load_result(tmp_path)) == normalized(result)


@pytest.mark.parametrize("folder", [VERSION_1, SCORED_BY_0_2_0])
def test_format_1_opens_whole_with_its_score_as_the_tumor_fraction(folder):
    stored, result = json.loads((folder / "result.json").read_bytes()), load_result(folder)
    assert stored["tumor"]["tumor_score"] is not None
    for old, new in zip((stored, *stored["sections"]), (result, *result.sections), strict=True):
        scores = old["tumor"] | {"tumor_score": None, "tumor_fraction": old["tumor"]["tumor_score"]}
        assert json.loads(json.dumps(vars(new.tumor))).items() >= scores.items()
    features = json.loads((folder / "annotations.geojson").read_bytes())["features"]
    drawn = Counter()
    for feature in features:
        drawn[feature["properties"]["classification"]["name"]] += shapely.geometry.shape(feature["geometry"]).area
    assert {name: result.geometry(name).area for name in drawn} == pytest.approx(drawn)
    assert result.sectio_version == stored["sectio_version"]
    record = read_record(folder)
    assert (record.flags, record.usable_area_mm2) == (result.flags, pytest.approx(result.usable_area_mm2))
    assert Ledger.read(folder).may_replace(folder, "result.json")


def test_format_2_opens_whole():
    result = load_result(SCORED_BY_0_3_0)
    assert normalized(result) == normalized(replace(scored(), sectio_version="0.3.0"))
    assert read_record(SCORED_BY_0_3_0).flags == result.flags


def test_format_3_opens_whole_and_is_written_with_the_same_content(tmp_path):
    result = load_result(SERIAL_BY_0_4_0)
    assert normalized(result) == normalized(replace(serial(), sectio_version="0.4.0"))
    write_record(result, tmp_path)
    old, new = (json.loads((folder / "result.json").read_bytes()) for folder in (SERIAL_BY_0_4_0, tmp_path))
    assert new == old


@pytest.mark.parametrize("folder", [VERSION_1, SCORED_BY_0_2_0, SCORED_BY_0_3_0])
def test_each_section_of_an_earlier_format_is_a_piece_of_its_own(folder):
    for slide in load_result(folder), read_record(folder):
        assert [(each.piece, each.best) for each in slide.sections] == [(each.number, True) for each in slide.sections]
        assert slide.best_tissue_area_mm2 == pytest.approx(slide.tissue_area_mm2)
        assert slide.best_usable_area_mm2 == pytest.approx(slide.usable_area_mm2)


@pytest.mark.parametrize(("right", "flags"), [(900, ()), (1400, ("little_usable",))])
def test_a_slide_that_is_mostly_marked_is_flagged(right, flags):
    assert replace(unscored(), marks={"Fold*": MultiPolygon([shapely.box(0, 0, right, 1000)])}).flags == flags


def test_a_migrated_result_is_saved_again_with_its_tumor(tmp_path):
    result = load_result(VERSION_1)
    saved(result, tmp_path / "new")
    write_record(read_record(VERSION_1), shutil.copytree(VERSION_1, tmp_path / "rewritten"))
    assert result.geometry("Tumor").area == 240_000
    assert (
        normalized(load_result(tmp_path / "new"))
        == normalized(load_result(tmp_path / "rewritten"))
        == normalized(result)
    )


def test_a_field_and_a_line_in_the_table_take_a_measurement_to_every_file(tmp_path, monkeypatch):
    @dataclass(frozen=True)
    class Measured(Section):
        girth_mm: float = 0.0

    @dataclass(frozen=True)
    class OfMeasured(Record):
        sections: tuple[Measured, ...]

    monkeypatch.setattr(storage, "_RECORDS", TypeAdapter(list[OfMeasured], config={"arbitrary_types_allowed": True}))
    girth = table.Measurement("girth_mm", "Girth mm", "girth_mm", ("section",), "sum", name="Girth", unit="mm")
    monkeypatch.setitem(table.MEASUREMENTS, "girth_mm", girth)
    saved(replace(scored(), sections=(Measured(**vars(scored().sections[0]), girth_mm=12.25),)), tmp_path)
    entries = [Entry("a.svs", "a", read_record(tmp_path))]
    assert '"girth_mm": 12.25' in (tmp_path / "result.json").read_text()
    assert '"Girth mm":12.25' in (tmp_path / "annotations.geojson").read_text()
    header, row = (line.split(",") for line in tables(entries)["sections.csv"].decode().splitlines())
    assert row[header.index("girth_mm")] == "12.2500"
    assert b'"girth_mm":"Girth mm"' in report(entries) and b'"girth_mm":12.25' in report(entries)


def with_probabilities():
    tumor = np.zeros((125, 250), np.uint8)
    tumor[25:50, 100:150] = 204
    return replace(scored(), probabilities={"Tumor": tumor, "Pen*": 255 - tumor})


@pytest.mark.parametrize("um_per_px", [8, 32, 100])
def test_a_saved_probability_lies_on_the_grid_of_the_masks(tmp_path, um_per_px):
    with_probabilities().save(tmp_path)
    result = load_result(tmp_path)
    tumor = result.probability("tumor", um_per_px)
    assert tumor.shape == result.mask("Tumor", um_per_px).shape and tumor.max() == pytest.approx(0.8)
    rows, columns = np.nonzero(tumor > 0.4)
    assert [*(np.mean([columns, rows], axis=1) + 0.5) * um_per_px] == pytest.approx([4000, 1200], abs=1)
    assert result.probability("Pen", um_per_px) == pytest.approx(1 - tumor, abs=1e-5)


def test_probabilities_that_are_damaged_or_out_of_date_are_never_given(tmp_path):
    with_probabilities().save(tmp_path)
    (tmp_path / "probabilities.npz").write_bytes((tmp_path / "probabilities.npz").read_bytes()[:200])
    with pytest.raises(SectioError, match="npz is damaged"):
        load_result(tmp_path)
    scored().save(tmp_path)
    with pytest.raises(SectioError, match="no probabilities"):
        load_result(tmp_path).probability()


def test_the_same_result_gives_the_same_bytes(tmp_path):
    saved(with_probabilities(), tmp_path / "a")
    saved(with_probabilities(), tmp_path / "b")
    assert all(path.read_bytes() == (tmp_path / "b" / path.name).read_bytes() for path in (tmp_path / "a").iterdir())


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("result.json", '"format_version": 1', '"format_version": 99', "newer Sectio"),
        ("result.json", '"width": 4000', '"width": "wide"', "damaged .frame.width"),
        ("result.json", "{", "", "damaged"),
        ("annotations.geojson", "1800.0", "1700.0", "has been edited"),
    ],
)
def test_changed_files_are_refused_with_the_cause(tmp_path, file, old, new, message):
    path = shutil.copytree(VERSION_1, tmp_path / "copy") / file
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(SectioError, match=message):
        load_result(path.parent)
