"""`sectio train` and `sectio evaluate`, as typed."""

import json
import re

import pytest
from shapely import box

from support.lab import LEFT, RIGHT, SIDE, run_sectio, write_lab


def test_a_trained_model_segments_and_is_named_in_the_result(tmp_path, capsys):
    data, model = write_lab(tmp_path / "data"), tmp_path / "our lab"
    code, output = run_sectio(capsys, "train", "tissue", data, "-o", model, "--steps", 1)
    assert code == 0, output
    assert output.index("Held out: ") < output.index("Training with the fine-tune recipe") < output.index("Before")
    code, output = run_sectio(capsys, "segment", data / "a.tif", "-o", tmp_path / "out", "--model", model)
    assert code == 0, output
    assert json.loads((tmp_path / "out" / "a" / "result.json").read_text())["models"][0]["name"] == "our lab"


def test_problems_stop_the_run_before_anything_is_written(tmp_path, capsys):
    data = write_lab(tmp_path / "data", [("Tisue", LEFT)])
    code, output = run_sectio(capsys, "train", "tissue", data, "-o", tmp_path / "model")
    assert code == 1
    assert "The data has 3 problems" in output
    assert list(tmp_path.iterdir()) == [data]


@pytest.mark.parametrize(
    ("options", "message"),
    [(("--minutes", "nan"), "more than 0 minutes"), (("--batch", 4), "does not apply"), (("--from", "x"), "No tissue")],
)
def test_bad_options_are_named(tmp_path, capsys, options, message):
    code, output = run_sectio(capsys, "train", "tissue", write_lab(tmp_path / "data"), "-o", tmp_path / "m", *options)
    assert code == 1
    assert message in output


def test_tissue_is_evaluated_beside_two_thresholds(tmp_path, capsys):
    code, output = run_sectio(capsys, "evaluate", "tissue", write_lab(tmp_path, names="a"))
    assert code == 0, output
    assert re.search(
        r"Your slides \(1\) +Model .*Otsu +QuPath thresholder\n +Tissue Dice( +[01]\.\d+){3} +0\.9", output
    )


def test_tumor_is_evaluated_on_a_users_regions_and_slide_labels(tmp_path, capsys):
    write_lab(tmp_path, [("Cortex", LEFT), ("Tumor", RIGHT)], "a", um_per_px=2)
    write_lab(tmp_path, None, "b", um_per_px=2)
    (tmp_path / "labels.csv").write_text("slide,tumor\na,yes\nb,no\n")
    code, output = run_sectio(capsys, "evaluate", "tumor", tmp_path)
    assert code == 0, output
    assert re.search(r"Cortex Dice +0\.0000", output)
    assert re.search(r"With tumor +1\n +Without tumor +1\n +AUROC", output)


def test_a_slide_that_the_user_marked_as_unusable_is_not_scored(tmp_path, capsys):
    write_lab(tmp_path, [("Ignore*", box(0, 0, SIDE, SIDE))], "a", um_per_px=2)
    (tmp_path / "labels.csv").write_text("slide,tumor\na,yes\n")
    assert "Not scored, so in no figure: 1 with tumor" in run_sectio(capsys, "evaluate", "tumor", tmp_path)[1]
