"""`sectio train`."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from sectio.errors import SectioError
from sectio.options import Options
from sectio.training.plan import BUNDLED_MODELS, FINE_TUNING_MINUTES, Plan, RecipeName


class TaskName(StrEnum):
    TISSUE = "tissue"
    TUMOR = "tumor"


TaskArgument = Annotated[TaskName, typer.Argument(help="tissue (with pen and sections) or tumor.", metavar="TASK")]
DataArgument = Annotated[
    Path, typer.Argument(help="Slides, each beside a QuPath GeoJSON of its name. Or SemiCOL's data, or Sectio's own.")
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
        RecipeName | None,
        typer.Option(help="By default fine-tune, but bundled for Sectio's own data.", rich_help_panel=_RECIPES),
    ] = None,
    steps: Annotated[int | None, typer.Option(help="The most steps.", min=1, rich_help_panel=_RECIPES)] = None,
    crop_px: Annotated[
        int | None, typer.Option(help="The side of a training crop.", min=32, max=8192, rich_help_panel=_RECIPES)
    ] = None,
    batch: Annotated[
        int | None, typer.Option(help="Tumor: crops in a step.", min=2, max=4096, rich_help_panel=_RECIPES)
    ] = None,
    ablation: Annotated[
        str | None, typer.Option(help="Tumor: a shortened variant of the bundled recipe.", rich_help_panel=_RECIPES)
    ] = None,
) -> None:
    """Teach a model your own slides. After an interruption, the same command resumes."""
    from sectio.cli.display import ProgressDisplay
    from sectio.models.devices import choose_device, use_huge_pages
    from sectio.training.findings import Findings, printable
    from sectio.training.lessons import find_public_data, lesson_of_folder
    from sectio.training.teaching import teach
    from sectio.training.workspace import check_free

    use_huge_pages()
    check_free(out)
    is_public = find_public_data(data, task.value) is not None
    recipe = recipe or (RecipeName.BUNDLED if is_public else RecipeName.FINE_TUNE)
    plan = Plan(start or BUNDLED_MODELS[task], recipe, minutes, steps, crop_px, batch, ablation, only_own_classes)
    _check_options(task, plan)
    chosen, findings = choose_device(device), Findings()
    try:
        with ProgressDisplay() as display:
            display.planned(1, 0)
            try:
                lesson = lesson_of_folder(task.value, data, um_per_px, plan, chosen, findings, display.progress)
            finally:
                for notice in findings.notices:
                    print(printable(notice))
            print(f"Training with the {recipe} recipe on the {chosen.type.upper()}.", flush=True)
            comparison = teach(lesson, plan, out, chosen, findings.notices, display.progress, print)
    except KeyboardInterrupt:
        print("Stopped. Run the same command again to resume.")
        raise typer.Exit(130) from None
    print(f"\n{comparison.report}")
    if comparison.improved:
        print(f"To use it, give that model's folder to `sectio segment` as --{'tumor-' * (task == 'tumor')}model.")


def _check_options(task: TaskName, plan: Plan) -> None:
    """An option that would be ignored is refused."""
    is_tumor = task == TaskName.TUMOR
    misplaced = {
        "--batch": plan.batch and not is_tumor,
        "--only-own-classes": plan.only_own_classes and not is_tumor,
        "--crop-px": plan.crop_px and not (is_tumor or plan.recipe == RecipeName.PAPER),
        "--steps": plan.steps and not is_tumor and plan.recipe == RecipeName.BUNDLED,
        "--ablation": plan.ablation and not (is_tumor and plan.recipe == RecipeName.BUNDLED),
    }
    for option, wrong in misplaced.items():
        if wrong:
            raise SectioError(f"{option} does not apply to the {plan.recipe} recipe for {task}.")
