"""`transforms.json`, as nerfstudio, Instant NGP and the NeRF data sets use it. Its camera axes are right, up, back."""

import json
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from equiview.arrays import Floats
from equiview.errors import reading
from equiview.formats.lens import checked_camera
from equiview.geometry import Camera, make_poses, nearest_rotations

_FLIP_Y_AND_Z = np.diag([1.0, -1.0, -1.0, 1.0])
_DISTORTION = ("k1", "k2", "k3", "k4", "p1", "p2")
_LENS_KEYS = ("w", "h", "fl_x", "fl_y", "cx", "cy", "camera_angle_x", *_DISTORTION)
_PERSPECTIVE_MODELS = ("OPENCV", "PINHOLE", "SIMPLE_PINHOLE", "SIMPLE_RADIAL", "RADIAL", "FULL_OPENCV", "PERSPECTIVE")


@dataclass(frozen=True, eq=False)
class Frame:
    name: str
    world_from_camera: Floats | None  # In our axes.
    terms: dict[str, float]

    def camera(self, width: int, height: int) -> Camera | None:
        """The lens, if there is one. The size stands in where the file gives none. Raises `ValueError`."""
        terms = self.terms
        w, h = terms.get("w", width), terms.get("h", height)
        from_angle = w / 2 / math.tan(terms["camera_angle_x"] / 2) if terms.get("camera_angle_x") else None
        if (fx := terms.get("fl_x", terms.get("fl_y", from_angle))) is None:
            return None
        pinhole = {"fx": fx, "fy": terms.get("fl_y", fx), "cx": terms.get("cx", w / 2), "cy": terms.get("cy", h / 2)}
        return checked_camera(w, h, pinhole | {key: terms[key] for key in _DISTORTION if key in terms})


def read_transforms(path: Path) -> list[Frame]:
    """The frames, each with whatever it has of a lens and a pose, and last a nameless one with the top-level lens.

    Top-level terms win over a frame's own, as in nerfstudio.
    """
    with reading(path):
        top = json.loads(path.read_bytes())
        if not isinstance(top, dict) or not isinstance(frames := top.get("frames", []), list):
            raise ValueError('expected an object with a list of "frames"')
        return [_frame(frame, top) for frame in frames] + [Frame("", None, _terms(top))]


def write_transforms(
    path: Path, images: Sequence[tuple[str, Camera, Floats]], masks: Sequence[str] | None, cloud: str
) -> None:
    """Write (file, camera, world_from_camera) triples, with the paths of all masks or none, and of the cloud."""
    lenses = [
        {"w": c.width, "h": c.height, "fl_x": c.fx, "fl_y": c.fy, "cx": c.cx, "cy": c.cy}
        | {"k1": c.k1, "k2": c.k2, "p1": c.p1, "p2": c.p2}
        for _, c, _ in images
    ]
    shared = lenses[0] if lenses and all(lens == lenses[0] for lens in lenses) else {}
    frames = [
        {"file_path": file, "transform_matrix": (pose @ _FLIP_Y_AND_Z).tolist()}
        | ({} if shared else lenses[index])
        | ({"mask_path": masks[index]} if masks else {})
        for index, (file, _, pose) in enumerate(images)
    ]
    world = {"applied_transform": np.eye(3, 4).tolist(), "ply_file_path": cloud}
    path.write_text(
        json.dumps({"camera_model": "OPENCV", **shared, **world, "frames": frames}, indent=1, default=float)
    )


def _frame(frame: Any, top: dict[str, Any]) -> Frame:
    if not isinstance(frame, dict) or not isinstance(name := frame.get("file_path"), str):
        raise ValueError('every frame needs a "file_path"')
    try:
        matrix = frame.get("transform_matrix")
        return Frame(name, None if matrix is None else _pose(matrix), _terms(frame) | _terms(top))
    except (ValueError, TypeError) as error:
        raise ValueError(f"frame {name}: {error}") from error


def _terms(fields: dict[str, Any]) -> dict[str, float]:
    model = "fisheye" if fields.get("is_fisheye") else fields.get("camera_model") or "OPENCV"
    if str(model).upper() not in _PERSPECTIVE_MODELS:
        raise ValueError(f"camera model {model} is not supported; undistort the photos first")
    terms = {key: float(fields[key]) for key in _LENS_KEYS if fields.get(key) is not None}
    if not (terms.keys() & {"fl_x", "fl_y"} or 0 <= terms.get("camera_angle_x", 0) < math.pi):
        raise ValueError(f'"camera_angle_x" is in radians, below π, but it is {terms["camera_angle_x"]:g}')
    return terms


def _pose(rows: Any) -> Floats:
    matrix = np.array(rows, float)
    if matrix.shape not in ((3, 4), (4, 4)) or not np.isfinite(matrix).all() or np.abs(matrix[3:, :3]).sum() > 1e-6:
        raise ValueError('"transform_matrix" must be a list of 4 rows of 4 numbers, the last row 0 0 0 1')
    rotation = nearest_rotations(matrix[:3, :3])
    scale = np.cbrt(np.linalg.det(matrix[:3, :3]))  # Blender leaves an object's scale in its matrix.
    if scale <= 0 or np.abs(matrix[:3, :3] - scale * rotation).max() > 0.02 * scale:
        raise ValueError('"transform_matrix" mirrors or shears; it must be a rigid camera-to-world motion')
    return make_poses(rotation, matrix[:3, 3]) @ _FLIP_Y_AND_Z
