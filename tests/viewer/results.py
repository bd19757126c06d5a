"""Small results with exact geometry, to export and to look at."""

from dataclasses import replace
from functools import cache

import numpy as np
from scipy.spatial.transform import Rotation

from equiview.embedding import Shape
from equiview.embedding.given import Labels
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


def shape(perspective, labels=("left", "lost", "top", "front", "back")):
    """Five points and three views. The second of each is not placed."""
    points = np.array([[-1, 0, 0], [np.nan] * 3, [0.2, 0.3, 1], [0.6, -1, 0], [0.8, 0.7, -0.4]])
    placed, views = np.array([True, False, True]), dense_scene().views[:3]
    if perspective == "pinhole":
        poses = np.where(placed[:, None, None], dense_scene().world_from_camera[:3], np.nan)
        fields = {"cameras": [view.camera for view in views], "world_from_camera": poses}
    else:
        fields = {"projections": np.where(placed[:, None, None], Rotation.random(3, rng=1).as_matrix()[:, :2], np.nan)}
    return Shape(
        points=points,
        uncertainty=0.01 * np.abs(points[:, 0]),
        placed_views=placed,
        method="robust",
        perspective=perspective,
        scale_per_view=False,
        mirror_ambiguous=False,
        findings=[],
        observations=10,
        kept=8,
        rejected=np.zeros((0, 2), int),
        error=0.0,
        labels=Labels(["a", "b", "c"], list(labels)),
        **fields,
    )
