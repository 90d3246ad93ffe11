"""The command line. Each command imports what is heavy inside its function, so that `--help` is instant."""

import sys
from typing import Annotated

import typer

from sectio.cli.demo import demo
from sectio.cli.evaluate import evaluate
from sectio.cli.export import export
from sectio.cli.segment import segment
from sectio.cli.serve import serve
from sectio.cli.train import train
from sectio.errors import SectioError
from sectio.version import __version__

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False)
app.command()(demo)
app.command(no_args_is_help=True)(segment)
app.command()(export)
app.command()(serve)
app.command(no_args_is_help=True)(train)
app.command(no_args_is_help=True)(evaluate)


def _print_version(asked: bool) -> None:
    if asked:
        print(f"Sectio {__version__}")
        raise typer.Exit


@app.callback()
def _sectio(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version and exit.")
    ] = False,
) -> None:
    """Outline tissue, pen marks and cross-sections on whole-slide images. For research use, not for diagnosis."""


def main() -> None:
    try:
        app(prog_name="sectio")
    except (SectioError, OSError) as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
