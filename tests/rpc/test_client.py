import shutil
import socket
import threading
from dataclasses import replace

import numpy as np
import pytest
from shapely import MultiPolygon, box

from rpc.peers import TOKEN, circle, segment_within
from sectio.errors import ModelError, SectioError, SlideError
from sectio.models.folder import BUNDLED
from sectio.options import FixedSection, Options, Scope
from sectio.pipeline import segment_slide
from sectio.result import Microarray, ModelIdentity, Result, Section
from sectio.result.scores import ClassRegion, Focus, TumorScores
from sectio.rpc.client import describe_server, segment_remote
from sectio.slides.pyramid import ArraySlide
from sectio.version import __version__


def test_the_result_equals_the_local_one(serve, slide):
    stages = []
    remote = segment_remote(slide, Options(), serve(), TOKEN, progress=lambda stage, fraction: stages.append(stage))
    local_stages = []
    local = segment_slide(slide, Options(), progress=lambda stage, fraction: local_stages.append(stage))
    assert local.sections
    assert remote == local
    assert set(stages) == set(local_stages)
    assert np.abs(remote.thumbnail.astype(int) - local.thumbnail).mean() < 5


def test_options_scope_and_tumor_scores_equal_the_local_ones(serve, picture):
    slide = ArraySlide(picture[130:330, :200].repeat(4, axis=0).repeat(4, axis=1), 2.0)
    options = Options(tumor_model="colorectal", device="cpu", keep_pen=True, min_section_mm2=0)
    fixed = FixedSection("mine", MultiPolygon([box(400.5, 400, 600, 700)]))
    scope = Scope(MultiPolygon([box(0, 0, 700, 800)]), (fixed,))
    remote = segment_within(scope, slide, options, serve())
    assert remote == segment_slide(slide, options, scope)
    assert any(section.regions for section in remote.sections)
    assert [section.geometry for section in remote.sections if section.fixed_id == "mine"] == [fixed.geometry]


def test_every_field_and_geometry_beyond_one_message_cross_both_ways(serve, pipeline, slide):
    huge = circle(300_000)
    assert len(huge.wkb) > 4 << 20
    square = MultiPolygon([box(150, 150, 160, 160)])
    scores = TumorScores({"Tumor": 0.1, "Stroma: Desmoplastic": 0.0}, 0.9, 0.25, 0.01, tumor_fraction=0.5, cut_off=0.7)
    regions = ClassRegion("Tumor", square), ClassRegion("Stroma: Desmoplastic", square)
    sections = (
        Section(1, huge, 1.5, 2, 0.25, "id", scores, regions, (Focus(1, square, 0.1, 0.9, 151.5, 152.0),)),
        Section(2, square, 0.1, 1, 0.0, tumor=TumorScores(not_scored="too blurred")),
    )
    models = (ModelIdentity("tissue", "a", "1"), ModelIdentity("tumor", "b", "2"))
    marks = {"Pen*": square, "Hair*": MultiPolygon([box(170, 170, 180, 180)]), "Blur*": MultiPolygon()}
    options = Options(tta=True, sections="pieces", blur=True)
    placed = {"name": "Déjà", "piece": 2, "best": False, "core": "A-2", "corrected": True, "reviewed": True}
    sections = replace(sections[0], **placed, to_best=(0, 1, 1, 0, 2.5, -3)), replace(sections[1], piece=2)
    result = Result(slide.frame, options, models, sections, marks, dropped_sections=3, uncertain_fraction=0.125)
    result = replace(result, tumor=scores, notices=("a notice",), flags=("dim",))
    noise = np.random.default_rng(0).integers(0, 256, (2048, 2048), np.uint8)
    grid = Microarray(1, 2, 600.0, ((1.5, 2.0), (3.0, 4.0)))
    result = replace(result, microarray=grid, probabilities={"Tumor": noise, "Fat": noise[:3, :5]})
    fixed = FixedSection("id", huge, **placed | {"best": True}), FixedSection("plain", square)
    scope = Scope(square, fixed, marks["Hair*"], {"A-1": square}, {"Fold*": MultiPolygon(), "Pen*": square})
    received = []
    pipeline(lambda slide, options, scope, progress: received.extend([options, scope]) or result)

    remote = segment_within(scope, slide, options, serve())
    assert remote == result
    np.testing.assert_equal(remote.probabilities, result.probabilities)
    assert received == [options, scope]


