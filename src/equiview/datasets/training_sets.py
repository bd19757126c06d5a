"""TartanAir, ScanNet and CO3Dv2."""

import gzip
import json
import re
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np

from equiview.arrays import Floats
from equiview.datasets import files
from equiview.datasets.sequence import Frame, Sequence, Split
from equiview.geometry import Camera

_FAR = 80.0  # Metres. TartanAir's sky lies beyond.
_NED_FROM_CAMERA = np.eye(4)[[2, 0, 1, 3]]
_LAST_TRAINING_SCENE = 660
_FLIP_X_AND_Y = np.diag([-1.0, -1.0, 1.0])
_CO3D_FIELDS = ("R", "T", "focal_length", "principal_point")


def tartanair(folder: Path, name: str) -> Iterator[Sequence]:
    if (folder / "pose_left.txt").exists():
        yield Sequence("TartanAir", name, partial(_tartanair_frames, folder), metric=True, clean_depth=True, reach=3)


def _tartanair_frames(folder: Path) -> list[Frame]:
    _, poses = files.read_trajectory(path := folder / "pose_left.txt", timed=False)
    poses = _NED_FROM_CAMERA.T @ poses @ _NED_FROM_CAMERA
    lens = Camera.centred(640, 480, 320.0).resized
    return [
        Frame(
            image.name,
            image,
            pose,
            lens,
            partial(files.npy_depth, folder / "depth_left" / f"{image.stem}_depth.npy", _FAR),
        )
        for image, pose in files.paired(files.listed(folder / "image_left", "_left.png"), poses, path)
    ]


def scannet(folder: Path, name: str) -> Iterator[Sequence]:
    if (folder / "intrinsic" / "intrinsic_depth.txt").exists():
        number = re.fullmatch(r"scene(\d+)_\d+", folder.name)
        split: Split | None = ("test" if int(number[1]) > _LAST_TRAINING_SCENE else "train") if number else None
        frames = partial(_scannet_frames, folder)
        yield Sequence("ScanNet", name, frames, metric=True, clean_depth=True, reach=30, split=split)


def _scannet_frames(folder: Path) -> list[Frame]:
    """Frames where tracking was lost are left out. The depth camera's lens serves for colour too."""
    with files.reading(path := folder / "intrinsic" / "intrinsic_depth.txt"):
        lens = files.pinhole(files.read_rows(path, 4), 640, 480, origin=0).resized
    return [
        Frame(image.name, image, pose, lens, partial(files.png_depth, folder / "depth" / f"{image.stem}.png", 1e-3))
        for image in files.listed(folder / "color", ".jpg")
        if (pose := files.read_pose(folder / "pose" / f"{image.stem}.txt")) is not None
    ]


def co3d(folder: Path, name: str, splits: tuple[Split, ...]) -> Iterator[Sequence]:
    """The sequences of one category. Its annotations are kept as arrays, for there are millions of frames in all."""
    for split in splits:
        if (path := folder.parent / f"{folder.name}_{split}.jgz").exists():
            with files.reading(path):
                for title, rows in dict(json.loads(gzip.decompress(path.read_bytes()))).items():
                    images = [row["filepath"] for row in rows]
                    numbers = [np.array([row[field] for row in rows], float) for field in _CO3D_FIELDS]
                    frames = partial(_co3d_frames, path, images, *numbers)
                    yield Sequence("CO3Dv2", f"{name}/{title}", frames, split=split)


def _co3d_frames(annotations: Path, images: list[str], *numbers: Floats) -> list[Frame]:
    frames = []
    with files.reading(annotations):
        for relative, rotation, translation, focal, centre in zip(images, *numbers, strict=True):
            image = annotations.parent / relative
            frames.append(
                Frame(
                    image.name,
                    image,
                    files.rigid(_FLIP_X_AND_Y @ np.column_stack([rotation.T, translation]), inverse=True),
                    partial(_co3d_camera, focal, centre),
                    partial(_co3d_depth, image.parents[1] / "depths" / f"{image.name}.geometric.png"),
                    partial(files.read_mask, image.parents[1] / "masks" / f"{image.stem}.png", 0.1),
                )
            )
    return frames


def _co3d_camera(focal: Floats, centre: Floats, width: int, height: int) -> Camera:
    """PyTorch3D measures from the middle, leftward and upward, in halves of the shorter side."""
    unit = min(width, height) / 2
    matrix = np.column_stack([np.diag(unit * focal), (width / 2, height / 2) - unit * centre])
    return files.pinhole(matrix, width, height)


def _co3d_depth(path: Path) -> Floats:
    return files.known_depth(files.read_counts(path).view(np.float16))
