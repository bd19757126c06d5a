"""What all commands share. Results go to standard output, and everything else to standard error."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from rich.console import Console

OutputOption = Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="The result folder to create.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result, and nothing else.")]


def say(text: str = "", style: str | None = None) -> None:
    """Print one line of the result, in a Rich `style`."""
    _print(text, style, stderr=False)


def say_row(label: str, text: str) -> None:
    """Print one labelled line of a summary."""
    say(f"  {label:<11} {text}")


def note(text: str) -> None:
    _print(text, "dim", stderr=True)


def warn(text: str) -> None:
    _print(f"Warning: {text}", "yellow", stderr=True)


def fail(text: str) -> None:
    _print(f"Error: {text}", "red", stderr=True)


def is_follower() -> bool:
    """Under torchrun every process gets the same result, and only the first one reports and saves it."""
    return "TORCHELASTIC_RUN_ID" in os.environ and os.environ.get("RANK", "0") != "0"


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the library's stages and log messages while the block runs."""
    from equiview.cli.bars import reporting

    with nullcontext() if is_follower() else reporting():
        yield


@cache
def terminal(*, stderr: bool) -> "Console":
    """One console for each stream, so that lines appear above the live progress bars and not inside them."""
    from rich.console import Console

    return Console(stderr=stderr, highlight=False, markup=False, emoji=False)


def _print(text: str, style: str | None, stderr: bool) -> None:
    """Users' text stays text: it is never markup, and control characters are spelled out."""
    console = terminal(stderr=stderr)
    plain = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    console.print(
        plain.encode(console.encoding, "backslashreplace").decode(console.encoding), style=style, soft_wrap=True
    )
