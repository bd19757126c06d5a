"""The last lines of a run: whether it went well, and what to do next."""

import shlex
from collections import defaultdict
from pathlib import Path
from statistics import median

from equiview.cli.console import say, say_row
from equiview.errors import some_of
from equiview.scene import PhotoReport, Scene, layout

_GOOD_ERROR = 1 / 1000  # Of the image's longer side, and never under a pixel.
_FEW_POINTS = 50


def print_summary(scene: Scene, folder: Path, seconds: float) -> None:
    report = scene.report
    photos = [photo for photo in report.photos if photo.status != "skipped"]
    noun = "frames" if all(photo.time is not None for photo in photos) else "photos"
    doubts = _doubts(scene, photos)
    praise = "Done" if report.error is None else "Good"
    verdict, style = ("Check this result", "bold yellow") if doubts else (praise, "bold green")
    dense = f", {len(scene.points):,} dense" if scene.normals is not None else ""
    say()
    say(f"{verdict}: placed {len(scene.views)} of {len(photos)} {noun} in {seconds:.1f} s.", style)
    say_row("Points", f"{len(scene.sparse.points):,} sparse{dense}")
    say_row("Error", "not measured" if report.error is None else f"{report.error:.2f} px, mean reprojection")
    if windows := report.windows:
        passes = f"{len(windows)} windows of {len(windows[0])} views" if len(windows) > 1 else "all views in one pass"
        confirmed = sum(bool(photo.confirmed) for photo in photos)
        say_row("Network", f"{report.route}, {passes}; the photos confirm {confirmed} of {len(scene.views)} poses")
    say_row("Lenses", _lenses(scene))
    say_row("Scale", report.scale.note)
    for (status, reason), names in _left_out(report.photos).items():
        say_row(status.capitalize(), f"{some_of(names)}: {reason}")
    for doubt in doubts:
        say_row("Check", doubt)
    say_row("Next", f"look at {folder / layout.PREVIEW}, or run: equiview view {shlex.quote(str(folder))}")
    say_row("", f"splat and NeRF trainers open {folder} as it is")


def _doubts(scene: Scene, photos: list[PhotoReport]) -> list[str]:
    report, doubts = scene.report, []
    if len(scene.views) < 0.9 * len(photos):
        doubts.append("many photos were left out; add photos that overlap both them and the rest")
    side = median(max(view.camera.width, view.camera.height) for view in scene.views)
    if report.error is not None and report.error > max(1, _GOOD_ERROR * side):
        doubts.append("the error is high; look for blur, moving things, a fisheye lens or wrong given cameras")
    if any(photo.status == "placed" and photo.reason for photo in photos):
        doubts.append("some poses rest on the network, and may be off by degrees; look at where they stand")
    weak = [photo.source for photo in photos if photo.confirmed and photo.points < _FEW_POINTS]
    if len(weak) > 0.1 * len(scene.views):
        doubts.append(f"few points hold {some_of(weak)}; take photos closer together, with more texture in view")
    if report.warnings:
        doubts.append("the warnings above, which report.json repeats")
    return doubts


def _lenses(scene: Scene) -> str:
    focals = sorted({round((view.lens.fx + view.lens.fy) / 2, 1) for view in scene.views})
    return f"focal length {focals[0]} px" if len(focals) == 1 else f"focal lengths from {focals[0]} to {focals[-1]} px"


def _left_out(photos: list[PhotoReport]) -> dict[tuple[str, str], list[str]]:
    """Names of the photos left out or unconfirmed, by status and cause; each separate group is a cause of its own."""
    names = defaultdict(list)
    for photo in photos:
        if photo.status != "placed" or photo.reason:
            status = f"group {photo.group}" if photo.group else "unconfirmed" if photo.name else photo.status
            names[status, photo.reason or "no reason is known"].append(photo.source)
    return names
