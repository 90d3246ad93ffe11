"""`python -m research.tissue`, on three drawn overviews."""

import re
import shutil

import numpy as np
import pytest
from PIL import Image
from typer.testing import CliRunner

from research.tissue.__main__ import app
from sectio.models.folder import find_model
from support.lab import LEFT, PINK, SIDE, drawn


@pytest.fixture
def public(tmp_path):
    """In the layout of the bundled model's own data."""
    folder = tmp_path / "data" / "overviews"
    rows = ["id,split,case,um_per_px,stain,sections_certain,tags"]
    labels = np.zeros((SIDE, SIDE), np.uint8)
    labels[60:320, 40:170] = 1
    for seed, split in enumerate(("train", "val", "unlabelled")):
        for kind, name, pixels in (("images", "jpg", drawn(seed, (LEFT, PINK))), ("labels", "png", labels)):
            (folder / kind).mkdir(parents=True, exist_ok=True)
            Image.fromarray(pixels).save(folder / kind / f"{split}.{name}")
        rows.append(f"{split},{split},{split},8,H&E,no,")
    (folder / "manifest.csv").write_text("\n".join(rows))
    shutil.copytree(folder, folder.with_name("unusual"))
    return folder.parent


@pytest.mark.slow
@pytest.mark.parametrize("start", [[], ["--start", "tissue"]])
def test_the_model_is_rebuilt_with_its_marks_and_credit(public, tmp_path, start):
    ran = CliRunner().invoke(app, ["train", str(public), "-o", str(tmp_path / "model"), "--minutes", "1e-6", *start])
    assert ran.exit_code == 0, ran.exception
    card = find_model(str(tmp_path / "model"), "tissue").card
    assert card.classes == ("Tissue", "Pen*", "Fold*", "Bubble*")
    assert card.training_data == find_model("tissue", "tissue").card.training_data


def test_evaluation_says_who_labelled_the_data(public):
    ran = CliRunner().invoke(app, ["evaluate", str(public)])
    assert re.search(r"Held-out slides \(1\) +Model .*Otsu", ran.output), ran.exception
    assert "Stability (1)" in ran.output
    assert "model-labelled" in ran.output
