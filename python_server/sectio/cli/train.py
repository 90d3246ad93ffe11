"""`sectio train`."""

from pathlib import Path
from typing import Annotated, Literal

import typer

from sectio.errors import SectioError
from sectio.options import Options
from sectio.training.config import BUNDLED_MODELS, FINE_TUNING_MINUTES, Recipe, TrainingConfig

TaskArgument = Annotated[
    Literal["tissue", "tumor"], typer.Argument(help="tissue (with pen and sections) or tumor.", metavar="TASK")
]
DataArgument = Annotated[
    Path, typer.Argument(help="Slides, each beside a QuPath GeoJSON of its name. Or SemiCOL's data.")
]
Device = Annotated[str, typer.Option(help="auto, cpu, mps, cuda or cuda:N.")]
UmPerPx = Annotated[float | None, typer.Option(help="The pixel size in µm of slides without a plausible one.")]
_RECIPES = "Recipes"


def train(
    task: TaskArgument,
    data: DataArgument,
    out: Annotated[Path, typer.Option("--out", "-o", help="The new model's folder.", metavar="MODEL")],
    minutes: Annotated[
        float | None, typer.Option(help=f"How long to train. Fine-tuning takes {FINE_TUNING_MINUTES} by default.")
    ] = None,
    start: Annotated[
        str | None, typer.Option("--from", help="The model to start from and compare with.", metavar="NAME_OR_PATH")
    ] = None,
    only_own_classes: Annotated[
        bool, typer.Option("--only-own-classes", help="Tumor: drop the classes that are not annotated.")
    ] = False,
    um_per_px: UmPerPx = None,
    device: Device = Options.device,
    recipe: Annotated[
        Recipe, typer.Option(help="paper starts the paper's network from random weights.", rich_help_panel=_RECIPES)
    ] = Recipe.FINE_TUNE,
    steps: Annotated[int | None, typer.Option(help="The most steps.", min=1, rich_help_panel=_RECIPES)] = None,
    crop_px: Annotated[
        int | None, typer.Option(help="The side of a training crop.", min=32, max=8192, rich_help_panel=_RECIPES)
    ] = None,
    batch: Annotated[
        int | None, typer.Option(help="Tumor: crops in a step.", min=2, max=4096, rich_help_panel=_RECIPES)
    ] = None,
) -> None:
    """Teach a model your own slides. After an interruption, the same command resumes."""
    from sectio.cli.display import ProgressDisplay
    from sectio.models.devices import use_huge_pages
    from sectio.training import finetune

    misplaced = {"--batch": batch, "--only-own-classes": only_own_classes, "--crop-px": recipe != "paper" and crop_px}
    for option, given in misplaced.items():
        if given and task == "tissue":
            raise SectioError(f"{option} does not apply to the {recipe} recipe for {task}.")
    use_huge_pages()
    start = start or BUNDLED_MODELS[task]
    config = TrainingConfig(start, recipe, minutes, steps, crop_px, batch, only_own_classes, um_per_px)
    try:
        with ProgressDisplay() as display:
            display.planned(1, 0)
            comparison = finetune.train(task, data, out, config, device, display.progress, display.say)
    except KeyboardInterrupt:
        print("Stopped. Run the same command again to resume.")
        raise typer.Exit(130) from None
    print(f"\n{comparison.report}")
    if comparison.improved:
        print(f"To use it, give that model's folder to `sectio segment` as --{'tumor-' * (task == 'tumor')}model.")