def test_raising_from_progress_stops_the_job_on_the_server(serve, pipeline, slide):
    stopped = threading.Event()

    def endless(slide, options, scope, progress):
        try:
            while not stopped.wait(0.01):
                progress("Working", 0.5)
        finally:
            stopped.set()

    def cancel(stage, fraction):
        raise KeyboardInterrupt

    pipeline(endless)
    with pytest.raises(KeyboardInterrupt):
        segment_remote(slide, Options(), serve(), TOKEN, progress=cancel)
    assert stopped.wait(30)


def test_an_unreadable_slide_fails_with_its_own_error(serve, slide):
    class Corrupt:
        frame = slide.frame

        def read(self, regions):
            raise SlideError("a tile is corrupt")

    with pytest.raises(SlideError, match="a tile is corrupt"):
        segment_remote(Corrupt(), Options(), serve(), TOKEN)


def test_a_model_added_to_the_folder_is_offered_without_a_restart(serve, slide, tmp_path):
    address = serve(models=tmp_path)
    before = describe_server(address, TOKEN)
    assert (before.version, before.can_train, before.devices[-1]) == (__version__, False, "cpu")
    shutil.copytree(BUNDLED / "tissue", tmp_path / "Our lab's é")
    shutil.copytree(BUNDLED / "tissue", tmp_path / "broken")
    (tmp_path / "broken" / "card.json").write_text("{")

    added = [model for model in describe_server(address, TOKEN).models if model not in before.models]
    assert [model.name for model in added] == ["Our lab's é"]
    result = segment_remote(slide, Options(model="our LAB's É"), address, TOKEN)
    assert result.models[0].sha256 == added[0].sha256


@pytest.mark.parametrize("name", ["{outside}", "../outside", "{outside}/../models/inside", "colorectal"])
def test_only_listed_names_choose_a_model(serve, slide, tmp_path, name):
    for folder in ("outside", "models/inside"):
        shutil.copytree(BUNDLED / "tissue", tmp_path / folder)
    options = Options(model=name.format(outside=tmp_path / "outside"))
    with pytest.raises(ModelError, match=r"no tissue model .* It offers: tissue, inside\.$"):
        segment_remote(slide, options, serve(models=tmp_path / "models"), TOKEN)


def test_the_published_model_is_offered_and_no_model_hides_another_of_its_name(serve, slide, tmp_path):
    shutil.copytree(BUNDLED / "tissue", tmp_path / "Tissue")
    address = serve(models=tmp_path)
    assert ("tumor", "semicol") in [(model.task, model.name) for model in describe_server(address, TOKEN).models]
    with pytest.raises(SectioError, match="Two tissue models are named 'tissue'"):
        segment_remote(slide, Options(), address, TOKEN)


def test_a_damaged_model_is_named_without_the_servers_paths(serve, slide, tmp_path):
    shutil.copytree(BUNDLED / "tissue", tmp_path / "damaged")
    (tmp_path / "damaged" / "weights.safetensors").write_bytes(b"nothing")
    with pytest.raises(SectioError, match="is damaged") as error:
        segment_remote(slide, replace(Options(), model="damaged"), serve(models=tmp_path), TOKEN)
    assert tmp_path.name not in str(error.value)


def test_an_absent_server_is_named(slide):
    with socket.socket() as silent:
        silent.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{silent.getsockname()[1]}"
        with pytest.raises(SectioError, match=f"No connection to the server at {address}"):
            segment_remote(slide, Options(), address, TOKEN)


def test_a_proxy_variable_does_not_capture_the_call(serve, monkeypatch):
    with socket.socket() as proxy:
        proxy.bind(("127.0.0.1", 0))
        monkeypatch.setenv("grpc_proxy", f"http://127.0.0.1:{proxy.getsockname()[1]}")
        for name in ("no_proxy", "no_grpc_proxy"):
            monkeypatch.delenv(name, raising=False)
        assert describe_server(serve(), TOKEN).version == __version__


@pytest.mark.parametrize("address", ["", "localhost:port", "localhost:70000", "localhost:0", "https://localhost:1"])
def test_a_malformed_address_is_explained(address):
    with pytest.raises(SectioError, match="HOST:PORT"):
        describe_server(address, TOKEN)
