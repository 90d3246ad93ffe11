import json

import pytest
import torch

from sectio.errors import ModelError
from sectio.models.card import ModelCard
from sectio.models.folder import CARD, WEIGHTS, find_model, list_models, save_model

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
