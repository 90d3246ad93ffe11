"""Options that are declared once, as the fields of a dataclass."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, signature
from typing import Annotated, Any, get_args, get_origin

import typer

Command = Callable[..., None]


def options_from(kind: type, panel: str | None = None) -> Callable[[Command], Command]:
    """The command's argument `settings` becomes one option for each field of `kind` that is annotated with its help."""
    options = {}
    for name, field in signature(kind).parameters.items():
        if get_origin(field.annotation) is Annotated:
            value, text = get_args(field.annotation)
            option = typer.Option("--" + name.replace("_", "-"), help=text, rich_help_panel=panel)
            options[name] = field.replace(kind=Parameter.KEYWORD_ONLY, annotation=Annotated[value, option])

    def decorate(command: Command) -> Command:
        @wraps(command)
        def run(**arguments: Any) -> None:
            command(settings=kind(**{name: arguments.pop(name) for name in options}), **arguments)

        own = signature(command, eval_str=True)
        kept = [each for each in own.parameters.values() if each.name != "settings"]
        run.__signature__ = own.replace(parameters=[*kept, *options.values()])  # type: ignore[attr-defined]
        return run

    return decorate
