"""The text encoding, which people also write by hand."""

from collections.abc import Callable
from pathlib import Path
from typing import TypeVar

import numpy as np

from equiview.formats.colmap.records import OBSERVATION, POINT, ImageRecord, make_camera
from equiview.geometry import Camera

Record = TypeVar("Record")


def read_cameras(path: Path) -> list[tuple[int, Camera]]:
    def parse(line: str) -> tuple[int, Camera]:
        number, model, width, height, *values = line.split()
        return int(number), make_camera(model.upper(), float(width), float(height), list(map(float, values)))

    return _parse_lines(path, parse, "CAMERA_ID MODEL WIDTH HEIGHT PARAMS[]")


def read_images(path: Path) -> list[ImageRecord]:
    """An image's second line is told by its content, so it may be empty or missing, and names may hold spaces."""
    records: list[ImageRecord] = []

    def parse(line: str) -> None:
        fields = line.split()
        if records and len(fields) % 3 == 0 and all(point.lstrip("-").isdigit() for point in fields[2::3]):
            seen = np.empty(len(fields) // 3, OBSERVATION)
            seen["xy"] = np.array([fields[0::3], fields[1::3]], float).T
            seen["point"] = np.array(fields[2::3], np.int64)
            records[-1] = records[-1]._replace(observations=seen)
        else:
            number, qw, qx, qy, qz, tx, ty, tz, camera, name = line.split(maxsplit=9)
            pose = [float(value) for value in (qw, qx, qy, qz, tx, ty, tz)]
            records.append(ImageRecord(int(number), pose, int(camera), name, np.zeros(0, OBSERVATION)))

    _parse_lines(path, parse, "IMAGE_ID QW QX QY QZ TX TY TZ CAMERA_ID NAME, then a line of X Y POINT3D_ID triples")
    return records


def read_points(path: Path) -> np.ndarray:
    def parse(line: str) -> tuple[object, ...]:
        number, x, y, z, red, green, blue, error, *track = line.split()
        return (
            int(number),
            (float(x), float(y), float(z)),
            (int(red), int(green), int(blue)),
            float(error),
            len(track) // 2,
        )

    return np.array(_parse_lines(path, parse, "POINT3D_ID X Y Z R G B ERROR TRACK[]"), POINT)


def _parse_lines(path: Path, parse: Callable[[str], Record], layout: str) -> list[Record]:
    records = []
    for number, line in enumerate(map(str.strip, path.read_text("utf-8-sig").splitlines()), 1):
        if line and not line.startswith("#"):
            try:
                records.append(parse(line))
            except ValueError as error:
                raise ValueError(f"line {number}: {error} (expected {layout})") from error
    return records
