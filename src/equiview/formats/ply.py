"""Point clouds as binary PLY, in the layout that COLMAP and the splat trainers read."""

import re
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from equiview.arrays import Floats, Pixels
from equiview.errors import reading

_TYPES = {"float": "<f4", "double": "<f8", "uchar": "u1"}
_POSITION, _NORMAL, _COLOR, _CONFIDENCE = ("x", "y", "z"), ("nx", "ny", "nz"), ("red", "green", "blue"), ("confidence",)
_FORMAT = "format binary_little_endian 1.0"
_HEADER = re.compile(rf"(?sm)ply\n.*?^{_FORMAT}\n.*?^element vertex (\d+)\n(.*?)^end_header\n".encode())
_HEADER_BYTES = 1 << 16
_BLOCK = 1 << 14  # Rows are packed and unpacked a block at a time, which stays in the processor's cache.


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
        (_NORMAL, "float", np.broadcast_to(0.0, points.shape) if normals is None else normals),
        (_COLOR, "uchar", colors),
        (_CONFIDENCE, "float", None if confidence is None else confidence[:, None]),
    ]
    columns = [
        (name, kind, column)
        for names, kind, values in groups
        if values is not None
        for name, column in zip(names, values.T, strict=True)
    ]
    count, fields = len(points), np.dtype([(name, _TYPES[kind]) for name, kind, _ in columns])
    header = ["ply", _FORMAT, f"element vertex {count}", *(f"property {kind} {name}" for name, kind, _ in columns)]
    with path.open("wb") as file:
        file.write("\n".join([*header, "end_header\n"]).encode())
        for start in range(0, count, _BLOCK):
            file.write(np.rec.fromarrays([column[start : start + _BLOCK] for *_, column in columns], fields).data)


def read_ply(path: Path) -> Cloud:
    """Read a binary cloud such as `write_ply` writes. Normals that are all zero count as missing."""
    with reading(path), path.open("rb") as file:
        header = _HEADER.match(file.read(_HEADER_BYTES))
        if not header:
            raise ValueError("it is not a binary little-endian PLY point cloud")
        vertices = header[2].decode("latin-1").split("\nelement ")[0]
        properties = re.findall(r"^property (\w+) (\w+)", vertices, re.MULTILINE)
        if unknown := {kind for kind, _ in properties} - _TYPES.keys():
            raise ValueError(f"it has a property of the type {min(unknown)}, and only {', '.join(_TYPES)} are read")
        fields, count = np.dtype([(name, _TYPES[kind]) for kind, name in properties]), int(header[1])
        if path.stat().st_size - header.end() < count * fields.itemsize:
            raise ValueError(f"it is damaged: it ends before its {count:,} points do")
        file.seek(header.end())
        points, colors, normals, confidence = _read_groups(file, fields, count)
        if points is None:
            raise ValueError("its points have no x, y and z")
    normals = normals if normals is not None and normals.any() else None
    return Cloud(points, colors, normals, None if confidence is None else confidence[:, 0])


def _read_groups(file: BinaryIO, fields: np.dtype, count: int) -> list[np.ndarray | None]:
    """Positions, colours, normals and confidence as arrays (count, properties), or None for those that are absent."""
    groups = _POSITION, _COLOR, _NORMAL, _CONFIDENCE
    present = [names for names in groups if set(names) <= set(fields.names or ())]
    arrays = {names: np.empty((count, len(names)), np.result_type(*(fields[n] for n in names))) for names in present}
    for start in range(0, count if arrays else 0, _BLOCK):
        rows = np.frombuffer(file.read(min(_BLOCK, count - start) * fields.itemsize), fields)
        for names, values in arrays.items():
            np.stack([rows[name] for name in names], axis=1, out=values[start : start + _BLOCK])
    return [arrays.get(names) for names in groups]


def _far_from_origin(points: Floats) -> bool:
    """Whether single precision would blur the cloud, as it does in map coordinates."""
    sample = points[:: len(points) // 1000 + 1]
    return len(sample) > 1 and bool(np.abs(sample).max() > 100 * np.ptp(sample, axis=0).max())
