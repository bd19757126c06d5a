"""A point cloud and its cameras as binary glTF 2.0."""

import json
import math
import struct
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy.spatial.transform import Rotation

from equiview.arrays import Floats, Pixels
from equiview.errors import InputError
from equiview.geometry import Camera

# Importers with +Z up, such as Blender's, undo exactly this turn.
_GLTF_FROM_WORLD = np.array([[1.0, 0, 0], [0, 0, 1], [0, -1, 0]])
_OPENCV_FROM_GLTF_CAMERA = np.diag([1.0, -1, -1])
_POINTS, _LINES = 0, 1
_COMPONENT_TYPES = {"<u2": 5123, "<f4": 5126}
_ARRAY_BUFFER = 34962
_EDGES = [0, 1, 0, 2, 0, 3, 0, 4, 1, 2, 2, 3, 3, 4, 4, 1]  # Between a frustum's apex and its four corners.
_OUTLINE_COLOR = (255, 150, 60)
_UNLIT = "KHR_materials_unlit"  # Colours from photos hold their light already.
_MAX_POINTS = 200_000_000  # A file's length is a 32-bit number.


def write_glb(
    path: Path, points: Floats, colors: Pixels | None, views: Sequence[tuple[str, Camera, Floats]], frusta: Floats
) -> None:
    """Write points (N, 3) of a world with +Z up, and (name, camera, world_from_camera) triples.

    Few viewers draw cameras, so `frusta` (views, 5, 3), each an apex and four corners, are added as lines.
    """
    if len(points) > _MAX_POINTS:
        raise InputError(f"a GLB file holds at most {_MAX_POINTS:,} points, not {len(points):,}; export a PLY file")
    model = _Model()
    if len(points):
        model.add_mesh("points", _POINTS, points, colors)
    if views:
        ends = frusta[:, _EDGES].reshape(-1, 3)
        model.add_mesh("camera outlines", _LINES, ends, np.full(ends.shape, _OUTLINE_COLOR))
    for (name, camera, world_from_camera), frustum in zip(views, frusta, strict=True):
        model.add_camera(name, camera, world_from_camera, near=math.dist(frustum[0], frustum[1]) / 10)
    model.write(path)


class _Model:
    def __init__(self) -> None:
        self._lists: dict[str, list[dict[str, Any]]] = {}
        self._arrays: list[np.ndarray] = []  # Rows are multiples of 4 bytes long, so all stay aligned.

    def add_mesh(self, name: str, mode: int, vertices: Floats, colors: Pixels | None) -> None:
        # Single precision would blur map coordinates, so the node holds their large part.
        origin = _GLTF_FROM_WORLD @ np.median(vertices[:: len(vertices) // 1000 + 1], axis=0).round(-3)
        positions = (vertices @ _GLTF_FROM_WORLD.T - origin).astype("<f4")
        low, high = ([float(bound(column)) for column in positions.T] for bound in (np.min, np.max))
        attributes = {"POSITION": self._add_array(positions, min=low, max=high)}
        if colors is not None:
            attributes["COLOR_0"] = self._add_array(_linear_rgba(colors), normalized=True)
        mesh = self._add("meshes", name=name, primitives=[{"attributes": attributes, "mode": mode, "material": 0}])
        self._add("nodes", name=name, mesh=mesh, translation=origin.tolist())

    def add_camera(self, name: str, camera: Camera, world_from_camera: Floats, near: float) -> None:
        across, high = camera.width / camera.fx, camera.height / camera.fy
        lens = {"yfov": 2 * math.atan(high / 2), "aspectRatio": across / high, "znear": near}
        rotation = Rotation.from_matrix(_GLTF_FROM_WORLD @ world_from_camera[:3, :3] @ _OPENCV_FROM_GLTF_CAMERA)
        self._add(
            "nodes",
            name=name,
            camera=self._add("cameras", name=name, type="perspective", perspective=lens),
            rotation=rotation.as_quat().tolist(),
            translation=(_GLTF_FROM_WORLD @ world_from_camera[:3, 3]).tolist(),
        )

    def write(self, path: Path) -> None:
        size = sum(array.nbytes for array in self._arrays)
        document = self._lists | {
            "asset": {"version": "2.0", "generator": "equiview"},
            "scene": 0,
            "scenes": [{"nodes": list(range(len(self._lists["nodes"])))}],
            "buffers": [{"byteLength": size}],
            "materials": [{"pbrMetallicRoughness": {"metallicFactor": 0}, "extensions": {_UNLIT: {}}}],
            "extensionsUsed": [_UNLIT],
        }
        text = json.dumps(document, separators=(",", ":"), allow_nan=False, default=float).encode()
        text += b" " * (-len(text) % 4)
        with path.open("wb") as file:
            file.write(struct.pack("<4sII", b"glTF", 2, 12 + 8 + len(text) + 8 + size))
            file.write(struct.pack("<I4s", len(text), b"JSON") + text)
            file.write(struct.pack("<I4s", size, b"BIN\0"))
            file.writelines(array.data for array in self._arrays)

    def _add(self, kind: str, /, **fields: Any) -> int:
        self._lists.setdefault(kind, []).append(fields)
        return len(self._lists[kind]) - 1

    def _add_array(self, rows: np.ndarray, **fields: Any) -> int:
        offset = sum(array.nbytes for array in self._arrays)
        self._arrays.append(np.ascontiguousarray(rows))
        view = self._add("bufferViews", buffer=0, byteOffset=offset, byteLength=rows.nbytes, target=_ARRAY_BUFFER)
        layout = {"componentType": _COMPONENT_TYPES[rows.dtype.str], "type": f"VEC{rows.shape[1]}", "count": len(rows)}
        return self._add("accessors", bufferView=view, **layout, **fields)


def _linear_rgba(srgb: Pixels) -> np.ndarray:
    """glTF's vertex colours are linear. In 8 bits, the dark ones would merge."""
    levels = np.arange(256) / 255
    linear = np.where(levels <= 0.04045, levels / 12.92, ((levels + 0.055) / 1.055) ** 2.4)
    rgba = np.full((len(srgb), 4), 0xFFFF, "<u2")
    rgba[:, :3] = np.rint(0xFFFF * linear).astype("<u2")[srgb]
    return rgba
