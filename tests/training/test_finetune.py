"""Whole runs on drawn slides, of a few steps each."""

import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch
from shapely import MultiPolygon, box

from sectio.errors import SectioError
from sectio.models import devices
from sectio.models.folder import BUNDLED, ModelFolder
from sectio.progress import ignore_progress
from sectio.slides.pyramid import ArraySlide
from sectio.training import finetune, loop
from sectio.training.comparison import Comparison
from sectio.training.config import TrainingConfig
from sectio.training.finetune import fine_tune, trainer_of
from sectio.training.labels import Findings, LabelledSlide
from sectio.training.trainer import run_training, workspace
from support.lab import LEFT, PINK, PURPLE, RIGHT, drawn

CPU = torch.device("cpu")


class CancelledError(SectioError):
    pass


def labelled(labels, um_per_px=8, cases="abc"):
    outlines = [(name, MultiPolygon([outline])) for name, outline in labels]
    return [
        LabelledSlide(
            f"secret-{seed}", case, ArraySlide(drawn(seed, (LEFT, PINK), (RIGHT, PURPLE)), um_per_px), outlines
        )
        for seed, case in enumerate(cases)
    ]


def trainer(task, slides, config):
    return trainer_of(task, slides, config, CPU, Findings(), lambda *_: None)


def run(task, slides, config, out, progress=lambda *_: None, notify=print):
    return run_training(trainer(task, slides, config), out, [], progress, notify)


@pytest.mark.slow
def test_a_tumor_model_learns_the_users_own_classes(tmp_path):
    slides = labelled([("Cortex", LEFT), ("Medulla", RIGHT)], um_per_px=2)
    comparison = run("tumor", slides, TrainingConfig("colorectal", steps=80, batch=4, crop_px=64), tmp_path / "kidney")
    card = ModelFolder.open(tmp_path / "kidney").card
    assert card.classes == ("Background", "Cortex", "Medulla")
    assert comparison.improved
    assert card.accuracy["Mean Dice"] > 0.8


def test_a_derived_model_claims_neither_the_cut_off_nor_the_accuracy_of_its_start(tmp_path):
    start = shutil.copytree(BUNDLED / "colorectal", tmp_path / "start")
    card = json.loads((start / "card.json").read_bytes())
    card["thresholds"]["tumor_cut_off"], card["accuracy"] = 0.4, {"Slide AUROC": 0.99}
    (start / "card.json").write_text(json.dumps(card))
    config = TrainingConfig(str(start), steps=1, batch=2, crop_px=32)
    run("tumor", labelled([("Stroma", RIGHT)], um_per_px=2, cases="ab"), config, tmp_path / "new")
    derived = ModelFolder.open(tmp_path / "new").card
    assert derived.thresholds.keys() == card["thresholds"].keys() - {"tumor_cut_off"}
    assert derived.accuracy.keys() == {"Stroma Dice", "Mean Dice", "Error"}


@pytest.mark.parametrize("mark", ["Pen*", "Blur*", "fold", "Bubble*", "Ignore*"])
def test_a_tumor_model_learns_nothing_under_a_mark(mark):
    slides = labelled([("Tumor", RIGHT), (mark, box(200, 200, 384, 384))], um_per_px=2)
    divided = trainer("tumor", slides, TrainingConfig("colorectal"))
    assert "Fat" in divided.card.classes
    assert divided.samples[0].labels[[100, 300], 300].tolist() == [1, 0]


def test_a_tumor_model_learns_from_a_dim_scan_as_it_will_be_shown_it():
    def first_sample(gain):
        pixels = ArraySlide((gain * drawn(0, (LEFT, PINK))).astype(np.uint8), 2)
        slides = [replace(each, pixels=pixels) for each in labelled([("Stroma", LEFT)])]
        return trainer("tumor", slides, TrainingConfig("colorectal")).samples[0]

    dim, bright = first_sample(0.55), first_sample(1)
    assert np.abs(dim.rgb - bright.rgb.astype(int)).max() < 8
    assert np.array_equal(dim.labels, bright.labels)


def test_tissue_under_blur_is_still_tissue():
    slides = labelled([("Tissue", LEFT), ("Blur*", LEFT)])
    assert trainer("tissue", slides, TrainingConfig("tissue")).learned[0].labels[200, 100] == 1


def test_rejected_foci_teach_what_is_not_tumor_and_leave_the_classes_alone():
    divided = trainer("tumor", labelled([("other", RIGHT)], um_per_px=2), TrainingConfig("colorectal"))
    assert "Fat" in divided.card.classes and "Other" not in divided.card.classes
    sample = divided.samples[0]
    assert sample.sets[sample.labels[200, 300] - 1].weights(["Tumor", "Fat"]) == [0, 1]
    assert divided.evaluate("colorectal", lambda *_: None).figures.keys() == {"Other Dice", "Mean Dice", "Error"}


