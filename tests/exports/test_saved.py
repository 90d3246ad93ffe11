import shutil
from pathlib import Path

import pytest

from sectio.errors import SectioError
from sectio.exports.ledger import Ledger
from sectio.exports.saved import load_result
from support.cohorts import contents, save, scored_result

# Written by the first release. Never regenerate it: every later release must open it.
VERSION_1 = Path(__file__).parent / "saved_v1"


def assert_same(loaded, result):
    assert loaded.pen.equals(result.pen)
    assert vars(loaded) | {"sections": None, "pen": None} == vars(result) | {"sections": None, "pen": None}
    for got, wanted in zip(loaded.sections, result.sections, strict=True):
        assert got.geometry.equals(wanted.geometry)
        assert vars(got) | {"geometry": None, "regions": None} == vars(wanted) | {"geometry": None, "regions": None}
        for region, original in zip(got.regions, wanted.regions, strict=True):
            assert region.name == original.name
            assert region.geometry.equals(original.geometry)


def test_a_result_loads_as_it_was_saved(tmp_path):
    save(scored_result(), tmp_path)
    assert_same(load_result(tmp_path), scored_result())


def test_format_version_1_opens():
    assert_same(load_result(VERSION_1), scored_result())
    assert Ledger.read(VERSION_1).may_replace(VERSION_1, "result.json")


def test_the_same_result_gives_the_same_bytes(tmp_path):
    save(scored_result(), tmp_path / "a")
    save(scored_result(), tmp_path / "b")
    assert contents(tmp_path / "a") == contents(tmp_path / "b")


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("result.json", '"format_version": 1', '"format_version": 2', "newer Sectio"),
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
