"""`python -m research.tumor train|evaluate|blur`. DATA holds the folders colorectal and slides."""

from pathlib import Path
from statistics import fmean
from typing import Annotated

import typer

from research.tumor import atlas, generated, tile_sets, training
from research.tumor.blur_evaluation import evaluate_blur
from research.tumor.slide_evaluation import evaluate_slides
from research.tumor.tile_evaluation import evaluate_tiles
from sectio.models.devices import choose_device
from sectio.models.folder import find_model, save_model
from sectio.models.loading import find_weights, load_network
from sectio.progress import ignore_progress
from sectio.training.metrics import format_table
from sectio.tumor.classifier import load_tumor_model

app = typer.Typer(add_completion=False, no_args_is_help=True)
Device = Annotated[str, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")]


@app.command()
def train(
    data: Path,
    out: Annotated[Path, typer.Option("--out", "-o", help="The new model's folder.")],
    start: Annotated[str, typer.Option("--from", help="The folder of the model to widen and train further.")],
    repositories: Annotated[Path, typer.Option("--atlas", help="A folder with clones of the Atlas's further cases.")],
    steps: int = training.STEPS,
    device: Device = "auto",
) -> None:
    """Rebuild the bundled colorectal model. After an interruption, the same command resumes."""
    network = training.widened(load_network(find_weights(start, "tumor")))
    images = [*tile_sets.tile_images(data), *atlas.slide_images(data), *atlas.further_images(repositories)]
    images += list(generated.generated_images(images))
    training.train(network, images, steps, choose_device(device), out / "checkpoint.pt", ignore_progress)
    card = find_model("colorectal", "tumor").card
    save_model(out, card.model_copy(update={"settings": {"widths": list(training.WIDTHS)}, "accuracy": {}}), network)


@app.command()
def evaluate(
    data: Path,
    model: Annotated[str, typer.Option(help="A tumor model's name or folder.")] = "colorectal",
    picture: Annotated[Path | None, typer.Option(help="A PNG file for close-ups of the worst mistakes.")] = None,
    bad_scans: Annotated[bool, typer.Option(help="Also blur, compress and resample the slides.")] = True,
    device: Device = "auto",
) -> None:
    """Measure a model on the held-out tiles and slides."""
    loaded = load_tumor_model(model, choose_device(device))
    results = evaluate_tiles(loaded, data) | evaluate_slides(loaded, data, picture, bad_scans)
    print(*(format_table(title, {"": figures}) for title, figures in results.items()), sep="\n\n")


@app.command()
def blur(
    data: Path,
    split: str = "val",
    pictures: Annotated[Path | None, typer.Option(help="A folder for each slide with its Blur*.")] = None,
) -> None:
    """Measure which share of sharp and of blurred tissue is marked Blur*, in several stains and scans."""
    slides = []
    for name, conditions in evaluate_blur(data, split, pictures):
        print(format_table(name, conditions), end="\n\n", flush=True)
        slides.append(conditions)
    for title, of_sharp, of_blurred in (("Mean", fmean, fmean), ("Worst slide", max, min)):
        pooled = {
            name: {
                row: (of_sharp if "Sharp" in row else of_blurred)([each[name][row] for each in slides]) for row in rows
            }
            for name, rows in slides[0].items()
        }
        print(format_table(title, pooled), end="\n\n")


if __name__ == "__main__":
    app()
