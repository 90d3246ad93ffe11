import json
import uuid
from dataclasses import replace

import geopandas
import pytest
import shapely
from shapely import MultiPolygon, Polygon

from sectio.errors import SectioError
from sectio.exports.geojson import read_objects, write_geojson
from support.cohorts import scored_result

SQUARE = {"type": "Polygon", "coordinates": [[[0, 0], [10, 0], [10, 10], [0, 10], [0, 0]]]}


@pytest.fixture
def path(tmp_path):
    return tmp_path / "annotations.geojson"


def features(result, path):
    write_geojson(result, path)
    return json.loads(path.read_bytes())["features"]


def test_each_object_has_its_class_and_section(path):
    properties = [feature["properties"] for feature in features(scored_result(), path)]
    assert [(each.get("name"), each["classification"]["name"], each["metadata"]) for each in properties] == [
        ("Section 1", "Tissue", {"sectio.kind": "section", "sectio.section": "1"}),
        (None, "Tumor", {"sectio.kind": "region", "sectio.section": "1"}),
        (None, "Immune cells", {"sectio.kind": "region", "sectio.section": "1"}),
        (
            "Section 2",
            "Tissue",
            {"sectio.kind": "section", "sectio.section": "2", "sectio.not_scored": "There is no epithelium."},
        ),
        (None, "Pen*", {"sectio.kind": "pen"}),
    ]
    assert properties[0]["measurements"]["Tumor score"] == 0.75
    assert "Tumor score" not in properties[3]["measurements"]


def test_holds_nothing_that_makes_qupath_refuse_the_file(path):
    written = features(scored_result(), path)
    assert "null" not in path.read_text()
    assert len({uuid.UUID(feature["id"]) for feature in written}) == len(written)
    for feature in written:
        assert len(feature["properties"]["classification"]["color"]) == 3
        assert all(isinstance(value, int | float) for value in feature["properties"]["measurements"].values())


def test_a_polygon_that_rounding_would_break_stays_valid(path):
    pen = MultiPolygon([Polygon([(0, 0), (10, 0), (10, 10), (5, 0.004), (0, 10)])])
    (feature,) = features(replace(scored_result(), sections=(), pen=pen), path)
    written = shapely.geometry.shape(feature["geometry"])
    assert shapely.transform(written, lambda points: points.round(2)).is_valid
    assert written.area == pytest.approx(50, abs=0.1)


def test_a_blank_slide_gives_an_empty_collection(path):
    assert features(replace(scored_result(), sections=(), pen=MultiPolygon()), path) == []


def test_geopandas_reads_holes_and_islands(path):
    write_geojson(scored_result(), path)
    assert geopandas.read_file(path).geometry[0].equals(scored_result().sections[0].geometry)


def test_reads_nested_objects_and_every_form_of_class(path):
    def feature(classification, geometry=SQUARE, **more):
        return {"type": "Feature", "geometry": geometry, "properties": {"classification": classification, **more}}

    children = [feature("Stroma"), feature({"names": ["Tumor", "High"]}), feature(None)]
    point = feature("Tumor", {"type": "Point", "coordinates": [1, 2]})
    parent = feature({"name": "Tissue"}, childObjects=children, metadata={"sectio.section": 2})
    path.write_text(json.dumps([parent, point, SQUARE]), encoding="utf-8-sig")
    found = read_objects(path)
    assert [each.class_name for each in found] == ["Tissue", "Stroma", "Tumor: High", None, None]
    assert found[0].metadata == {"sectio.section": "2"}
    assert {each.geometry.area for each in found} == {100}


@pytest.mark.parametrize("text", ["", "{", "{}", "[1]", '{"type": "Polygon", "coordinates": [[[0, 0]]]}'])
def test_other_content_is_refused(path, text):
    path.write_text(text)
    with pytest.raises(SectioError, match="is not GeoJSON"):
        read_objects(path)
