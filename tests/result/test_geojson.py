import json
import uuid
from dataclasses import replace

import geopandas
import pytest
import shapely
from shapely import MultiPolygon, Polygon

from sectio.errors import SectioError
from sectio.result.geojson import read_objects, write_geojson
from support.export_scene import arrayed, scored, serial

SQUARE = {"type": "Polygon", "coordinates": [[[0, 0], [10, 0], [10, 10], [0, 10], [0, 0]]]}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "annotations.geojson"


def features(result, path):
    write_geojson(result, path)
    return json.loads(path.read_bytes())["features"]


def test_tumor_is_drawn_only_as_foci(path):
    properties = [feature["properties"] for feature in features(scored(), path)]
    assert [
        (each.get("name"), each["classification"]["name"], each["metadata"]["sectio.kind"]) for each in properties
    ] == [
        ("Section 1", "Tissue", "section"),
        ("Focus 1", "Tumor", "focus"),
        ("Focus 2", "Tumor", "focus"),
        (None, "Mucosa", "region"),
        ("Section 2", "Tissue", "section"),
        (None, "Pen*", "pen"),
        (None, "Blur*", "mark"),
    ]
    assert properties[2]["measurements"] == {"Area mm^2": 0.0032, "Tumor score": 0.3}
    assert properties[2]["metadata"].items() >= {"sectio.section": "1", "sectio.verdict": "confirmed"}.items()
    assert properties[4]["metadata"]["sectio.not_scored"] == "It is mostly out of focus."
    assert "Tumor score" not in properties[4]["measurements"]
    assert properties[4]["measurements"]["Blur area mm^2"] == 4


def test_holds_nothing_that_makes_qupath_refuse_the_file(path):
    written = features(scored(), path)
    assert "null" not in path.read_text()
    assert len({uuid.UUID(feature["id"]) for feature in written}) == len(written)
    for feature in written:
        assert len(feature["properties"]["classification"]["color"]) == 3
        assert all(isinstance(value, int | float) for value in feature["properties"]["measurements"].values())


def test_a_polygon_that_rounding_would_break_stays_valid(path):
    pen = MultiPolygon([Polygon([(0, 0), (10, 0), (10, 10), (5, 0.004), (0, 10)])])
    (feature,) = features(replace(scored(), sections=(), marks={"Pen*": pen}), path)
    written = shapely.geometry.shape(feature["geometry"])
    assert shapely.transform(written, lambda points: points.round(2)).is_valid
    assert written.area == pytest.approx(50, abs=0.1)


@pytest.mark.parametrize("make", [serial, arrayed])
def test_what_is_known_of_a_section_comes_back(path, make):
    write_geojson(make(), path)
    tissue = [found for found in read_objects(path) if found.class_name == "Tissue"]
    for found, section in zip(tissue, make().sections, strict=True):
        assert len(found.facts) == 7 and found.facts.items() <= vars(section).items()


def test_metadata_is_read_as_people_type_it(path):
    metadata = {"sectio.piece": " 2.0", "sectio.best": "No ", "sectio.reviewed": True, "sectio.to_best": "1 0 0 1 x 0"}
    properties = {"name": "section  4", "metadata": metadata}
    path.write_text(json.dumps({"type": "Feature", "geometry": SQUARE, "properties": properties}))
    stated = {fact: value for fact, value in read_objects(path)[0].facts.items() if value}
    assert stated == {"piece": 2, "reviewed": True}


def test_a_blank_slide_gives_an_empty_collection(path):
    assert features(replace(scored(), sections=(), marks={}), path) == []


def test_geopandas_reads_holes_and_islands(path):
    write_geojson(scored(), path)
    assert geopandas.read_file(path).geometry[0].equals(scored().sections[0].geometry)


def test_reads_nested_objects_and_every_form_of_class(path):
    def feature(classification, geometry=SQUARE, **more):
        return {"type": "Feature", "geometry": geometry, "properties": {"classification": classification, **more}}

    children = [feature("Stroma"), feature({"names": ["Tumor", "High"]}), feature(None)]
    point = feature("Tumor", {"type": "Point", "coordinates": [1, 2]})
    parent = feature({"name": "Tissue"}, childObjects=children, metadata={"sectio.section": 2})
    path.write_text(json.dumps([parent, point, SQUARE]), encoding="utf-8-sig")
    found = read_objects(path)
    assert [each.class_name for each in found] == ["Tissue", "Stroma", "Tumor: High", None, "Tumor", None]
    assert found[0].metadata == {"sectio.section": "2"}
    assert [each.geometry.area for each in found] == [100, 100, 100, 100, 0, 100]


@pytest.mark.parametrize("text", ["", "{", "{}", "[1]", '{"type": "Polygon", "coordinates": [[[0, 0]]]}'])
def test_other_content_is_refused(path, text):
    path.write_text(text)
    with pytest.raises(SectioError, match="is not GeoJSON"):
        read_objects(path)


@pytest.mark.parametrize("number", ["Infinity", "NaN", "1e999", "-1e300"])
def test_an_infinite_coordinate_is_named(path, number):
    path.write_text(json.dumps(SQUARE).replace("[10, 10]", f"[{number}, 10]"))
    with pytest.raises(SectioError, match="infinite or missing coordinate"):
        read_objects(path)


def test_a_file_that_went_through_geopandas_reads_the_same(path, tmp_path):
    write_geojson(scored(), path)
    geopandas.read_file(path).to_file(tmp_path / "again.geojson")
    for again, first in zip(read_objects(tmp_path / "again.geojson"), read_objects(path), strict=True):
        assert (again.class_name, again.name, again.metadata) == (first.class_name, first.name, first.metadata)
        assert again.geometry.equals(first.geometry)


def test_nested_properties_saved_as_text_are_no_class_name(path):
    properties = {"classification": '{ "name": "Tissue", "color": [ 0, 0, 0 ] }', "metadata": '{"a": 1}'}
    path.write_text(json.dumps({"type": "Feature", "geometry": SQUARE, "properties": properties}), "utf-16")
    (found,) = read_objects(path)
    assert (found.class_name, found.metadata) == ("Tissue", {"a": "1"})
