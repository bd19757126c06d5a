"""The binary encoding: little-endian, unpadded, each file led by its count of records."""

import struct
from pathlib import Path

import numpy as np

from equiview.arrays import Bools, Ints
from equiview.formats.colmap.records import LENS_MODELS, OBSERVATION, POINT, ImageRecord, make_camera, parameter_names
from equiview.geometry import Camera

_COUNT, _CAMERA, _IMAGE = struct.Struct("<Q"), struct.Struct("<IiQQ"), struct.Struct("<I7dI")
_TRACK_ELEMENT_SIZE = 8  # An image id and an index among that image's observations.


def read_cameras(path: Path) -> list[tuple[int, Camera]]:
    data, offset, cameras = path.read_bytes(), _COUNT.size, []
    for _ in range(*_COUNT.unpack_from(data)):
        number, model, width, height = _CAMERA.unpack_from(data, offset)
        values = np.frombuffer(data, "<f8", len(parameter_names(model)), offset + _CAMERA.size)
        cameras.append((number, make_camera(model, width, height, values.tolist())))
        offset += _CAMERA.size + values.nbytes
    return cameras


def read_images(path: Path) -> list[ImageRecord]:
    data, offset, records = path.read_bytes(), _COUNT.size, []
    for _ in range(*_COUNT.unpack_from(data)):
        number, *pose, camera = _IMAGE.unpack_from(data, offset)
        name_end = data.index(b"\0", offset + _IMAGE.size)
        name = data[offset + _IMAGE.size : name_end].decode(errors="surrogateescape")
        (count,) = _COUNT.unpack_from(data, name_end + 1)
        offset = name_end + 1 + _COUNT.size
        records.append(ImageRecord(number, pose, camera, name, np.frombuffer(data, OBSERVATION, count, offset)))
        offset += count * OBSERVATION.itemsize
    return records


def read_points(path: Path) -> np.ndarray:
    """The points without their tracks, which the images repeat."""
    data, offset, heads = path.read_bytes(), _COUNT.size, []
    for _ in range(*_COUNT.unpack_from(data)):
        end = offset + POINT.itemsize
        heads.append(data[offset:end])
        offset = end + _TRACK_ELEMENT_SIZE * _COUNT.unpack_from(data, end - _COUNT.size)[0]
    return np.frombuffer(b"".join(heads), POINT)


def write_cameras(path: Path, cameras: dict[Camera, int]) -> None:
    pieces = [_COUNT.pack(len(cameras))]
    for camera, number in cameras.items():
        model, names = LENS_MODELS["OPENCV" if camera.distortion.any() else "PINHOLE"]
        values = np.array([getattr(camera, name) for name in names], "<f8")
        pieces += [_CAMERA.pack(number, model, camera.width, camera.height), values.tobytes()]
    path.write_bytes(b"".join(pieces))


def write_images(path: Path, records: list[ImageRecord]) -> None:
    pieces = [_COUNT.pack(len(records))]
    for number, pose, camera, name, seen in records:
        pieces += [_IMAGE.pack(number, *pose, camera), name.encode(), b"\0", _COUNT.pack(len(seen)), seen.tobytes()]
    path.write_bytes(b"".join(pieces))


def write_points(path: Path, points: np.ndarray, track_elements: Ints) -> None:
    """Write each point followed by its `length` rows of `track_elements` (observations, 2)."""
    in_head = _head_bytes(points["length"].astype(np.int64))
    data = np.empty(len(in_head), np.uint8)
    data[in_head], data[~in_head] = points.view(np.uint8), track_elements.astype("<u4").ravel().view(np.uint8)
    path.write_bytes(_COUNT.pack(len(points)) + data.tobytes())


def _head_bytes(lengths: Ints) -> Bools:
    runs = np.column_stack([np.full_like(lengths, POINT.itemsize), _TRACK_ELEMENT_SIZE * lengths])
    return np.repeat(np.tile([True, False], len(lengths)), runs.ravel())
