import numpy as np
import pytest
import torch

from research.tissue.replay import SLACK_PX, reoriented
from sectio.training.tissue.scene import distance_maps


@pytest.mark.parametrize("seed", range(12))
def test_labels_follow_their_images_through_a_shift_a_flip_and_a_turn(seed):
    sections = np.zeros((40, 40), np.uint8)
    sections[3:20, 5:12], sections[15:20, 12:30] = 1, 1
    noise = torch.randint(255, (1, 48, 48, 3), generator=torch.Generator().manual_seed(seed))
    batch = {"image": noise, "marks": noise[..., 1], "in_section": torch.tensor(sections)[None]}
    batch["distances"] = torch.tensor(distance_maps(sections)[0])[None]
    changed = reoriented(batch, np.random.default_rng(seed))
    assert changed["image"].shape == (1, 48 - SLACK_PX, 48 - SLACK_PX, 3)
    assert torch.equal(changed["marks"], changed["image"][..., 1])
    expected = distance_maps(changed["in_section"][0].numpy())[0]
    assert changed["distances"][0].numpy() == pytest.approx(expected, abs=1e-4)
