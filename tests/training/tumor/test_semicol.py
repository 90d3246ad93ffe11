import numpy as np
import pytest
import torch
from PIL import Image

from sectio.demo import demo_image
from sectio.errors import SectioError
from sectio.training.findings import Findings
from sectio.training.lessons import lesson_of_folder
from sectio.training.plan import Plan, RecipeName
from support.lab import LEFT, PINK, PURPLE, RIGHT, SIDE, drawn, run_sectio
from support.slide_files import write_tiff

STEM = "[d=2.16945,x=19525,y=58575,w=6508,h=6508]"


@pytest.fixture
def semicol(tmp_path):
    codes = np.zeros((SIDE, SIDE), np.uint8)
    codes[60:320, 40:170], codes[60:320, 220:350] = 5, 1
    for number in range(2):
        case = tmp_path / "DATASET_TRAIN" / "01_MANUAL" / "DS_M_1" / f"ukk_case_0{number}"
        for folder in ("image", "mask"):
            (case / folder).mkdir(parents=True)
        Image.fromarray(drawn(number, (LEFT, PINK), (RIGHT, PURPLE))).save(case / "image" / f"{case.name} {STEM}.png")
        mask = Image.fromarray(codes)
        mask.putpalette(np.random.default_rng(0).integers(256, size=33).tolist())
        mask.save(case / "mask" / f"{case.name} {STEM}-labelled.png")
    return tmp_path


def lesson(folder, recipe=RecipeName.FINE_TUNE):
    plan = Plan("colorectal", recipe)
    return lesson_of_folder("tumor", folder, None, plan, torch.device("cpu"), Findings(), lambda *_: None)


@pytest.mark.parametrize(("recipe", "shrink"), [(RecipeName.FINE_TUNE, 4), (RecipeName.PAPER, 2)])
def test_mask_codes_become_classes_at_the_models_scale(semicol, recipe, shrink):
    (sample,) = lesson(semicol, recipe).samples
    assert sample.labels.shape == (SIDE // shrink,) * 2
    glass, left, right = sample.labels[200 // shrink, [0, 100 // shrink, 300 // shrink]]
    assert (glass, sample.sets[left - 1].likely, sample.sets[right - 1].likely) == (0, ("Muscle",), ("Tumor",))


def test_folder_names_give_the_weak_labels(semicol):
    section = demo_image()[150:550, 75:550].repeat(2, axis=0).repeat(2, axis=1)
    for kind in ("Tumor", "NoTumor"):
        folder = semicol / "DATASET_TRAIN" / "02_WEAK" / "DS_W_1" / f"UKK_ome_tiff_{kind}"
        folder.mkdir(parents=True)
        for number in range(2):
            write_tiff(folder / f"{number}.ome.tiff", section, 2)
    found = lesson(semicol)
    assert {("NoTumor" in each.name, each.has_tumor) for each in found.held_slides} == {(False, True), (True, False)}
    assert {sample.has_tumor for sample in found.samples} == {None, True, False}


def test_missing_masks_and_unknown_codes_are_reported(semicol):
    first, second = sorted(semicol.rglob("*-labelled.png"))
    first.unlink()
    Image.fromarray(np.full((SIDE, SIDE), 11, np.uint8)).save(second)
    with pytest.raises(SectioError, match=r"has no mask\.\n.*unknown code 11"):
        lesson(semicol)


def test_evaluation_gives_the_challenges_figure(semicol, capsys):
    code, output = run_sectio(capsys, "evaluate", "tumor", semicol)
    assert code == 0, output
    assert "weighted Dice" in output
