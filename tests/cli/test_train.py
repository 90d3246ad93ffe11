"""`sectio train` and `sectio evaluate`, as typed."""

import json
import re

import numpy as np
import pytest
from PIL import Image

from support.lab import LEFT, PINK, RIGHT, SIDE, drawn, run_sectio, write_lab


@pytest.fixture
def public(tmp_path):
    """In the layout of the bundled model's own data."""
    folder = tmp_path / "data" / "overviews"
    rows = ["id,split,case,um_per_px,stain,sections_certain"]
    labels = np.zeros((SIDE, SIDE), np.uint8)
    labels[60:320, 40:170] = 1
    for seed, split in enumerate(("train", "val", "unlabelled")):
        for kind, name, pixels in (("images", "jpg", drawn(seed, (LEFT, PINK))), ("labels", "png", labels)):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(folder / kind / f"{split}.{name}")
        rows.append(f"{split},{split},{split},8,H&E,no")
    (folder / "manifest.csv").write_text("\n".join(rows))
    return folder.parent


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


def test_the_bundled_models_own_data_rebuilds_it(public, tmp_path, capsys):
    code, output = run_sectio(capsys, "train", "tissue", public, "-o", tmp_path / "model", "--minutes", 1e-6)
    assert code == 0, output
    assert "with the bundled recipe" in output
    assert "model-labelled" in output


def test_evaluation_says_who_labelled_the_data(public, capsys):
    code, output = run_sectio(capsys, "evaluate", "tissue", public)
    assert code == 0, output
    assert re.search(r"Held-out slides \(1\) +Model .*Otsu", output)
    assert "model-labelled" in output


def test_tumor_is_evaluated_on_a_users_regions_and_slide_labels(tmp_path, capsys):
    write_lab(tmp_path, [("Cortex", LEFT), ("Tumor", RIGHT)], "a", um_per_px=2)
    write_lab(tmp_path, None, "b", um_per_px=2)
    (tmp_path / "labels.csv").write_text("slide,tumor\na,yes\nb,no\n")
    code, output = run_sectio(capsys, "evaluate", "tumor", tmp_path)
    assert code == 0, output
    assert re.search(r"Cortex Dice +0\.0000", output)
    assert "Slide AUROC" in output
