import cv2
import numpy as np
import pytest
import torch

from sectio.demo import demo_image
from sectio.models.folder import WEIGHTS, find_model, save_model
from sectio.models.loading import load_network
from sectio.models.tissue_network import TissueNetwork
from sectio.tissue.model import load_tissue_model
from sectio.training.config import TrainingConfig
from sectio.training.tissue import correction
from sectio.training.tissue.overviews import Overview
from sectio.training.tissue.rehearsal import Rehearsal
from sectio.training.tissue.tissue_trainer import TissueTrainer
from sectio.training.trainer import run_training
from support.lab import PINK, PURPLE

CPU = torch.device("cpu")
DEMO = demo_image()
MESH = np.s_[560:720, 100:400]


def with_mesh():
    """The demo's first section, and below it the print of a cassette's mesh."""
    image = DEMO[:768, :540].copy()
    image[MESH] = np.where((np.indices((160, 300, 1))[:2] % 10 < 3).any(axis=0), PURPLE, PINK)
    return image


def run(out, config):
    labels = tissue("tissue", DEMO[:768, :540].copy()).astype(np.uint8)
    learned = held = [Overview("a", "a", with_mesh(), 8, labels)]
    return run_training(TissueTrainer(learned, held, config, CPU), out, [], lambda *_: None, print)


def tissue(model, image):
    return load_tissue_model(str(model), CPU).predict(image).tissue


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    out = tmp_path_factory.mktemp("tuned") / "model"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(correction, "CROP_PX", 128)
        run(out, TrainingConfig("tissue", steps=200))
    return out


@pytest.mark.slow
def test_a_correction_is_learned(tuned):
    image = with_mesh()
    before, after = tissue("tissue", image), tissue(tuned, image)
    assert before[MESH].mean() > 0.9
    assert after[MESH].mean() < 0.1
    assert after[:540].sum() > 0.95 * before[:540].sum()


@pytest.mark.slow
@pytest.mark.parametrize("blur_px", [0.1, 3])
def test_other_sections_keep_their_outlines(tuned, blur_px):
    image = cv2.GaussianBlur(DEMO[:768, 540:], (0, 0), blur_px)
    before, after = tissue("tissue", image), tissue(tuned, image)
    assert np.count_nonzero(before != after) < 0.02 * np.count_nonzero(before)


@pytest.mark.slow
def test_a_second_run_replaces_the_first_correction_and_starts_from_it(tuned, tmp_path):
    run(tmp_path / "again", TrainingConfig(str(tuned), steps=1))
    assert (tmp_path / "again" / WEIGHTS).stat().st_size == (tuned / WEIGHTS).stat().st_size
    assert tissue(tmp_path / "again", with_mesh())[MESH].mean() < 0.1


def test_stacked_corrections_become_one_over_the_original_network_with_all_its_marks(tmp_path):
    settings = {"mask_widths": [2, 2], "centroid_widths": [2, 2], "corrections": 8}
    changes = {"settings": settings, "classes": ("Tissue", "Pen*", "Fold*")}
    card = find_model("tissue", "tissue").card.model_copy(update=changes)
    stacked = load_network(save_model(tmp_path / "stacked", card, TissueNetwork(**settings, classes=3)))
    run(tmp_path / "new", TrainingConfig(str(tmp_path / "stacked"), steps=1))
    folder = find_model(str(tmp_path / "new"), "tissue")
    assert (folder.card.settings["corrections"], folder.card.classes) == (1, card.classes)
    original = stacked.get_submodule("masks" + ".earlier" * 8)
    torch.testing.assert_close(load_network(folder).masks.earlier.state_dict(), original.state_dict())


def test_the_hardest_rehearsed_image_comes_back():
    rehearsal, rng = Rehearsal([], 64), np.random.default_rng(0)
    hardest = rehearsal.draw(4, rng)[1][0]
    rehearsal.note([0, 1, 0, 0])
    again = rehearsal.draw(4, rng)[-1][0]
    assert any(np.array_equal(again, np.rot90(hardest, turns)) for turns in range(4))
