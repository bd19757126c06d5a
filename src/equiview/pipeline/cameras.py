"""Lenses and poses that the user gave, laid onto the upright photos."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

from equiview.arrays import Floats
from equiview.capture import Photo
from equiview.errors import InputError
from equiview.formats import colmap
from equiview.formats.nerfstudio import read_transforms
from equiview.geometry import Camera
from equiview.pipeline.lookup import Lookup, path_of
from equiview.scene import Scene, layout
from equiview.scene.folder import find_report

_QUARTER_TURNS = {1: 0, 6: 1, 3: 2, 8: 3}  # Clockwise, by EXIF orientation.
_CAMERA_FROM_TURNED = np.array([[0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])


@dataclass(frozen=True, eq=False)
class _Given:
    lens: Camera | Callable[[int, int], Camera | None]  # The function takes the size of the stored photo.
    world_from_camera: Floats | None = None
    upright: bool = False  # Known to describe the upright photo. Other tools describe its pixels as they are stored.


def with_given_cameras(photos: list[Photo], path: Path) -> list[Photo]:
    """Give the photos what a COLMAP model, a `transforms.json` or an earlier result says about them."""
    named, common = _read(path, photos)
    lookup = Lookup(named)
    found = [lookup.find(path_of(photo)) or common for photo in photos]
    try:
        photos = [_apply(given, photo) if given else photo for photo, given in zip(photos, found, strict=True)]
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    if not any(photo.camera or photo.world_from_camera is not None for photo in photos):
        example = f"it names {named[0][0]}, and the first photo is {photos[0].name}" if named else "it names none"
        raise InputError(f"{path} gives no lens or pose for any of the photos: {example}")
    return photos


def _read(path: Path, photos: list[Photo]) -> tuple[list[tuple[str, _Given]], _Given | None]:
    """What is given under each name, and the lens for all other photos if the file has one."""
    if not path.exists():
        raise InputError(f"cannot read the cameras: {path} does not exist")
    exported = any(photo.source and photo.source.resolve().is_relative_to(path.resolve()) for photo in photos)
    if find_report(path) and not exported:  # The originals of an earlier result, whose own cameras are cropped.
        scene = Scene.load(path)
        poses = {view.name: view.world_from_camera for view in scene.views}
        rows = [row for row in scene.report.photos if row.name in poses]
        if rows:
            return [
                (row.source, _Given(row.lens, poses[row.name], True)) for row in rows if row.lens and row.name
            ], None
    if path.suffix.lower() != ".json" and (folder := colmap.find_model(path if path.is_dir() else path.parent)):
        named = [
            (image.name, _Given(image.camera, image.world_from_camera)) for image in colmap.read_model(folder).images
        ]
        lenses = list(colmap.read_cameras(folder).values())
        return named, _Given(lenses[0]) if len(lenses) == 1 and not named else None
    if path.is_dir() and not (path / layout.TRANSFORMS).exists():
        raise InputError(f"{path} holds neither a COLMAP model (cameras.bin or cameras.txt) nor {layout.TRANSFORMS}")
    *frames, top = read_transforms(path / layout.TRANSFORMS if path.is_dir() else path)
    return [(frame.name, _Given(frame.camera, frame.world_from_camera)) for frame in frames], _Given(top.camera)


def _apply(given: _Given, photo: Photo) -> Photo:
    stored_size = (photo.height, photo.width) if photo.orientation > 4 else (photo.width, photo.height)
    lens, pose = given.lens(*stored_size) if callable(given.lens) else given.lens, given.world_from_camera
    turn = 1 if given.upright else photo.orientation
    if lens:
        by_shape = photo.turn_of("the camera", lens.width, lens.height)
        turn = by_shape if lens.width != lens.height and (by_shape > 4) != (turn > 4) else turn
    if turn not in _QUARTER_TURNS:
        raise ValueError(f"{photo.name} is stored mirrored, so no camera can describe it; save it upright first")
    for _ in range(_QUARTER_TURNS[turn]):
        lens, pose = lens and _turned(lens), None if pose is None else pose @ _CAMERA_FROM_TURNED
    return replace(photo, camera=lens and lens.resized(photo.width, photo.height), world_from_camera=pose)


def _turned(c: Camera) -> Camera:
    """The camera whose picture is that of `c` turned a quarter clockwise."""
    return Camera(c.height, c.width, c.fy, c.fx, c.height - c.cy, c.cx, c.k1, c.k2, p1=c.p2, p2=-c.p1)
