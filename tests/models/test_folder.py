import json
import shutil
from pathlib import Path

import pytest
import torch

from sectio.errors import ModelError
from sectio.models.card import ModelCard
from sectio.models.folder import BUNDLED, CARD, WEIGHTS, find_model, list_models, save_model
from sectio.models.loading import find_weights, load_network
from sectio.options import Options
from sectio.pipeline import segment_slide
from sectio.slides.pyramid import ArraySlide
from support.specimens import texture

FROM_0_2_0 = Path(__file__).parent / "from_0_2_0"
CARD_OF_A_LAYER = ModelCard(name="mine", task="tissue", architecture="layer", um_per_px=8, classes=("Tissue",))


@pytest.fixture
def saved(tmp_path):
    return save_model(tmp_path / "mön model", CARD_OF_A_LAYER, torch.nn.Linear(2, 2))


def test_weights_come_back_to_half_precision(tmp_path):
    original, loaded = torch.nn.Linear(8, 8), torch.nn.Linear(8, 8)
    save_model(tmp_path, CARD_OF_A_LAYER, original)
    find_model(str(tmp_path), "tissue").load_weights(loaded)
    torch.testing.assert_close(loaded.weight, original.weight, atol=1e-3, rtol=0)


def test_a_model_is_never_replaced(saved):
    before = saved.identity()
    with pytest.raises(ModelError, match="already holds a model"):
        save_model(saved.path, CARD_OF_A_LAYER, torch.nn.Linear(2, 2))
    assert saved.identity() == before


def test_other_weights_have_another_identity(saved, tmp_path):
    assert save_model(tmp_path / "other", CARD_OF_A_LAYER, torch.nn.Linear(2, 2)).identity() != saved.identity()


def test_damaged_weights_are_named(saved):
    (saved.path / WEIGHTS).write_bytes(b"cut short")
    with pytest.raises(ModelError, match=WEIGHTS):
        saved.load_weights(torch.nn.Linear(2, 2))


def test_a_card_from_a_later_release_is_refused_with_the_field(saved):
    (saved.path / CARD).write_text(json.dumps(CARD_OF_A_LAYER.model_dump() | {"format_version": 2}))
    with pytest.raises(ModelError, match="format_version"):
        find_model(str(saved.path), "tissue")


def test_a_model_for_the_other_task_is_refused(saved):
    with pytest.raises(ModelError, match="is a tissue model"):
        find_model(str(saved.path), "tumor")


def test_bundled_models_are_small_and_credit_their_data():
    bundled = list_models()
    assert [folder.card.name for folder in bundled] == ["colorectal", "tissue"]
    for folder in bundled:
        assert folder.card.training_data and folder.card.accuracy
        assert (folder.path / WEIGHTS).stat().st_size < 15e6


def bundled_copy(folder, name="tissue"):
    return Path(shutil.copytree(BUNDLED / name, folder))


@pytest.mark.parametrize(("name", "task"), [("tissue", "tissue"), ("colorectal", "tumor")])
@pytest.mark.parametrize("damage", ["4 KB of NaN", "a tenth zeroed"])
def test_damaged_weights_of_the_right_length_are_refused(name, task, damage, tmp_path):
    weights = bundled_copy(tmp_path / "mine", name) / WEIGHTS
    content = bytearray(weights.read_bytes())
    filler = b"\xff" * 4096 if "NaN" in damage else bytes(len(content) // 10)
    content[len(content) // 2 : len(content) // 2 + len(filler)] = filler
    weights.write_bytes(content)
    with pytest.raises(ModelError, match=f"{WEIGHTS} is damaged"):
        load_network(find_weights(str(weights.parent), task))


def test_one_changed_byte_in_a_saved_model_is_noticed(saved):
    content = bytearray((saved.path / WEIGHTS).read_bytes())
    content[-2] ^= 1
    (saved.path / WEIGHTS).write_bytes(content)
    with pytest.raises(ModelError, match="has changed since it was written"):
        saved.load_weights(torch.nn.Linear(2, 2))


@pytest.mark.parametrize(
    ("name", "change", "cause"),
    [
        ("tissue", {"thresholds": {"tissue": 1.5}}, "'tissue' must be from 0.001 to 0.999, not 1.5"),
        ("tissue", {"thresholds": {"pen": 0}}, "'pen' must be from"),
        ("tissue", {"thresholds": {"pen": float("nan")}}, "'pen' is nan"),
        ("tissue", {"thresholds": {"bin_um": 0}}, "'bin_um' must be from"),
        ("tissue", {"classes": ["Pen*", "Tissue"]}, "first class must be Tissue"),
        ("tissue", {"classes": ["Tissue", "Fold"]}, "names end in"),
        ("tissue", {"classes": ["Tissue", "Pen*", "Fold*"]}, "does not fit the architecture"),
        ("tissue", {"settings": {"mask_widths": [-1, 4]}}, "settings that do not fit"),
        ("tissue", {"architecture": "compact-unet"}, "unknown architecture"),
        ("colorectal", {"thresholds": {"min_he_fraction": 1.5}}, "must be from 0 to 1"),
        ("colorectal", {"thresholds": {"Tumour cutoff": 0.4}}, "'Tumour cutoff' has no effect"),
        ("colorectal", {"tumor_cut_off": 0.4}, "inside 'thresholds'"),
        ("colorectal", {"classes": ["Tumor", "Tumor"]}, "each once"),
    ],
)
def test_a_card_that_makes_no_sense_is_refused_in_one_line(name, change, cause, tmp_path):
    path = bundled_copy(tmp_path / "mine", name) / CARD
    card = json.loads(path.read_bytes())
    path.write_text(json.dumps(card | change))
    with pytest.raises(ModelError, match=cause) as refusal:
        load_network(find_weights(str(path.parent), card["task"]))
    assert "\n" not in str(refusal.value)


def test_a_card_that_notepad_saved_is_the_same_card(saved):
    before, path = saved.identity(), saved.path / CARD
    path.write_text(path.read_text("utf-8"), "utf-8-sig", newline="\r\n")
    assert find_weights(str(saved.path), "tissue").identity() == before


def test_a_folder_with_a_bundled_models_name_is_never_passed_over_in_silence(tmp_path, monkeypatch):
    mine = bundled_copy(tmp_path / "Colorectal", "colorectal")
    monkeypatch.chdir(tmp_path)
    with pytest.raises(ModelError, match="both a model that Sectio brings and a folder"):
        find_weights("Colorectal", "tumor")
    assert find_weights(str(mine), "tumor").path == find_weights("./Colorectal", "tumor").path.resolve() == mine


@pytest.mark.parametrize(("name", "task"), [("fine-tuned", "tissue"), ("tumor", "tumor")])
def test_a_model_from_0_2_0_keeps_its_identity_and_its_output(name, task):
    """The tissue model was fine-tuned twice. `expected.json` is what that version made of both."""
    weights = find_weights(str(FROM_0_2_0 / name), task)
    expected, network = json.loads((FROM_0_2_0 / "expected.json").read_bytes())[name], load_network(weights).eval()
    image = torch.linspace(0, 9, 3 * 32 * 32).sin().abs().reshape(1, 3, 32, 32)
    logits = network.masks(image) if task == "tissue" else network.segment(image)
    assert logits.mean((0, 2, 3)).tolist() == pytest.approx(expected["mean_logits"], abs=1e-4)
    options = Options(**{"model" if task == "tissue" else "tumor_model": str(weights.path)})
    assert segment_slide(ArraySlide(texture(300, 300), 2), options).models[-1].sha256 == expected["sha256"]
