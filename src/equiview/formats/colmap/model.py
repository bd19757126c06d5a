"""A model as arrays."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from equiview.arrays import Floats, Pixels
from equiview.errors import reading
from equiview.formats.colmap import binary, text
from equiview.formats.colmap.records import OBSERVATION, POINT, ImageRecord
from equiview.geometry import Camera, invert_poses, make_poses
from equiview.tracks import Tracks, group_rows


class Image(NamedTuple):
    name: str
    camera: Camera
    world_from_camera: Floats


@dataclass(frozen=True, eq=False)
class Model:
    images: list[Image]  # In the order of their ids.
    points: Floats
    colors: Pixels
    tracks: Tracks  # Numbered like `images` and `points`.


def find_model(folder: Path) -> Path | None:
    """The folder with a model's files: this one, or one of the usual places inside it."""
    places = (folder / place for place in (".", "0", "sparse/0", "sparse", "colmap/sparse/0"))
    return next((place for place in places if _file(place, "cameras").exists()), None)


def read_cameras(folder: Path) -> dict[int, Camera]:
    with _reading(path := _file(folder, "cameras")) as encoding:
        cameras = encoding.read_cameras(path)
        _check_distinct([number for number, _ in cameras], "cameras")
        return dict(cameras)


def read_model(folder: Path) -> Model:
    """Read a model. A missing file of images or points counts as an empty one."""
    cameras = read_cameras(folder)
    with _reading(path := _file(folder, "images")) as encoding:
        records = sorted(encoding.read_images(path), key=lambda record: record.id) if path.exists() else []
        _check_distinct([record.id for record in records], "images")
        images = [_image(record, cameras) for record in records]
    with _reading(path := _file(folder, "points3D")) as encoding:
        points = encoding.read_points(path) if path.exists() else np.zeros(0, POINT)
        _check_distinct(points["id"], "points")
    points = points[np.argsort(points["id"])]

    seen = np.concatenate([np.zeros(0, OBSERVATION), *(record.observations for record in records)])
    view = np.repeat(np.arange(len(records)), [len(record.observations) for record in records])
    known = np.isin(seen["point"], points["id"])
    tracks = Tracks(view[known], np.searchsorted(points["id"], seen["point"][known]), seen["xy"][known])
    return Model(images, points["xyz"].copy(), points["rgb"].copy(), tracks)


def write_model(folder: Path, model: Model, errors: Floats) -> None:
    """Write the three binary files. `errors` holds each observation's reprojection error in pixels."""
    folder.mkdir(parents=True, exist_ok=True)
    distinct = dict.fromkeys(image.camera for image in model.images)
    cameras = {camera: number for number, camera in enumerate(distinct, 1)}
    binary.write_cameras(folder / "cameras.bin", cameras)

    tracks, records = model.tracks, []
    by_view, starts = group_rows(tracks.view, len(model.images))
    seen = np.empty(len(tracks), OBSERVATION)
    seen["xy"], seen["point"] = tracks.xy[by_view], tracks.point[by_view] + 1
    for index, (name, camera, world_from_camera) in enumerate(model.images):
        pose = invert_poses(world_from_camera)
        numbers = [*Rotation.from_matrix(pose[:3, :3]).as_quat(canonical=True, scalar_first=True), *pose[:3, 3]]
        records.append(ImageRecord(index + 1, numbers, cameras[camera], name, seen[starts[index] : starts[index + 1]]))
    binary.write_images(folder / "images.bin", records)

    view, point = tracks.view[by_view], tracks.point[by_view]
    by_point, point_starts = group_rows(point, len(model.points))
    points = np.empty(len(model.points), POINT)
    points["id"], points["length"] = np.arange(1, len(points) + 1), np.diff(point_starts)
    points["xyz"], points["rgb"] = model.points, model.colors
    points["error"] = np.bincount(tracks.point, errors, len(points)) / np.maximum(points["length"], 1)
    elements = np.column_stack([view + 1, np.arange(len(view)) - starts[view]])
    binary.write_points(folder / "points3D.bin", points, elements[by_point])


def _check_distinct(ids: ArrayLike, kind: str) -> None:
    ids = np.sort(ids)
    if len(repeated := ids[1:][ids[1:] == ids[:-1]]):
        raise ValueError(f"two {kind} have the same id, {repeated[0]}")


def _image(record: ImageRecord, cameras: dict[int, Camera]) -> Image:
    if record.camera not in cameras:
        raise ValueError(f"{record.name} has camera {record.camera}, which the cameras file does not list")
    if not np.isfinite(record.pose).all() or abs(np.linalg.norm(record.pose[:4]) - 1) > 0.02:
        raise ValueError(f"the pose of {record.name} is not a unit quaternion followed by a translation")
    rotation = Rotation.from_quat(record.pose[:4], scalar_first=True).as_matrix()
    return Image(record.name, cameras[record.camera], invert_poses(make_poses(rotation, np.array(record.pose[4:]))))


def _file(folder: Path, stem: str) -> Path:
    """Binary wins where both encodings are present, as in COLMAP."""
    return path if (path := folder / f"{stem}.bin").exists() else folder / f"{stem}.txt"


@contextmanager
def _reading(path: Path) -> Iterator[ModuleType]:
    with reading(path):
        yield binary if path.suffix == ".bin" else text
