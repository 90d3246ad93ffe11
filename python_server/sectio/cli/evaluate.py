"""`sectio evaluate`."""

from typing import Annotated

import typer

from sectio.cli.train import DataArgument, Device, TaskArgument, UmPerPx
from sectio.errors import SectioError
from sectio.options import Options
from sectio.training.config import BUNDLED_MODELS


def evaluate(
    task: TaskArgument,
    data: DataArgument,
    model: Annotated[
        str | None,
        typer.Option("--model", "--tumor-model", help="By default the bundled one.", metavar="NAME_OR_PATH"),
    ] = None,
    tta: Annotated[bool, typer.Option("--tta", help="Tumor: average over eight flips and turns.")] = False,
    um_per_px: UmPerPx = None,
    device: Device = Options.device,
) -> None:
    """Measure a model's accuracy on labelled slides."""
    if tta and task == "tissue":
        raise SectioError("--tta applies to tumor only.")

    from sectio.cli.display import ProgressDisplay
    from sectio.training.evaluation import evaluate_tissue, evaluate_tumor

    model = model or BUNDLED_MODELS[task]
    with ProgressDisplay() as display:
        display.planned(1, 0)
        if task == "tissue":
            paragraphs = evaluate_tissue(data, um_per_px, Options(model, device=device), display.progress)
        else:
            options = Options(tumor_model=model, device=device, tta=tta)
            paragraphs = evaluate_tumor(data, um_per_px, options, display.progress)
    print(*paragraphs, sep="\n\n")