def test_wide_glass_that_nobody_annotated_is_background_and_never_fat():
    (sample, *_) = trainer(
        "tumor", labelled([("Fat", RIGHT.buffer(-9))], um_per_px=2), TrainingConfig("colorectal")
    ).samples
    glass, tissue, fat = sample.labels[[370, 200, 200], [100, 100, 300]]
    assert tissue == 0
    assert [sample.sets[code - 1].weights(["Background", "Fat"]) for code in (glass, fat)] == [[1, 0], [0, 1]]


@pytest.mark.slow
def test_the_model_folder_holds_nothing_of_the_slides(tmp_path):
    earlier = tmp_path / "new.comparison"
    earlier.mkdir()
    comparison = fine_tune(
        "tissue", labelled([("Tissue", LEFT), ("Tissue", RIGHT)]), tmp_path / "new", 1e-6, "cpu", ignore_progress
    )
    assert not comparison.improved
    assert "no better" in comparison.report
    assert sorted(file.name for file in (tmp_path / "new").iterdir()) == ["card.json", "weights.safetensors"]
    assert "secret" not in (tmp_path / "new" / "card.json").read_text()
    assert not any(earlier.iterdir())
    assert {file.suffix for file in (tmp_path / "new.comparison-2").iterdir()} == {".png", ".txt"}


def test_no_case_is_on_both_sides():
    divided = trainer("tissue", labelled([("Tissue", LEFT)], cases="aabb"), TrainingConfig("tissue"))
    assert len(divided.held) == 2
    assert not {each.case for each in divided.held} & {each.case for each in divided.learned}


def test_only_the_same_run_resumes(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    out, config = tmp_path / "new", TrainingConfig("colorectal", steps=4, batch=2, crop_px=32)
    slides = labelled([("Tumor", LEFT), ("Stroma", RIGHT)], um_per_px=2)

    def cancel_halfway(stage, fraction):
        if stage == "Training" and fraction >= 0.5:
            raise CancelledError

    with pytest.raises(CancelledError):
        run("tumor", slides, config, out, cancel_halfway)
    assert not (out / "card.json").exists()
    with pytest.raises(SectioError, match="differs in: slides or labels"):
        run("tumor", labelled([("Tumor", RIGHT), ("Stroma", LEFT)], um_per_px=2), config, out)
    with pytest.raises(SectioError, match="differs in: steps"):
        run("tumor", slides, TrainingConfig("colorectal", steps=5, batch=2, crop_px=32), out)

    heard, said = [], []
    run("tumor", slides, config, out, lambda *report: heard.append(report), said.append)
    assert [fraction for stage, fraction in heard if stage == "Training"] == [0.5, 0.75]
    assert said == ["Resuming the interrupted run."]
    assert "Fat" in ModelFolder.open(out).card.classes


def test_a_run_whose_folds_were_corrected_meanwhile_is_another_run():
    plain, folded = (labelled([("Tissue", LEFT), *marks]) for marks in ([], [("Fold*", LEFT.buffer(-40))]))
    assert len({trainer("tissue", each, TrainingConfig("tissue")).fingerprint() for each in (plain, folded)}) == 2


@pytest.mark.parametrize("file", ["card.json", "weights.safetensors"])
def test_nothing_is_overwritten(tmp_path, file):
    (tmp_path / file).write_text("mine")
    with pytest.raises(SectioError, match="Choose another name"):
        fine_tune("tissue", labelled([("Tissue", LEFT)]), tmp_path, 1, "cpu", ignore_progress)
    assert [each.read_text() for each in tmp_path.iterdir()] == ["mine"]


def test_two_runs_cannot_share_a_folder_and_one_that_saved_nothing_leaves_none(tmp_path):
    out = tmp_path / "new"
    with workspace(out, {}), pytest.raises(SectioError, match="Another run"), workspace(out, {}):
        pass
    assert not out.exists()


def test_pen_and_what_is_outside_a_region_are_not_taught_as_glass():
    pen, region = LEFT.buffer(-40), LEFT.buffer(10, join_style="mitre")
    slides = labelled([("Tissue", LEFT - pen), ("Pen*", pen), ("Region*", region)])
    labels = trainer("tissue", slides, TrainingConfig("tissue")).learned[0].labels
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
        trainer("tumor", labelled(labels, um_per_px), TrainingConfig("colorectal"))


@pytest.mark.parametrize(("chosen", "warned"), [("cpu", False), ("cuda", True)])
def test_training_keeps_to_the_chosen_device_and_says_when_a_gpu_cannot_run(tmp_path, monkeypatch, chosen, warned):
    monkeypatch.setattr(devices, "_gpus", lambda: {"cuda": None, "mps": None})
    monkeypatch.setattr(devices, "_fault", {"cuda": "no kernel image"}.get)
    monkeypatch.setattr(finetune, "run_training", lambda trainer, *_: Comparison(False, f"On {trainer.device}."))
    report = fine_tune("tissue", labelled([("Tissue", LEFT)]), tmp_path / "new", 1, chosen, ignore_progress).report
    assert report.startswith("On cpu.")
    assert ("no kernel image" in report) == warned
