"""`sectio evaluate`."""

from pathlib import Path
from typing import Annotated

import typer

from sectio.cli.train import Device, TaskArgument, UmPerPx
from sectio.errors import SectioError
from sectio.options import Options
from sectio.training.config import BUNDLED_MODELS

SENSITIVITY = 0.95
_REMARK = "Measured against your labels, on every slide. Slides that the model learned from flatter it."
_SCORE = "Validating the tumor score"


def evaluate(
    task: TaskArgument,
    data: Annotated[
        Path, typer.Argument(help="Labelled slides, as for train. For tumor also a run's output folder or slides.csv.")
    ],
    model: Annotated[
        str | None,
        typer.Option("--model", "--tumor-model", help="By default the bundled one.", metavar="NAME_OR_PATH"),
    ] = None,
    tta: Annotated[bool, typer.Option("--tta", help="Tumor: average over eight flips and turns.")] = False,
    um_per_px: UmPerPx = None,
    device: Device = Options.device,
    labels: Annotated[
        Path | None,
        typer.Option(help="For saved results: a table with the columns slide, tumor and case.", rich_help_panel=_SCORE),
    ] = None,
    column: Annotated[
        str | None, typer.Option(help="For saved results: the heading of the yes or no.", rich_help_panel=_SCORE)
    ] = None,
    sensitivity: Annotated[
        float | None, typer.Option(help=f"What the cut-off must reach: {SENSITIVITY}.", rich_help_panel=_SCORE)
    ] = None,
    plot: Annotated[
        Path | None, typer.Option(help="The ROC plot's file: roc.svg beside saved results.", rich_help_panel=_SCORE)
    ] = None,
) -> None:
    """Measure a model's accuracy on labelled slides, or validate saved tumor scores against a column of labels."""
    from sectio.training import roc
    from sectio.training.labels import Findings

    results = roc.find_results(data) if task == "tumor" else None
    if task == "tissue":
        _refuse("tissue", tta=tta, labels=labels, column=column, sensitivity=sensitivity, plot=plot)
    elif results:
        _refuse("saved results, as no model runs", model=model, tta=tta, um_per_px=um_per_px)
    else:
        _refuse(f"{data}, which holds no slides.csv of a run", labels=labels, column=column)
    if not 0 < (sensitivity := SENSITIVITY if sensitivity is None else sensitivity) <= 1:
        raise SectioError(f"The sensitivity is above 0 and at most 1, such as {SENSITIVITY}, not {sensitivity:g}.")
    if plot and plot.suffix.lower() != ".svg":
        raise SectioError(f"The plot is an SVG file, so its name must end in .svg, which {plot.name} does not.")

    paragraphs, scored, findings = list[str](), list[roc.Scored](), Findings()
    if results:
        scored, plot = roc.read_results(results, labels, column, findings), plot or results.with_name("roc.svg")
    else:
        from sectio.cli.display import ProgressDisplay
        from sectio.models.devices import device_notices
        from sectio.training.evaluation import evaluate_tissue, evaluate_tumor

        model, findings = model or BUNDLED_MODELS[task], Findings(notices=[_REMARK, *device_notices(device)])
        with ProgressDisplay() as display:
            display.planned(1, 0)
            if task == "tissue":
                paragraphs = evaluate_tissue(data, um_per_px, Options(model, device=device), findings, display.progress)
            else:
                options = Options(tumor_model=model, device=device, tta=tta)
                paragraphs, scored = evaluate_tumor(data, um_per_px, options, findings, display.progress)
    print(*paragraphs, *roc.report(scored, sensitivity), "\n".join(findings.remarks()), sep="\n\n")
    if plot:
        if not roc.has_both(scored):
            raise SectioError("The score cannot be validated without scored slides of both labels, yes and no.")
        plot.write_text(roc.plot(scored), encoding="utf-8")
        print(f"ROC plot: {plot}")


def _refuse(subject: str, **options: object) -> None:
    """An option that would be ignored is an error."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise SectioError(f"--{name.replace('_', '-')} does not apply to {subject}.")
