"""Rebuilds the bundled colorectal model: python -m sectio.training.tumor DATA -o MODEL."""

from pathlib import Path
from typing import Annotated

import torch
import typer
from huggingface_hub import hf_hub_download

from sectio.errors import ModelError, SectioError
from sectio.models.devices import choose_device
from sectio.models.folder import CARD, find_model, save_model
from sectio.training.tumor import imagenet
from sectio.training.tumor.recipe import ABLATIONS, BUNDLED
from sectio.training.tumor.slide_evaluation import evaluate_tumor
from sectio.training.tumor.sources import training_samples
from sectio.training.tumor.train import train_tumor
from sectio.tumor.model import TumorModel
from sectio.tumor.network import ResidualUNet


def rebuild(
    data: Annotated[Path, typer.Argument(help="Holds the folders colorectal and slides.", exists=True)],
    out: Annotated[Path, typer.Option("--out", "-o", help="The new model's folder.")],
    ablation: Annotated[str | None, typer.Option(help=f"One of: {', '.join(ABLATIONS)}.")] = None,
    steps: Annotated[int | None, typer.Option(help="In place of the recipe's own number.", min=1)] = None,
    device: str = "auto",
) -> None:
    """Train the colorectal model from ImageNet's weights, and record its accuracy in its card."""
    if (out / CARD).exists():
        raise ModelError(f"{out} already holds a model. Choose another folder.")
    if ablation is not None and ablation not in ABLATIONS:
        raise SectioError(f"There is no ablation '{ablation}'. Choose from: {', '.join(ABLATIONS)}.")
    recipe = BUNDLED if ablation is None else ABLATIONS[ablation]
    recipe = recipe if steps is None else recipe.lasting(steps=steps)
    card = find_model("colorectal", "tumor").card.model_copy(update={"accuracy": {}})
    chosen = choose_device(device)

    torch.manual_seed(recipe.seed)
    network = ResidualUNet(len(card.classes), **card.settings)
    imagenet.load_encoder(network, Path(hf_hub_download(imagenet.REPOSITORY, "model.safetensors")))
    checkpoint = out / "checkpoint.pt"
    train_tumor(network, card.classes, training_samples(data), recipe, chosen, checkpoint)
    save_model(out, card, network)
    checkpoint.unlink()

    results = evaluate_tumor(TumorModel.load(str(out.resolve()), chosen), data)
    accuracy = {f"{source}: {name}": round(value, 4) for source in results for name, value in results[source].items()}
    text = card.model_copy(update={"accuracy": accuracy}).model_dump_json(indent=2)
    (out / CARD).write_text(text + "\n", encoding="utf-8")
    typer.echo("\n".join(f"{name}: {value}" for name, value in accuracy.items()))


if __name__ == "__main__":
    try:
        typer.run(rebuild)
    except (SectioError, OSError) as error:
        raise SystemExit(str(error)) from None
