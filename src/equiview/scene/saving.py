"""A scene as a result folder."""

import time
from collections.abc import Callable
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from threading import Semaphore

import numpy as np

from equiview.capture.pixels import encode, plain_jpeg
from equiview.formats import colmap
from equiview.formats.depth import write_confidence, write_depth
from equiview.formats.jpeg import without_metadata
from equiview.formats.nerfstudio import write_transforms
from equiview.formats.ply import write_ply
from equiview.parallel import thread_map
from equiview.scene import layout
from equiview.scene.folder import new_result, write_report
from equiview.scene.names import export_names
from equiview.scene.preview import draw_preview
from equiview.scene.scene import Scene
from equiview.scene.view import View

_STAGE = "Writing the result"
_PIXELS_IN_MEMORY = 200_000_000  # Of full-size photos at one time, however many cores there are.


def save_scene(scene: Scene, folder: Path, overwrite: bool) -> None:
    names = export_names([view.name for view in scene.views])
    masked = any(view.photo.masked for view in scene.views)  # Trainers want masks for all views or for none.
    sources = {view.photo.source for view in scene.views if view.photo.source}
    largest = max((view.photo.width * view.photo.height for view in scene.views), default=1)
    room = Semaphore(max(1, _PIXELS_IN_MEMORY // largest))

    def run(job: Callable[[], None]) -> None:
        with room:
            job()

    with new_result(folder, overwrite, sources) as staging:
        jobs = [partial(_write_preview, scene, staging), partial(_write_geometry, scene, names, masked, staging)]
        jobs += [partial(_write_view, *named, masked, staging) for named in zip(scene.views, names, strict=True)]
        start = time.perf_counter()
        thread_map(run, jobs, _STAGE)
        report = replace(scene.report, timings=scene.report.timings | {_STAGE: round(time.perf_counter() - start, 3)})
        write_report(staging, "scene", asdict(report))


def _write_preview(scene: Scene, folder: Path) -> None:
    cameras = [view.camera for view in scene.views]
    picture = draw_preview(scene.points, scene.colors, cameras, scene.world_from_camera, up=scene.up)
    (folder / layout.PREVIEW).write_bytes(encode(np.asarray(picture), layout.PREVIEW))


def _write_geometry(scene: Scene, names: list[str], masked: bool, folder: Path) -> None:
    images = [colmap.Image(name, v.camera, v.world_from_camera) for name, v in zip(names, scene.views, strict=True)]
    sparse = scene.sparse
    model = colmap.Model(images, sparse.points, sparse.colors, sparse.tracks)
    colmap.write_model(folder / layout.MODEL, model, sparse.errors(scene.views))
    frames = [image._replace(name=layout.image(image.name)) for image in images]
    masks = [layout.mask(name) for name in names] if masked else None
    write_transforms(folder / layout.TRANSFORMS, frames, masks, layout.CLOUD)
    write_ply(folder / layout.CLOUD, scene.points, scene.colors, scene.normals, scene.confidence)


def _write_view(view: View, name: str, masked: bool, folder: Path) -> None:
    def place(relative: str) -> Path:
        (folder / relative).parent.mkdir(exist_ok=True)
        return folder / relative

    unchanged = view.lens == view.camera and not name.lower().endswith(".png")
    jpeg = plain_jpeg(view.photo.content) if unchanged else None
    place(layout.image(name)).write_bytes(without_metadata(jpeg) if jpeg else encode(view.image, name))
    if masked:
        mask = view.mask
        mask = np.ones((view.camera.height, view.camera.width), bool) if mask is None else mask
        place(layout.mask(name)).write_bytes(encode(mask * np.uint8(255), ".png"))
    if (depth := view.depth) is not None:
        write_depth(place(layout.depth(name)), depth)
    if (confidence := view.confidence) is not None:
        write_confidence(place(layout.confidence(name)), confidence)
