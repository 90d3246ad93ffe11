"""The command line. Each command imports what is heavy inside its function, so that `--help` is instant."""

import codecs
import io
import sys
from typing import Annotated

import typer

from sectio.cli.evaluate import evaluate
from sectio.cli.export import export
from sectio.cli.segment import demo, segment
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


def _spell_out(error: UnicodeError) -> tuple[str, int]:
    """For letters that the console's code page lacks."""
    assert isinstance(error, UnicodeEncodeError)
    text = error.object[error.start : error.end].translate(str.maketrans("µ²…", "u2~"))
    return text.encode("ascii", "backslashreplace").decode(), error.end


def main() -> None:
    codecs.register_error("sectio", _spell_out)
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="sectio")
    try:
        app(prog_name="sectio")
    except (SectioError, OSError) as error:
        from sectio.cli.display import printable

        print(*map(printable, f"Error: {error}".split("\n")), sep="\n", file=sys.stderr)
        sys.exit(1)
