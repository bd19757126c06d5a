"""Small results with exact geometry, to export and to look at."""

from dataclasses import replace
from functools import cache

import numpy as np

from equiview.geometry import transform_points, unit
from tests.known_capture import known


@cache
def dense_scene():
    """Every pixel of every view is a point. Confidence is random, and normals face the view."""
    scene, rng = known().scene(), np.random.default_rng(0)
    views, parts = [], []
    for view, truth in zip(scene.views, known().depths, strict=True):
        camera, pose = view.camera, view.world_from_camera
        depth = view.resample(truth, camera.width, camera.height)
        confidence = rng.random(depth.shape, np.float32)
        views.append(replace(view, depth=depth, confidence=confidence))
        seen = (depth > 0) & (depth < 8)
        points = transform_points(pose, (camera.rays(camera.pixel_centres()) * depth[..., None])[seen])
        parts.append((points, view.image[seen], unit(pose[:3, 3] - points), confidence[seen]))
    points, colors, normals, confidence = (np.concatenate(part)[::2] for part in zip(*parts, strict=True))
    return replace(scene, views=views, points=points, colors=colors, normals=normals, confidence=confidence)


def renamed(scene, names):
    return replace(scene, views=[replace(view, name=name) for view, name in zip(scene.views, names, strict=False)])
