"""A shape's result folder."""

from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np

from equiview.embedding.reading import PROJECTION_COLUMNS
from equiview.embedding.shape import Shape
from equiview.formats.ply import write_ply
from equiview.formats.table import write_table
from equiview.scene import layout
from equiview.scene.folder import new_result, write_report
from equiview.scene.preview import draw_preview

_LENS = ["fx", "fy", "cx", "cy", "k1", "k2"]
_POSE = ["r11", "r12", "r13", "x", "r21", "r22", "r23", "y", "r31", "r32", "r33", "z"]


def save_shape(shape: Shape, folder: Path, overwrite: bool) -> None:
    labels, placed = shape.labels, shape.placed_views
    points = [labels.point(index) for index in range(len(shape.points))]
    views = [labels.view(index) for index in range(len(placed))]
    with new_result(folder, overwrite) as staging:
        values = np.column_stack([shape.points, shape.uncertainty])
        write_table(staging / "points.csv", ["point", "x", "y", "z", "uncertainty"], [points], values)
        rejected = [
            [names[index] for index in column] for names, column in zip((views, points), shape.rejected.T, strict=True)
        ]
        write_table(staging / "rejected.csv", ["view", "point"], rejected, np.zeros((0, 0)))
        write_ply(staging / layout.CLOUD, shape.points[shape.placed])

        if shape.cameras is not None and shape.world_from_camera is not None:
            lenses = [[getattr(camera, term) for term in _LENS] for camera in shape.cameras]
            values = np.column_stack([lenses, shape.world_from_camera[:, :3].reshape(-1, 12)])
            write_table(
                staging / "cameras.csv", ["view", *_LENS, *_POSE], [views], np.where(placed[:, None], values, np.nan)
            )
            cameras = [shape.cameras[view] for view in np.flatnonzero(placed)]
            preview = draw_preview(shape.points, None, cameras, shape.world_from_camera[placed])
        else:
            assert shape.projections is not None
            columns, values = PROJECTION_COLUMNS, shape.projections.reshape(-1, 6)
            if shape.offsets is not None:
                columns, values = [*columns, "offset_x", "offset_y"], np.hstack([values, shape.offsets])
            write_table(staging / "projections.csv", ["view", *columns], [views], values)
            preview = draw_preview(shape.points)
        preview.save(staging / layout.PREVIEW)
        write_report(staging, "shape", _report(shape, views))


def _report(shape: Shape, views: list[str]) -> dict[str, Any]:
    return {
        "method": shape.method,
        "perspective": shape.perspective,
        "scale_per_view": shape.scale_per_view,
        "determined": shape.determined,
        "mirror_ambiguous": shape.mirror_ambiguous,
        "findings": [asdict(finding) for finding in shape.findings],
        "views": {
            "given": len(views),
            "placed": shape.placed_views.sum(),
            "left_out": [views[index] for index in np.flatnonzero(~shape.placed_views)],
        },
        "points": {"given": len(shape.points), "placed": shape.placed.sum()},
        "observations": {"given": shape.observations, "kept": shape.kept, "rejected": len(shape.rejected)},
        "median_error": shape.error,
        "stress": shape.stress,
        "stress_rms": shape.stress_rms,
    }
