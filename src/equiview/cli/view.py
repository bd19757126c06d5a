"""`equiview view`"""

from pathlib import Path
from typing import Annotated

import typer

import equiview
from equiview.cli.console import progress_bars, say


def view(
    folder: Annotated[Path, typer.Argument(metavar="OUT", help="A result folder of `reconstruct` or `embed`.")],
    no_browser: Annotated[bool, typer.Option("--no-browser", help="Only write the page and print its path.")] = False,
) -> None:
    """Look at a result in the web browser.

    The page is a temporary file. It needs no server, and nothing leaves this computer.
    """
    with progress_bars():
        page = equiview.show(folder, browser=not no_browser)
    say(str(page))
