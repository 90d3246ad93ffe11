import numpy as np
import pytest
import torch

from sectio.progress import ignore_progress
from sectio.tissue.model import load_tissue_model
from sectio.training.comparison import ERROR
from sectio.training.tissue.overviews import ARTEFACT_LABELS, UNSURE_LABEL, Overview
from sectio.training.tissue.scoring import evaluate_overviews
from support.specimens import discs, on_glass


@pytest.mark.parametrize(("label", "error"), [*((each, 0.25) for each in ARTEFACT_LABELS.values()), (UNSURE_LABEL, 0)])
def test_a_missed_fold_or_bubble_counts_as_an_error(label, error):
    section, mark = (discs((400, 400), (1, 200, 200, radius)).astype(np.uint8) for radius in (160, 80))
    overview = Overview("a", "a", on_glass(section), 8, section, artefacts=mark * np.uint8(label))
    evaluation = evaluate_overviews(load_tissue_model("tissue", torch.device("cpu")), [overview], ignore_progress)
    assert evaluation.figures[ERROR] == pytest.approx(error, abs=0.03)
