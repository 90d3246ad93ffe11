"""A class that only a model's card names needs no code anywhere."""

import json

import pytest

import sectio
from rpc.peers import TOKEN
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.rpc.client import segment_remote
from support.specimens import NEW_MARK, save_model_with_new_mark


def test_a_further_overview_class_crosses_the_wire_and_comes_back_from_the_files(serve, slide, tmp_path):
    model = save_model_with_new_mark(tmp_path / "models" / "mine")
    local = segment_slide(slide, Options(model=str(model)))
    assert local.mark_areas_mm2[NEW_MARK] > 0.3

    remote = segment_remote(slide, Options(model="mine"), serve(models=model.parent), TOKEN)
    remote.save(tmp_path / "saved")
    for result in (remote, sectio.load(tmp_path / "saved")):
        assert result.marks[NEW_MARK].equals(local.marks[NEW_MARK])
        assert result.usable_area_mm2 == pytest.approx(local.usable_area_mm2)
    features = json.loads((tmp_path / "saved" / "annotations.geojson").read_bytes())["features"]
    assert NEW_MARK in {feature["properties"]["classification"]["name"] for feature in features}
