"""A result folder as a scene."""

from functools import partial
from pathlib import Path

import numpy as np

from equiview.capture import Photo
from equiview.errors import InputError, reading
from equiview.formats import colmap
from equiview.formats.depth import read_confidence, read_depth
from equiview.formats.ply import Cloud, read_ply
from equiview.scene import layout
from equiview.scene.folder import REPORT, find_report, read_report
from equiview.scene.report import Report
from equiview.scene.scene import Scene, SparsePoints
from equiview.scene.view import View


def load_scene(folder: Path, dense: bool = True) -> Scene:
    """Only the images and an undistorted COLMAP model are required, so other tools can write such a folder too.

    Without `dense`, the sparse points stand in for the cloud, which is most of the work.
    """
    report = _report(folder)
    if (model_folder := colmap.find_model(folder / layout.MODEL) or colmap.find_model(folder)) is None:
        fault = f"has no {layout.MODEL}" if folder.exists() else "does not exist"
        raise InputError(f"{folder} is not a result folder: it {fault}")
    model = colmap.read_model(model_folder)
    times = {photo.name: photo.time for photo in report.photos}
    views = [_view(folder.absolute(), image, times.get(image.name)) for image in model.images]
    has_cloud = dense and (folder / layout.CLOUD).exists()
    cloud = read_ply(folder / layout.CLOUD) if has_cloud else Cloud(model.points, model.colors, None, None)
    colors = np.full((len(cloud.points), 3), 128, np.uint8) if cloud.colors is None else cloud.colors
    sparse = SparsePoints(model.points, model.colors, model.tracks)
    return Scene(views, cloud.points, colors, cloud.normals, cloud.confidence, sparse, report)


def _report(folder: Path) -> Report:
    if find_report(folder) is None:
        return Report()
    data = read_report(folder)
    if data.get("kind") != "scene":
        raise InputError(f"{folder} holds a {data.get('kind')} and not a scene with photos")
    with reading(folder / REPORT):
        return Report.from_json(data)


def _view(folder: Path, image: colmap.Image, time: float | None) -> View:
    name, camera, world_from_camera = image
    if ".." in Path(name).parts or Path(name).is_absolute():
        raise InputError(f"the model in {folder} names an image outside the folder: {name}")
    if camera.distortion.any():
        raise InputError(f"the cameras in {folder} have distortion; give them to `equiview reconstruct --cameras`")
    path, mask, depth, confidence = (
        folder / place(name) for place in (layout.image, layout.mask, layout.depth, layout.confidence)
    )
    mask_file = mask if mask.exists() else None
    return View(
        name,
        camera,
        world_from_camera,
        photo=Photo(
            name, camera.width, camera.height, path, source=path, time=time, mask_file=mask_file, as_stored=True
        ),
        lens=camera,
        depth=partial(read_depth, depth) if depth.exists() else None,
        confidence=partial(read_confidence, confidence) if confidence.exists() else None,
    )
