"""Point clouds as binary PLY, in the layout that COLMAP and the splat trainers read."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np

from equiview.arrays import Floats, Pixels
from equiview.errors import reading

_TYPES = {"float": "<f4", "double": "<f8", "uchar": "u1"}
_POSITION, _NORMAL, _COLOR = ["x", "y", "z"], ["nx", "ny", "nz"], ["red", "green", "blue"]
_FORMAT = "format binary_little_endian 1.0"
_HEADER = re.compile(rf"(?sm)ply\n.*?^{_FORMAT}\n.*?^element vertex (\d+)\n(.*?)^end_header\n".encode())


class Cloud(NamedTuple):
    points: Floats
    colors: Pixels | None
    normals: Floats | None
    confidence: Floats | None


def write_ply(
    path: Path,
    points: Floats,
    colors: Pixels | None = None,
    normals: Floats | None = None,
    confidence: Floats | None = None,
) -> None:
    """Write points (N, 3). Missing normals are written as zeros, because some trainers insist on the fields."""
    groups = [
        (_POSITION, "double" if _far_from_origin(points) else "float", points),
        (_NORMAL, "float", np.zeros((1, 3)) if normals is None else normals),
        (_COLOR, "uchar", colors),
        (["confidence"], "float", None if confidence is None else confidence[:, None]),
    ]
    columns = [
        (name, kind, column)
        for names, kind, values in groups
        if values is not None
        for name, column in zip(names, values.T, strict=True)
    ]
    rows = np.empty(len(points), [(name, _TYPES[kind]) for name, kind, _ in columns])
    for name, _, column in columns:
        rows[name] = column
    header = ["ply", _FORMAT, f"element vertex {len(rows)}", *(f"property {kind} {name}" for name, kind, _ in columns)]
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        file.write(rows.data)


def read_ply(path: Path) -> Cloud:
    """Read a binary cloud such as `write_ply` writes. Normals that are all zero count as missing."""
    with reading(path):
        data = path.read_bytes()
        header = _HEADER.match(data)
        if not header:
            raise ValueError("it is not a binary little-endian PLY point cloud")
        vertices = header[2].decode("latin-1").split("\nelement ")[0]
        properties = re.findall(r"^property (\w+) (\w+)", vertices, re.MULTILINE)
        if unknown := {kind for kind, _ in properties} - _TYPES.keys():
            raise ValueError(f"it has a property of the type {min(unknown)}, and only {', '.join(_TYPES)} are read")
        fields, count = [(name, _TYPES[kind]) for kind, name in properties], int(header[1])
        if len(data) - header.end() < count * np.dtype(fields).itemsize:
            raise ValueError(f"it is damaged: it ends before its {count:,} points do")
        rows = np.frombuffer(data, fields, count, header.end())
        points = _columns(rows, _POSITION)
    colors, normals = (
        _columns(rows, names) if set(names) <= dict(fields).keys() else None for names in (_COLOR, _NORMAL)
    )
    confidence = rows["confidence"].copy() if "confidence" in dict(fields) else None
    return Cloud(points, colors, normals if normals is not None and normals.any() else None, confidence)


def _columns(rows: np.ndarray, names: list[str]) -> np.ndarray:
    return np.column_stack([rows[name] for name in names])


def _far_from_origin(points: Floats) -> bool:
    """Whether single precision would blur the cloud, as it does in map coordinates."""
    sample = points[:: len(points) // 1000 + 1]
    return len(sample) > 1 and bool(np.abs(sample).max() > 100 * np.ptp(sample, axis=0).max())
