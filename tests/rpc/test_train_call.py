import math
import os
import shutil
import threading

import pytest
from grpc import StatusCode
from shapely import MultiPolygon, Polygon, box

from rpc.peers import TOKEN, Pyramid, answering, train
from sectio.geometry.frames import Region
from sectio.models.folder import BUNDLED
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.rpc.client import describe_server, segment_remote
from sectio.slides.pyramid import ArraySlide

SQUARE = box(10, 10, 90, 90)


@pytest.fixture
def models(tmp_path):
    return tmp_path / "models"


@pytest.fixture
def address(serve, models):
    return serve(models=models, allow_training=True, jobs=1)


@pytest.fixture
def sources(picture):
    return [Pyramid(picture), Pyramid(picture[::-1, :600].copy())]


@pytest.mark.slow
def test_a_trained_model_is_listed_segments_and_is_never_overwritten(address, models, sources, slide):
    labels = [
        (index, "Tissue", section.geometry)
        for index, source in enumerate(sources)
        for section in segment_slide(ArraySlide(source.levels[1], 8.0), Options()).sections
    ]
    *progress, last = train(address, sources, labels, name="Notre modèle 2").finish(answering(sources))
    assert "Training" in {message.progress.stage for message in progress}
    assert "Dice" in last.summary.report
    assert last.summary.model.name == "Notre modèle 2"
    assert last.summary.model in describe_server(address, TOKEN).models
    result = segment_remote(slide, Options(model="Notre modèle 2"), address, TOKEN)
    assert result.models[0].sha256 == last.summary.model.sha256

    assert train(address, sources, labels, name="notre MODÈLE 2").failure()[0] == StatusCode.ALREADY_EXISTS
    assert last.summary.model in describe_server(address, TOKEN).models


def test_training_gets_each_images_pixels_labels_and_case_and_stops_on_cancel(address, sources, slide, monkeypatch):
    received, stopped = [], threading.Event()

    def endless(task, examples, out, minutes, device, progress):
        assert device == "cpu"
        for example in examples:
            (rgb,) = example.pixels.read([Region.covering(example.pixels.frame, 8.0)])
            received.append((example, rgb))
        try:
            while not stopped.wait(0.01):
                progress("Training", 0.5)
        finally:
            stopped.set()

    monkeypatch.setattr("sectio.training.finetune.fine_tune", endless)
    call = train(address, sources, [(1, "Pen*", SQUARE)], device="cpu")
    while not (response := next(call.responses)).HasField("progress"):
        call.send(pixels=answering(sources)(response.pixel_request))
    assert segment_remote(slide, Options(), address, TOKEN).sections, "slides do not wait for training"
    call.close()
    assert stopped.wait(30)

    (first, first_rgb), (second, second_rgb) = received
    assert (first.labels, second.labels) == ([], [("Pen*", MultiPolygon([SQUARE]))])
    assert first.case != second.case
    assert (first_rgb == sources[0].levels[1]).all()
    assert (second_rgb == sources[1].levels[1]).all()


def test_a_server_does_not_train_unless_allowed(serve, tmp_path, sources):
    assert train(serve(models=tmp_path), sources).failure()[0] == StatusCode.PERMISSION_DENIED


@pytest.mark.parametrize(
    "name", ["", " ", "..", "../up", "a/b", "a\\b", "{root}/up", "C:up", "a.", "a\nb", "a\0", "NUL", "com1", "a" * 65]
)
def test_a_name_cannot_leave_the_models_folder(address, sources, tmp_path, name):
    code, description = train(address, sources, name=name.format(root=tmp_path)).failure()
    assert code == StatusCode.INVALID_ARGUMENT
    assert "A model's name" in description
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["Tissue", "colorectal", "EARLIER", "link", "file"])
def test_a_name_that_is_taken_is_refused(address, models, sources, tmp_path, name):
    shutil.copytree(BUNDLED / "tissue", models / "earlier")
    if name == "link":
        if os.name == "nt":
            pytest.skip("links need a privilege there")
        (tmp_path / "elsewhere").mkdir()
        (models / "link").symlink_to(tmp_path / "elsewhere")
    (models / "file").touch()
    assert train(address, sources, name=name).failure()[0] == StatusCode.ALREADY_EXISTS


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"minutes": math.nan}, "minutes"),
        ({"minutes": 0}, "minutes"),
        ({"device": "cuda:99"}, "cuda"),
        ({"task": ""}, "tissue or tumor"),
        ({"images": []}, "no reviewed images"),
        ({"images": [{"name": "b.svs", "image": {"width": 9, "height": 9}}]}, "b.svs: The pixel size"),
        ({"labels": [(2, "Tissue", SQUARE)]}, "only 2"),
        ({"labels": [(0, "Tissue", Polygon([(0, 0), (9, 9), (9, 0), (0, 9)]))]}, "on same name.svs is not a valid"),
    ],
)
def test_an_unusable_request_is_refused_before_anything_is_written(address, models, sources, fields, message):
    code, description = train(address, sources, **fields).failure()
    assert code == StatusCode.INVALID_ARGUMENT
    assert message in description
    assert not models.exists()
