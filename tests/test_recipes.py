"""docs/recipes.md, run as it is written, on generated slides."""

import re
import shlex
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest

from sectio.cli import main
from support.cohorts import InlinePool, read_csv
from support.slide_files import write_tiff
from support.specimens import array_of_cores, discs, on_glass

RECIPES = (Path(__file__).parents[1] / "docs/recipes.md").read_text("utf-8").split("\n## ")
pytestmark = pytest.mark.slow


@pytest.fixture
def follow(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("sectio.cohort.pools.LocalPool", lambda *_: InlinePool())

    def follow(title):
        (recipe,) = (text for text in RECIPES if text.startswith(title))
        for before, language, code in re.findall(r"(.*?)```(\w+)\n(.*?)```", recipe, re.DOTALL):
            if language == "csv":
                Path(re.findall(r"`(\w+\.csv)`", before)[-1]).write_text(code)
            elif language == "python":
                exec(code, {"__name__": "__main__"})
            for line in code.splitlines() if language == "sh" else ():
                monkeypatch.setattr(sys, "argv", shlex.split(line))
                with pytest.raises(SystemExit, match=r"^0$"):
                    main()

    return follow


def write_biopsy(path):
    """At 2 µm/px, with a fine grain that shows it to be in focus."""
    labels = discs((224, 224), (1, 112, 112, 90))
    rgb = cv2.resize(on_glass(labels), None, fx=4, fy=4, interpolation=cv2.INTER_CUBIC)
    grain = np.random.default_rng(0).normal(0, 14, rgb.shape[:2]) * labels.repeat(4, 0).repeat(4, 1)
    path.parent.mkdir(exist_ok=True)
    write_tiff(path, (rgb + grain[..., None]).clip(0, 255).astype(np.uint8), 2)


def test_patches_for_a_foundation_model(follow, tmp_path):
    write_biopsy(tmp_path / "slide.tif")
    follow("Patches")
    with np.load("features.npz") as saved:
        assert saved["features"].shape == (len(saved["corners"]), 12) and [224, 224] in saved["corners"].tolist()


def test_triage_of_a_colorectal_cohort(follow, tmp_path, capsys):
    for name in "abc":
        write_biopsy(tmp_path / f"slides/{name}.tif")
    follow("Triage")
    cases = read_csv(tmp_path / "triage/cases.csv")
    assert [(row["case"], row["slides"], row["slides_not_scored"]) for row in cases] == [
        ("P1", "2", "0"),
        ("P2", "1", "0"),
    ]
    assert "AUROC" in capsys.readouterr().out and (tmp_path / "triage/roc.svg").is_file()


def test_a_tissue_microarray(follow, tmp_path, capsys):
    cores = array_of_cores(25, 0.7, 1.1)
    write_tiff(tmp_path / "array.tif", on_glass(cores * (cores != 2)), 8)
    follow("A tissue microarray")
    assert re.search(r"P1 A-1 section 1, 0\.\d+ mm² usable\nP1 A-2 missing\nP2 B-1 section 5,", capsys.readouterr().out)
    assert len(list(tmp_path.glob("tma/array/sections/*.ome.tif"))) == 24
