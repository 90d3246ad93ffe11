import numpy as np
import pytest
import torch
from PIL import Image

from sectio.demo import demo_image
from sectio.errors import SectioError
from sectio.training.config import Recipe, TrainingConfig
from sectio.training.finetune import trainer_of
from sectio.training.labels import Findings
from sectio.training.tumor.accuracy import semicol_figures
from sectio.training.tumor.samples import SEMICOL_SETS, Sample, tally
from support.lab import LEFT, PINK, PURPLE, RIGHT, SIDE, drawn, run_sectio
from support.painted import model_of, paint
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


def trainer(folder, recipe=Recipe.FINE_TUNE):
    plan = TrainingConfig("colorectal", recipe)
    return trainer_of("tumor", folder, plan, torch.device("cpu"), Findings(), lambda *_: None)


@pytest.mark.parametrize(("recipe", "shrink"), [(Recipe.FINE_TUNE, 4), (Recipe.PAPER, 2)])
def test_mask_codes_become_classes_at_the_models_scale(semicol, recipe, shrink):
    (sample,) = trainer(semicol, recipe).samples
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
    found = trainer(semicol)
    assert {("NoTumor" in each.name, each.has_tumor) for each in found.held} == {(False, True), (True, False)}
    assert {sample.has_tumor for sample in found.samples} == {None, True, False}


def test_missing_masks_and_unknown_codes_are_reported(semicol):
    first, second = sorted(semicol.rglob("*-labelled.png"))
    first.unlink()
    Image.fromarray(np.full((SIDE, SIDE), 11, np.uint8)).save(second)
    with pytest.raises(SectioError, match=r"has no mask\.\n.*unknown code 11"):
        trainer(semicol)


def test_evaluation_gives_the_challenges_figure(semicol, capsys):
    code, output = run_sectio(capsys, "evaluate", "tumor", semicol)
    assert code == 0, output
    assert "weighted Dice" in output


def test_semicol_dice_weighs_tumor_double_and_skips_background_and_unannotated_pixels():
    rgb = paint(160, 40, ("Tumor", 0, 0, 20, 40), ("Stroma", 20, 0, 80, 40), ("Tumor", 120, 0, 160, 40))
    mask = np.tile(np.repeat(np.uint8([1, 3, 10, 0]), 40), (40, 1))
    model = model_of()
    measures = semicol_figures(tally(model, [Sample(rgb, 2, mask, SEMICOL_SETS)]), model.card.classes)
    assert measures["weighted Dice"] == pytest.approx((0.2 * 2 / 3 + 0.1 * 0.8) / 0.3)
