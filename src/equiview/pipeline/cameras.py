"""Lenses and poses that the user gave, laid onto the upright photos."""

from pathlib import Path

from equiview.capture import Photo
from equiview.capture.given import GivenCamera
from equiview.errors import InputError
from equiview.formats import colmap
from equiview.formats.nerfstudio import read_transforms
from equiview.pipeline.lookup import Lookup, path_of
from equiview.scene import layout
from equiview.scene.folder import find_report
from equiview.scene.loading import load_scene


def with_given_cameras(photos: list[Photo], path: Path) -> list[Photo]:
    """Give the photos what a COLMAP model, a `transforms.json` or an earlier result says about them."""
    named, common = _read(path, photos)
    lookup = Lookup(named)
    found = [lookup.find(path_of(photo)) or common for photo in photos]
    try:
        photos = [given.apply(photo) if given else photo for photo, given in zip(photos, found, strict=True)]
    except ValueError as error:
        raise InputError(f"{path}: {error}") from error
    if not any(photo.camera or photo.world_from_camera is not None for photo in photos):
        example = f"it names {named[0][0]}, and the first photo is {photos[0].name}" if named else "it names none"
        raise InputError(f"{path} gives no lens or pose for any of the photos: {example}")
    return photos


def _read(path: Path, photos: list[Photo]) -> tuple[list[tuple[str, GivenCamera]], GivenCamera | None]:
    """What is given under each name, and the lens for all other photos if the file has one."""
    exported = any(photo.source and photo.source.resolve().is_relative_to(path.resolve()) for photo in photos)
    if find_report(path) and not exported:  # The originals of an earlier result, whose own cameras are cropped.
        scene = load_scene(path, dense=False)
        poses = {view.name: view.world_from_camera for view in scene.views}
        rows = [row for row in scene.report.photos if row.name in poses]
        if rows:
            return [
                (row.source, GivenCamera(row.lens, poses[row.name], True)) for row in rows if row.lens and row.name
            ], None
    if path.suffix.lower() != ".json" and (folder := colmap.find_model(path if path.is_dir() else path.parent)):
        named = [
            (image.name, GivenCamera(image.camera, image.world_from_camera))
            for image in colmap.read_model(folder).images
        ]
        lenses = list(colmap.read_cameras(folder).values())
        return named, GivenCamera(lenses[0]) if len(lenses) == 1 and not named else None
    if path.is_dir() and not (path / layout.TRANSFORMS).exists():
        raise InputError(f"{path} holds neither a COLMAP model (cameras.bin or cameras.txt) nor {layout.TRANSFORMS}")
    *frames, top = read_transforms(path / layout.TRANSFORMS if path.is_dir() else path)
    return [(frame.name, GivenCamera(frame.camera, frame.world_from_camera)) for frame in frames], GivenCamera(
        top.camera
    )
