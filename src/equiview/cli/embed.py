"""`equiview embed`"""

import re
import time
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

from typer import Argument, Option

import equiview
from equiview.cli.console import OutputOption, OverwriteOption, progress_bars, say, say_row
from equiview.errors import InputError

if TYPE_CHECKING:
    from equiview.embedding import Shape


def embed(
    file: Annotated[
        Path,
        Argument(
            metavar="FILE",
            help="A table of tracks or distances, a .npz or .mat file, or a COLMAP model.",
        ),
    ],
    output: OutputOption,
    perspective: Annotated[
        Literal["auto", "orthographic", "pinhole"], Option(help="The kind of view; auto chooses by fit.")
    ] = "auto",
    projections: Annotated[Path | None, Option(metavar="FILE", help="Known orthographic projections.")] = None,
    method: Annotated[
        Literal["robust", "paper", "mds"], Option(help="Ours, the 3DMPE paper's, or that paper's baseline.")
    ] = "robust",
    image_size: Annotated[str | None, Option(metavar="WxH", help="Puts the principal point in its middle.")] = None,
    focal: Annotated[float | None, Option(metavar="PIXELS", help="The known focal length.")] = None,
    overwrite: OverwriteOption = False,
) -> None:
    """Find the 3D shape of points from their tracks or distances in several views.

    A table has the columns view, point, x, y; or view, from, to, distance.
    """
    from equiview.scene.folder import check_output

    start = time.perf_counter()
    check_output(output, overwrite, [path for path in (file, projections) if path])
    with progress_bars():
        shape = equiview.embed(
            file,
            projections=projections,
            perspective=perspective,
            method=method,
            image_size=None if image_size is None else _size(image_size),
            focal=focal,
        )
        shape.save(output, overwrite=overwrite)
    _summarize(shape, output, time.perf_counter() - start)


def _size(text: str) -> tuple[int, int]:
    if not (match := re.fullmatch(r"\s*(\d{1,9})\s*[xX×]\s*(\d{1,9})\s*", text)):
        raise InputError(f"--image-size takes a width and height such as 1920x1080, not {text!r}")
    return int(match[1]), int(match[2])


def _summarize(shape: "Shape", folder: Path, seconds: float) -> None:
    verdict, style = ("Good", "bold green") if shape.method == "robust" else ("Done", "bold")
    if shape.findings:
        verdict, style = "Check this result", "bold yellow"
    points, views = (f"{placed.sum():,} of {len(placed):,}" for placed in (shape.placed, shape.placed_views))
    say()
    say(f"{verdict}: placed {points} points and {views} views in {seconds:.1f} s.", style)
    for label, text in _rows(shape, folder):
        say_row(label, text)


def _rows(shape: "Shape", folder: Path) -> Iterator[tuple[str, str]]:
    yield "Views", _views(shape)
    kept = f"{shape.kept / shape.observations:.1%} of {shape.observations:,} observations"
    yield "Kept", f"{kept}; {len(shape.rejected):,} rejected"
    yield "Error", f"{shape.error:.3g}, median reprojection, in the input's units"
    if shape.stress is not None:
        yield "Stress", f"{shape.stress:.4g}, or {shape.stress_rms:.3g} RMS for a pair"
    yield "Mirror", "ambiguous: the mirrored shape fits equally well" if shape.mirror_ambiguous else "resolved"
    for finding in shape.findings:
        yield "Check", finding.message
    yield "Next", f"look at {folder / 'preview.png'}; the points are in {folder / 'points.csv'}"


def _views(shape: "Shape") -> str:
    if shape.cameras is None:
        return "orthographic" + ", with a scale each" * shape.scale_per_view
    focals = [camera.fx for camera, placed in zip(shape.cameras, shape.placed_views, strict=True) if placed]
    return f"pinhole, focal length {min(focals):.5g}" + f" to {max(focals):.5g}" * bool(max(focals) > min(focals))
