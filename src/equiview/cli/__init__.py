"""The command line: arguments, progress, messages and exit status.

Each command is a function in the module of its name. Those modules import heavy packages only when they run.
"""

import atexit
import gc
import sys
from collections.abc import Sequence
from importlib import import_module
from typing import Annotated

import typer

import equiview
from equiview.cli.console import fail, say
from equiview.errors import EquiviewError, InputError

COMMANDS = [
    "demo",
    "reconstruct",
    "embed",
    "view",
    "export",
    "train",
    "evaluate",
]

app = typer.Typer(no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None)
for _name in COMMANDS:
    app.command(_name)(getattr(import_module(f"equiview.cli.{_name}"), _name))


def _show_version(asked: bool) -> None:
    if asked:
        say(f"equiview {equiview.__version__}")
        raise typer.Exit


@app.callback(help=equiview.__doc__)
def _options(
    version: Annotated[
        bool, typer.Option("--version", help="Show the version and exit.", callback=_show_version, is_eager=True)
    ] = False,
) -> None:
    pass


def main(arguments: Sequence[str] | None = None) -> None:
    """Exit with 0 for a result, 1 for input that determines none, 2 for bad input or usage, and 130 on Ctrl-C."""
    if arguments is None:  # The process is ours. Searching Numba's many objects for cycles would cost it 0.4 s.
        gc.set_threshold(100_000)
        atexit.register(gc.freeze)
    try:
        app(arguments, prog_name="equiview")
    except EquiviewError as error:
        fail(str(error))
        sys.exit(2 if isinstance(error, InputError) else 1)
    except MemoryError:
        fail("out of memory; use fewer or smaller inputs")
        sys.exit(1)
