"""What all commands share. Results go to standard output, and everything else to standard error."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, TextIO

import typer

OutputOption = Annotated[Path, typer.Option("--output", "-o", metavar="OUT", help="The result folder to create.")]
OverwriteOption = Annotated[bool, typer.Option("--overwrite", help="Replace an earlier result, and nothing else.")]


def say(text: str = "", style: str | None = None) -> None:
    """Print one line of the result, in a Rich `style`."""
    _print(sys.stdout, text, style)


def note(text: str) -> None:
    _print(sys.stderr, text, "dim")


def warn(text: str) -> None:
    _print(sys.stderr, f"Warning: {text}", "yellow")


def fail(text: str) -> None:
    _print(sys.stderr, f"Error: {text}", "red")


@contextmanager
def progress_bars() -> Iterator[None]:
    """Show the library's stages and log messages while the block runs."""
    from equiview.cli.bars import reporting

    with reporting():
        yield


def _print(stream: TextIO, text: str, style: str | None) -> None:
    """Users' text stays text: it is never markup, and control characters are spelled out."""
    from rich.console import Console
    from rich.text import Text

    encoding = stream.encoding or "utf-8"
    plain = "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
    plain = plain.encode(encoding, "backslashreplace").decode(encoding)
    Console(file=stream, soft_wrap=True).print(Text(plain, style or ""))
