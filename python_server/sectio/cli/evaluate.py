"""`sectio evaluate`."""

from typing import Annotated

import typer

from sectio.cli.train import DataArgument, Device, TaskArgument, TaskName, UmPerPx
from sectio.errors import SectioError
from sectio.options import Options
from sectio.training.plan import BUNDLED_MODELS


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
    if tta and task == TaskName.TISSUE:
        raise SectioError("--tta applies to tumor only.")

    from sectio.cli.display import ProgressDisplay
    from sectio.models.devices import choose_device
    from sectio.training.evaluating import evaluate_tissue_model, evaluate_tumor_model

    model, chosen = model or BUNDLED_MODELS[task], choose_device(device)
    with ProgressDisplay() as display:
        display.planned(1, 0)
        if task == TaskName.TISSUE:
            paragraphs = evaluate_tissue_model(model, data, um_per_px, chosen, display.progress)
        else:
            paragraphs = evaluate_tumor_model(model, data, um_per_px, tta, chosen, display.progress)
    print(*paragraphs, sep="\n\n")
