"""Rebuilds and scores the bundled tissue model."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import cv2
import typer

from research.tissue.folders import read_overviews, read_slides
from research.tissue.rebuild import BLANK_CARD, MINUTES, rebuild
from research.tissue.scorecard import scorecard
from sectio.cli.display import ProgressDisplay
from sectio.errors import SectioError
from sectio.models.devices import choose_device, use_huge_pages
from sectio.models.loading import build_network, find_weights, load_network
from sectio.models.tissue_network import TissueNetwork
from sectio.progress import Progress
from sectio.tissue.model import load_tissue_model
from sectio.training.config import Recipe, TrainingConfig
from sectio.training.metrics import format_table
from sectio.training.tissue.overviews import Overview
from sectio.training.tissue.tissue_trainer import TissueTrainer
from sectio.training.trainer import Trained, check_free, digest, run_training

MODEL_LABELLED = "Measured on the split val. Its labels are model-labelled, and no pathologist has reviewed them."
Data = Annotated[Path, typer.Argument(help="The folder that holds overviews/ and unusual/.")]
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


@dataclass(frozen=True)
class BundledTrainer(TissueTrainer):
    """By the bundled model's recipe unless `config` asks for the paper's."""

    unlabelled: Sequence[Overview] = ()
    start: str | None = None

    def fingerprint(self) -> str:
        return digest([super().fingerprint(), self.start, *(each.image for each in self.unlabelled)])

    def train(self, checkpoints: Path, progress: Progress) -> Trained:
        if self.config.recipe == Recipe.PAPER:
            trained = super().train(checkpoints, progress)
        else:
            minutes = self.config.minutes or MINUTES
            start = _load_start(self.start) if self.start else None
            network, losses = rebuild(self.learned, self.unlabelled, start, minutes, self.device, checkpoints, progress)
            trained = Trained(
                BLANK_CARD.model_copy(update={"description": "Trained with the bundled recipe."}), network, losses
            )
        credit = find_weights("tissue", "tissue").card.training_data
        return replace(trained, card=trained.card.model_copy(update={"training_data": credit}))


def _load_start(name: str) -> TissueNetwork:
    """A model that lacks the residual blocks gets new ones."""
    weights = find_weights(name, "tissue")
    card = weights.card.model_copy(update={"settings": weights.card.settings or BLANK_CARD.settings})
    if any(getattr(card, key) != getattr(BLANK_CARD, key) for key in ("architecture", "settings", "classes")):
        raise SectioError(f"{name} does not have the bundled model's network and classes.")
    network: TissueNetwork = build_network(BLANK_CARD)
    network.load_state_dict(load_network(weights).state_dict(), strict=False)
    return network


@app.command()
def train(
    data: Data,
    out: Annotated[Path, typer.Option("--out", "-o", help="The new model's folder.")],
    minutes: Annotated[float | None, typer.Option(help=f"By default {MINUTES}.")] = None,
    start: Annotated[str | None, typer.Option(help="A model to go on from, in place of random weights.")] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Train the paper's network by the paper's recipe.")] = False,
    crop_px: Annotated[int | None, typer.Option(help="For --paper: the side of a crop.")] = None,
    device: str = "auto",
) -> None:
    """Rebuild the model, and compare it with the bundled one. After an interruption, the same command resumes."""
    use_huge_pages()
    cv2.setNumThreads(0)  # Its threads do not survive the fork of a loader's workers.
    check_free(out)
    config = TrainingConfig("tissue", Recipe.PAPER if paper else Recipe.FINE_TUNE, minutes, crop_px=crop_px)
    learned = read_overviews(data, "train") + read_overviews(data, "train", "unusual")
    held, unlabelled = read_overviews(data, "val"), read_overviews(data, "unlabelled") + read_slides(data)
    trainer = BundledTrainer(learned, held, config, choose_device(device), unlabelled=unlabelled, start=start)
    with ProgressDisplay() as display:
        display.planned(1, 0)
        comparison = run_training(trainer, out, [MODEL_LABELLED], display.progress, print)
    print(comparison.report, MODEL_LABELLED, sep="\n\n")


@app.command()
def evaluate(data: Data, model: str = "tissue", device: str = "auto") -> None:
    """Score a model on the split val."""
    loaded = load_tissue_model(model, choose_device(device))
    with ProgressDisplay() as display:
        display.planned(1, 0)
        tables = scorecard(
            loaded, read_overviews(data, "val"), read_overviews(data, "val", "unusual"), display.progress
        )
    paragraphs = (format_table(table.title, table.columns) for table in tables)
    print(f"Model: {loaded.identity.name}", *paragraphs, MODEL_LABELLED, sep="\n\n")


if __name__ == "__main__":
    try:
        app()
    except (SectioError, OSError) as error:
        sys.exit(f"Error: {error}")
