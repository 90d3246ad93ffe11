"""Whole runs on drawn slides, of a few steps each."""

import numpy as np
import pytest
import torch
from shapely import MultiPolygon

from sectio.errors import SectioError
from sectio.models.folder import ModelFolder
from sectio.slides.memory import ArraySlide
from sectio.training import loop
from sectio.training.examples import Example
from sectio.training.findings import Findings
from sectio.training.finetune import fine_tune
from sectio.training.lessons import lesson_of_examples
from sectio.training.plan import Plan
from sectio.training.teaching import teach
from sectio.training.workspace import workspace
from support.lab import LEFT, PINK, PURPLE, RIGHT, drawn

CPU = torch.device("cpu")


class CancelledError(SectioError):
    pass


def examples(labels, um_per_px=8, cases="abc"):
    outlines = [(name, MultiPolygon([box])) for name, box in labels]
    return [
        Example(f"secret-{seed}", case, ArraySlide(drawn(seed, (LEFT, PINK), (RIGHT, PURPLE)), um_per_px), outlines)
        for seed, case in enumerate(cases)
    ]


def lesson(task, slides, plan):
    return lesson_of_examples(task, slides, plan, CPU, Findings(), lambda *_: None)


def run(task, slides, plan, out, progress=lambda *_: None, notify=print):
    return teach(lesson(task, slides, plan), plan, out, CPU, [], progress, notify)


def test_a_tumor_model_learns_the_users_own_classes(tmp_path):
    slides = examples([("Cortex", LEFT), ("Medulla", RIGHT)], um_per_px=2)
    comparison = run("tumor", slides, Plan("colorectal", steps=80, batch=4, crop_px=64), tmp_path / "kidney")
    card = ModelFolder.open(tmp_path / "kidney").card
    assert card.classes == ("Background", "Cortex", "Medulla")
    assert comparison.improved
    assert card.accuracy["Mean Dice"] > 0.8


@pytest.mark.parametrize(("annotated", "kept"), [("Stroma", True), ("Tumor", False)])
def test_newly_taught_tumor_need_not_be_sure(annotated, kept):
    card = lesson("tumor", examples([(annotated, RIGHT)], um_per_px=2), Plan("colorectal")).card
    assert ("sure_tumor_probability" in card.thresholds) == kept


def test_wide_glass_that_nobody_annotated_is_background_and_never_fat():
    (sample, *_) = lesson("tumor", examples([("Fat", RIGHT.buffer(-9))], um_per_px=2), Plan("colorectal")).samples
    glass, tissue, fat = sample.labels[[370, 200, 200], [100, 100, 300]]
    assert tissue == 0
    assert [sample.sets[code - 1].weights(["Background", "Fat"]) for code in (glass, fat)] == [[1, 0], [0, 1]]


def test_the_model_folder_holds_nothing_of_the_slides(tmp_path):
    earlier = tmp_path / "new.comparison"
    earlier.mkdir()
    comparison = fine_tune("tissue", examples([("Tissue", LEFT), ("Tissue", RIGHT)]), tmp_path / "new", 1e-6)
    assert not comparison.improved
    assert "no better" in comparison.report
    assert sorted(file.name for file in (tmp_path / "new").iterdir()) == ["card.json", "weights.safetensors"]
    assert "secret" not in (tmp_path / "new" / "card.json").read_text()
    assert not any(earlier.iterdir())
    assert {file.suffix for file in (tmp_path / "new.comparison-2").iterdir()} == {".png", ".txt"}


def test_no_case_is_on_both_sides():
    divided = lesson("tissue", examples([("Tissue", LEFT)], cases="aabb"), Plan("tissue"))
    assert len(divided.held) == 2
    assert not {each.case for each in divided.held} & {each.case for each in divided.training}


def test_only_the_same_run_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    out, plan = tmp_path / "new", Plan("colorectal", steps=4, batch=2, crop_px=32)
    slides = examples([("Tumor", LEFT), ("Stroma", RIGHT)], um_per_px=2)

    def cancel_halfway(stage, fraction):
        if stage == "Training" and fraction >= 0.5:
            raise CancelledError

    with pytest.raises(CancelledError):
        run("tumor", slides, plan, out, cancel_halfway)
    assert not (out / "card.json").exists()
    with pytest.raises(SectioError, match="differs in: slides or labels"):
        run("tumor", examples([("Tumor", RIGHT), ("Stroma", LEFT)], um_per_px=2), plan, out)
    with pytest.raises(SectioError, match="differs in: steps"):
        run("tumor", slides, Plan("colorectal", steps=5, batch=2, crop_px=32), out)

    heard, said = [], []
    run("tumor", slides, plan, out, lambda *report: heard.append(report), said.append)
    assert [fraction for stage, fraction in heard if stage == "Training"] == [0.5, 0.75]
    assert said == ["Resuming the interrupted run."]
    assert "Fat" in ModelFolder.open(out).card.classes


@pytest.mark.parametrize("file", ["card.json", "weights.safetensors"])
def test_nothing_is_overwritten(tmp_path, file):
    (tmp_path / file).write_text("mine")
    with pytest.raises(SectioError, match="Choose another name"):
        fine_tune("tissue", examples([("Tissue", LEFT)]), tmp_path, 1)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


def test_two_runs_cannot_share_a_folder_and_one_that_saved_nothing_leaves_none(tmp_path):
    out = tmp_path / "new"
    with workspace(out, {}), pytest.raises(SectioError, match="Another run"), workspace(out, {}):
        pass
    assert not out.exists()


def test_pen_and_what_is_outside_a_region_are_not_taught_as_glass():
    pen, region = LEFT.buffer(-40), LEFT.buffer(10, join_style="mitre")
    slides = examples([("Tissue", LEFT - pen), ("Pen*", pen), ("Region*", region)])
    labels = lesson("tissue", slides, Plan("tissue")).training[0].labels
    assert np.array_equal(labels[200, [35, 50, 100, 300]], [0, 1, 253, 255])


@pytest.mark.parametrize(
    ("labels", "um_per_px", "message"),
    [
        ([("Tissue", LEFT)], 2, "No region is annotated"),
        ([("Nerve", LEFT)], 2, "needs 2 to"),
        ([("Tumor", LEFT)], 8, "has 8 µm/px, where the model needs 3 or finer"),
    ],
)
def test_tumor_data_that_cannot_teach_is_refused(labels, um_per_px, message):
    with pytest.raises(SectioError, match=message):
        lesson("tumor", examples(labels, um_per_px), Plan("colorectal"))
