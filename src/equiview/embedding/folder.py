"""A shape's result folder."""

from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from equiview.arrays import Floats
from equiview.embedding.findings import Finding
from equiview.embedding.given import Labels
from equiview.embedding.shape import Shape
from equiview.embedding.tables import PROJECTION_COLUMNS
from equiview.errors import InputError, reading
from equiview.formats.ply import write_ply
from equiview.formats.table import Columns, read_table, write_table
from equiview.geometry import Camera, make_poses
from equiview.scene import layout
from equiview.scene.folder import new_result, read_report, write_report
from equiview.scene.preview import draw_preview

POINTS, REJECTED, PROJECTIONS, CAMERAS = "points.csv", "rejected.csv", "projections.csv", "cameras.csv"
_POINT = ["x", "y", "z", "uncertainty"]
_OFFSET = ["offset_x", "offset_y"]
_LENS = ["width", "height", "fx", "fy", "cx", "cy", "k1", "k2"]
_POSE = ["r11", "r12", "r13", "x", "r21", "r22", "r23", "y", "r31", "r32", "r33", "z"]
_PLAIN = ["method", "perspective", "scale_per_view", "mirror_ambiguous", "observations", "kept", "error"]
_PLAIN += ["stress", "stress_rms"]


def save_shape(shape: Shape, folder: Path, overwrite: bool) -> None:
    placed = shape.placed_views
    points = [shape.labels.point(index) for index in range(len(shape.points))]
    views = [shape.labels.view(index) for index in range(len(placed))]
    with new_result(folder, overwrite) as staging:
        write_table(staging / POINTS, ["point", *_POINT], [points], np.column_stack([shape.points, shape.uncertainty]))
        rejected = [views[view] for view in shape.rejected[:, 0]], [points[point] for point in shape.rejected[:, 1]]
        write_table(staging / REJECTED, ["view", "point"], rejected, np.zeros((0, 0)))
        write_ply(staging / layout.CLOUD, shape.points[shape.placed])

        if shape.cameras is not None and shape.world_from_camera is not None:
            lenses = [[getattr(camera, term) for term in _LENS] for camera in shape.cameras]
            values = np.column_stack([lenses, shape.world_from_camera[:, :3].reshape(-1, 12)])
            write_table(staging / CAMERAS, ["view", *_LENS, *_POSE], [views], values)
            cameras = [shape.cameras[view] for view in np.flatnonzero(placed)]
            preview = draw_preview(shape.points, None, cameras, shape.world_from_camera[placed])
        else:
            assert shape.projections is not None
            columns, values = PROJECTION_COLUMNS, shape.projections.reshape(-1, 6)
            if shape.offsets is not None:
                columns, values = [*columns, *_OFFSET], np.hstack([values, shape.offsets])
            write_table(staging / PROJECTIONS, ["view", *columns], [views], values)
            preview = draw_preview(shape.points)
        preview.save(staging / layout.PREVIEW)
        write_report(staging, "shape", _report(shape, views))


def load_shape(folder: Path) -> Shape:
    report = read_report(folder)
    if report.get("kind") != "shape":
        raise InputError(f"{folder} holds a {report.get('kind')}, not a result of `embed`")
    with reading(folder):
        return _shape(folder, report)


def _report(shape: Shape, views: list[str]) -> dict[str, Any]:
    left_out = [views[index] for index in np.flatnonzero(~shape.placed_views)]
    return {
        "determined": shape.determined,
        "findings": [asdict(finding) for finding in shape.findings],
        "views": {"given": len(views), "placed": shape.placed_views.sum(), "left_out": left_out},
        "points": {"given": len(shape.points), "placed": shape.placed.sum()},
        **{name: getattr(shape, name) for name in _PLAIN},
        "rejected": len(shape.rejected),
    }


def _shape(folder: Path, report: dict[str, Any]) -> Shape:
    points, values = _read(folder / POINTS, "point", _POINT)
    geometry: dict[str, Any]
    if report["perspective"] == "pinhole":
        views, rows = _read(folder / CAMERAS, "view", [*_LENS, *_POSE])
        poses = rows[:, len(_LENS) :].reshape(-1, 3, 4)
        cameras = [Camera(int(width), int(height), *rest) for width, height, *rest in rows[:, : len(_LENS)].tolist()]
        geometry = {"cameras": cameras, "world_from_camera": make_poses(poses[:, :, :3], poses[:, :, 3])}
    else:
        views, rows = _read(folder / PROJECTIONS, "view", PROJECTION_COLUMNS, _OFFSET)
        geometry = {"projections": rows[:, :6].reshape(-1, 2, 3), "offsets": rows[:, 6:] if rows.shape[1] > 6 else None}

    table, rejected = read_table(folder / REJECTED, Columns(["view", "point"])), []
    for name, labels in ("view", views), ("point", points):
        number = {label: index for index, label in enumerate(labels)}
        rejected.append(np.array([number[label] for label in table.labels[name]], np.int64)[table.codes[name]])
    return Shape(
        points=values[:, :3],
        uncertainty=values[:, 3],
        placed_views=np.isfinite(rows[:, -1]),
        findings=[Finding(**finding) for finding in report["findings"]],
        rejected=np.column_stack(rejected),
        labels=Labels(views, points),
        **{name: report[name] for name in _PLAIN},
        **geometry,
    )


def _read(path: Path, label: str, columns: list[str], optional: Sequence[str] = ()) -> tuple[list[str], Floats]:
    table = read_table(path, Columns([label], columns, optional))
    return [table.labels[label][code] for code in table.codes[label]], np.column_stack(list(table.numbers.values()))
