"""`equiview export`"""

from pathlib import Path
from typing import Annotated

import typer

import equiview
from equiview.cli.console import progress_bars, say
from equiview.paths import user_path


def export(
    folder: Annotated[Path, typer.Argument(metavar="OUT", help="A result folder of `reconstruct` or `embed`.")],
    file: Annotated[Path, typer.Argument(metavar="FILE", help="The file to write. Its suffix picks the format.")],
    overwrite: Annotated[bool, typer.Option("--overwrite", help="Replace FILE if it exists.")] = False,
) -> None:
    """Write a result as one .ply, .glb, .html, .txt or .npz file.

    \b
    .ply   the point cloud
    .glb   the cloud and the cameras, as glTF
    .html  a page to send to someone, with the cloud, cameras and photos
    .txt   the cameras' path, as a TUM trajectory
    .npz   NumPy arrays: the cloud, cameras, tracks and depth maps
    """
    from rich.filesize import decimal

    with progress_bars():
        equiview.export(folder, file, overwrite=overwrite)
    say(f"Wrote {file} ({decimal(user_path(file).stat().st_size)})")
