"""The command, and the folder of overviews that it reads: manifest.csv, images/ and labels/."""

import csv
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated

import numpy as np
import typer
from PIL import Image

from research.tissue.rebuild import BLANK_CARD, MINUTES, train_from_scratch
from research.tissue.scorecard import scorecard
from sectio.cli.display import ProgressDisplay
from sectio.errors import SectioError
from sectio.models.devices import choose_device, use_huge_pages
from sectio.models.loading import find_weights
from sectio.progress import Progress
from sectio.tissue.model import load_tissue_model
from sectio.training.config import Recipe, TrainingConfig
from sectio.training.metrics import format_table
from sectio.training.run import Trained, check_free, digest, run_training
from sectio.training.tissue.overviews import UNSURE_LABEL, Overview
from sectio.training.tissue.tissue_trainer import TissueTrainer

MODEL_LABELLED = "Measured on the split val. Its labels are model-labelled, and no pathologist has reviewed them."
Data = Annotated[Path, typer.Argument(help="The folder overviews, or the one above it.")]
app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)


def read_overviews(data: Path, split: str) -> list[Overview]:
    """Images with no pixel size are left out. The split "unlabelled" comes with every pixel unsure."""
    folder = data / "overviews" if (data / "overviews").is_dir() else data
    with (folder / "manifest.csv").open(encoding="utf-8-sig", newline="") as manifest:
        rows = [row for row in csv.DictReader(manifest) if row["split"] == split and row["um_per_px"]]
    if not rows and split != "unlabelled":
        raise SectioError(f"The manifest in {folder} lists no overview of the split {split}.")
    return [_read_row(folder, row) for row in rows]


def _read_row(folder: Path, row: dict[str, str]) -> Overview:
    name = row["id"]
    image = np.array(Image.open(folder / "images" / f"{name}.jpg").convert("RGB"))
    if row["split"] == "unlabelled":
        labels = np.full(image.shape[:2], UNSURE_LABEL, np.uint8)
    else:
        labels = np.array(Image.open(folder / "labels" / f"{name}.png"))
    if labels.shape != image.shape[:2]:
        raise SectioError(f"The labels of {name} are not one channel of its image's size.")
    fat_path = folder / "labels" / f"{name}.fat.png"
    fat = np.array(Image.open(fat_path)) > 0 if fat_path.exists() else None
    certain = row["sections_certain"] == "yes"
    return Overview(name, row["case"], image, float(row["um_per_px"]), labels, certain, fat, row["stain"])


@dataclass(frozen=True)
class BundledTrainer(TissueTrainer):
    """From random weights, by the bundled model's recipe unless `config` asks for the paper's."""

    unlabelled: Sequence[Overview] = ()

    def fingerprint(self) -> str:
        return digest([super().fingerprint(), *(each.image for each in self.unlabelled)])

    def train(self, checkpoints: Path, progress: Progress) -> Trained:
        if self.config.recipe == Recipe.PAPER:
            trained = super().train(checkpoints, progress)
        else:
            minutes = self.config.minutes or MINUTES
            network = train_from_scratch(self.learned, self.unlabelled, minutes, self.device, checkpoints, progress)
            trained = Trained(
                BLANK_CARD.model_copy(update={"description": "Trained with the bundled recipe."}), network
            )
        credit = find_weights("tissue", "tissue").card.training_data
        return replace(trained, card=trained.card.model_copy(update={"training_data": credit}))


@app.command()
def train(
    data: Data,
    out: Annotated[Path, typer.Option("--out", "-o", help="The new model's folder.")],
    minutes: Annotated[float | None, typer.Option(help=f"By default {MINUTES}.")] = None,
    paper: Annotated[bool, typer.Option("--paper", help="Train the paper's network by the paper's recipe.")] = False,
    crop_px: Annotated[int | None, typer.Option(help="For --paper: the side of a crop.")] = None,
    device: str = "auto",
) -> None:
    """Rebuild the model, and compare it with the bundled one. After an interruption, the same command resumes."""
    use_huge_pages()
    check_free(out)
    config = TrainingConfig("tissue", Recipe.PAPER if paper else Recipe.FINE_TUNE, minutes, crop_px=crop_px)
    learned, held, unlabelled = (read_overviews(data, split) for split in ("train", "val", "unlabelled"))
    trainer = BundledTrainer(learned, held, config, choose_device(device), unlabelled=unlabelled)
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
        tables = scorecard(loaded, read_overviews(data, "val"), display.progress)
    paragraphs = (format_table(table.title, table.columns) for table in tables)
    print(f"Model: {loaded.identity.name}", *paragraphs, MODEL_LABELLED, sep="\n\n")


if __name__ == "__main__":
    try:
        app()
    except (SectioError, OSError) as error:
        sys.exit(f"Error: {error}")
