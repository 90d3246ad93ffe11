import itertools

import pytest
import torch

from sectio.errors import SectioError
from sectio.training import loop
from sectio.training.loop import Schedule, fit

SCHEDULE = Schedule(torch.optim.Adam, lambda step, fraction: 0.1, steps=40)


def fit_a_line(checkpoint, progress=lambda stage, fraction: None, target=3.0):
    torch.manual_seed(0)
    network = torch.nn.Linear(1, 1)

    def batches(first):
        return ({"x": torch.tensor([step % 5 / 5])} for step in itertools.count(first))

    history = fit(
        network, batches, lambda batch: (network(batch["x"]) - target).square().sum(), SCHEDULE, checkpoint, progress
    )
    return network, history


def test_an_interrupted_run_resumes_to_the_same_weights(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "CHECKPOINT_SECONDS", 0)
    straight, history = fit_a_line(tmp_path / "straight.pt")

    def interrupt(stage, fraction):
        if fraction >= 0.5:
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit_a_line(tmp_path / "resumed.pt", interrupt)
    fractions = []
    resumed, _ = fit_a_line(tmp_path / "resumed.pt", lambda stage, fraction: fractions.append(fraction))
    assert fractions[0] == 0.5
    assert torch.equal(resumed.weight, straight.weight)
    assert history.losses[-1] < history.losses[0] / 10


def test_a_loss_that_is_not_a_number_stops_the_run(tmp_path):
    with pytest.raises(SectioError, match="diverged at step 1"):
        fit_a_line(tmp_path / "run.pt", target=float("nan"))
