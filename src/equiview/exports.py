"""A result as one file for another tool, or another person."""

import os
import re
import zipfile
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from equiview.arrays import Floats
from equiview.errors import InputError
from equiview.formats.gltf import write_glb
from equiview.formats.ply import write_ply
from equiview.formats.tum import write_tum
from equiview.paths import user_path
from equiview.scene import Scene
from equiview.scene.folder import new_file
from equiview.viewer import TO_SEND, Exhibit, Opened, Result, open_result, write_page

if TYPE_CHECKING:
    from equiview.embedding import Shape


def export(result: Result, file: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a scene, a shape or a result folder to `file`, whole or not at all.

    The suffix picks the format: .ply, .glb, .html, .txt (a TUM trajectory) or .npz. `overwrite` replaces an existing
    file, but never one that belongs to a result folder.
    """
    file = user_path(file)
    if (write := _WRITERS.get(file.suffix.lower())) is None:
        raise InputError(f"cannot tell a format from the name {file}; end it with one of {', '.join(_WRITERS)}")
    with new_file(file, overwrite) as draft:
        write(draft, open_result(result, dense=write is not _write_tum), file.stem)


def _write_ply(path: Path, result: Opened, _title: str) -> None:
    exhibit = Exhibit.of(result)
    write_ply(path, exhibit.points, exhibit.colors, exhibit.normals, exhibit.confidence)


def _write_glb(path: Path, result: Opened, _title: str) -> None:
    exhibit = Exhibit.of(result)
    views = [(shot.name, shot.camera, shot.world_from_camera) for shot in exhibit.shots if shot.camera]
    write_glb(path, exhibit.points, exhibit.colors, views, exhibit.frusta()[: len(views)])


def _write_html(path: Path, result: Opened, title: str) -> None:
    write_page(path, Exhibit.of(result), title, TO_SEND)


def _write_tum(path: Path, result: Opened, _title: str) -> None:
    exhibit = Exhibit.of(result)
    if not any(shot.camera for shot in exhibit.shots):
        raise InputError("the result has no camera positions, so it has no trajectory; export it as .npz")
    timestamps, meaning = _timestamps(exhibit)
    write_tum(path, timestamps, exhibit.world_from_camera, f"Camera to world, x right, y down, z forward. {meaning}")


def _timestamps(exhibit: Exhibit) -> tuple[Floats, str]:
    """What pairs the poses with those of another trajectory. Data sets name their frames by time or by number."""
    times = [shot.time for shot in exhibit.shots]
    if None not in times and np.all(np.diff(np.array(times)) > 0):
        return np.array(times), "Timestamps are seconds into the video."
    found = [re.findall(r"\d+(?:\.\d+)?", shot.name, re.ASCII) for shot in exhibit.shots]
    numbers = [float(parts[0]) for parts in found if len(parts) == 1]
    if len(set(numbers)) == len(found):
        return np.array(numbers), "Timestamps are the numbers in the views' names."
    return np.arange(len(found), dtype=float), "Timestamps count the placed views in input order."


def _write_npz(path: Path, result: Opened, _title: str) -> None:
    """Unlike `np.savez`, this holds only one depth map in memory at a time."""
    with zipfile.ZipFile(path, "w") as archive:
        for name, values in _scene_arrays(result) if isinstance(result, Scene) else _shape_arrays(result):
            if values is not None:
                with archive.open(zipfile.ZipInfo(f"{name}.npy"), "w", force_zip64=True) as member:
                    np.save(member, values, allow_pickle=False)


def _scene_arrays(scene: Scene) -> Iterator[tuple[str, Any]]:
    views, sparse = scene.views, scene.sparse
    yield from {
        "points": scene.points,
        "colors": scene.colors,
        "normals": scene.normals,
        "confidence": scene.confidence,
        "names": [view.name for view in views],
        "times": np.array([view.time for view in views], float),
        "world_from_camera": scene.world_from_camera,
        "intrinsics": [view.camera.matrix for view in views],
        "image_sizes": [(view.camera.width, view.camera.height) for view in views],
        "sparse_points": sparse.points,
        "sparse_colors": sparse.colors,
        "track_view": sparse.tracks.view,
        "track_point": sparse.tracks.point,
        "track_xy": sparse.tracks.xy,
    }.items()
    for index, view in enumerate(views):
        yield f"depth_{index}", view.depth
        yield f"confidence_{index}", view.confidence


def _shape_arrays(shape: "Shape") -> Iterator[tuple[str, Any]]:
    yield from {
        "points": shape.points,
        "uncertainty": shape.uncertainty,
        "labels": [shape.labels.point(index) for index in range(len(shape.points))],
        "names": [shape.labels.view(index) for index in range(len(shape.placed_views))],
        "projections": shape.projections,
        "offsets": shape.offsets,
        "world_from_camera": shape.world_from_camera,
        "intrinsics": [camera.matrix for camera in shape.cameras] if shape.cameras else None,
        "distortion": [camera.distortion for camera in shape.cameras] if shape.cameras else None,
    }.items()


_WRITERS: dict[str, Callable[[Path, Opened, str], None]] = {
    ".ply": _write_ply,
    ".glb": _write_glb,
    ".html": _write_html,
    ".txt": _write_tum,
    ".npz": _write_npz,
}
