import cv2
import numpy as np
import pytest
import torch

from sectio.demo import demo_image
from sectio.errors import ModelError
from sectio.loading import load_tissue_model
from sectio.models.folder import find_model, save_model
from sectio.tissue.network import MOST_CORRECTIONS, TissueNetwork
from sectio.training.plan import Plan
from sectio.training.teaching import teach
from sectio.training.tissue import mask_tuning
from sectio.training.tissue.lesson import TissueLesson
from sectio.training.tissue.overviews import Overview
from sectio.training.tissue.rehearsal import Rehearsal
from support.lab import PINK, PURPLE

CPU = torch.device("cpu")
DEMO = demo_image()
MESH = np.s_[560:720, 100:400]


def with_mesh():
    """The demo's first section, and below it the print of a cassette's mesh."""
    image = DEMO[:768, :540].copy()
    image[MESH] = np.where((np.indices((160, 300, 1))[:2] % 10 < 3).any(axis=0), PURPLE, PINK)
    return image


def run(out, plan):
    labels = tissue("tissue", DEMO[:768, :540].copy()).astype(np.uint8)
    learned = held = [Overview("a", "a", with_mesh(), 8, labels)]
    return teach(TissueLesson(learned, held, [], (), "Held out"), plan, out, CPU, [], lambda *_: None, print)


def tissue(model, image):
    return load_tissue_model(str(model), CPU).predict(image).tissue


@pytest.fixture(scope="module")
def tuned(tmp_path_factory):
    out = tmp_path_factory.mktemp("tuned") / "model"
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(mask_tuning, "CROP_PX", 128)
        run(out, Plan("tissue", steps=200))
    return out


def test_a_correction_is_learned(tuned):
    image = with_mesh()
    before, after = tissue("tissue", image), tissue(tuned, image)
    assert before[MESH].mean() > 0.9
    assert after[MESH].mean() < 0.1
    assert after[:540].sum() > 0.95 * before[:540].sum()


@pytest.mark.parametrize("blur_px", [0.1, 3])
def test_other_sections_keep_their_outlines(tuned, blur_px):
    image = cv2.GaussianBlur(DEMO[:768, 540:], (0, 0), blur_px)
    before, after = tissue("tissue", image), tissue(tuned, image)
    assert np.count_nonzero(before != after) < 0.02 * np.count_nonzero(before)


def test_a_second_run_keeps_the_first_correction(tuned, tmp_path):
    run(tmp_path / "again", Plan(str(tuned), steps=1))
    assert find_model(str(tmp_path / "again"), "tissue").card.settings["corrections"] == 2
    assert tissue(tmp_path / "again", with_mesh())[MESH].mean() < 0.1


def test_the_limit_of_corrections_is_refused_with_a_way_out(tmp_path):
    settings = {"mask_widths": [2, 2], "centroid_widths": [2, 2], "corrections": MOST_CORRECTIONS}
    card = find_model("tissue", "tissue").card.model_copy(update={"settings": settings})
    save_model(tmp_path / "full", card, TissueNetwork(**settings))
    with pytest.raises(ModelError, match="Start from the bundled model"):
        run(tmp_path / "new", Plan(str(tmp_path / "full"), steps=1))


def test_the_hardest_rehearsed_image_comes_back():
    rehearsal, rng = Rehearsal([], 64), np.random.default_rng(0)
    hardest = rehearsal.draw(4, rng)[1][0]
    rehearsal.note([0, 1, 0, 0])
    again = rehearsal.draw(4, rng)[-1][0]
    assert any(np.array_equal(again, np.rot90(hardest, turns)) for turns in range(4))
