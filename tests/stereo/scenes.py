"""Scenes of generated views whose poses and depths are exact."""

from dataclasses import replace

import numpy as np
import trimesh

from equiview.geometry import Camera, invert_poses, transform_points
from equiview.scene import Scene, SparsePoints, View
from equiview.tracks import Tracks

CAMERA = Camera.centred(320, 240, 300)


def views_with_depth(world, poses, camera=CAMERA):
    renders = [world.render(camera, pose) for pose in poses]
    return [
        replace(View.from_image(f"{i}.png", camera, pose, image), depth=depth, confidence=np.ones_like(depth))
        for i, (pose, (image, depth)) in enumerate(zip(poses, renders, strict=True))
    ]


def nearest_surface(world, points):
    """The distance from each point to the true surface, and that surface's normal."""
    mesh = trimesh.Trimesh(**trimesh.triangles.to_kwargs(world.triangles), process=False)
    _, distance, face = mesh.nearest.on_surface(points)
    return distance, mesh.face_normals[face]


def shares(found, true, tolerance=0.01):
    """The share of the true depths that were found, and the share of those found that are right."""
    depth, exact = (np.array([view.depth for view in views]) for views in (found, true))
    both = (depth > 0) & (exact > 0)
    return both.sum() / (exact > 0).sum(), np.mean(np.abs(depth[both] / exact[both] - 1) < tolerance)


def sparse_scene(views):
    """What stereo starts from: the views without their depth, and a few hundred points with their tracks."""
    points = []
    for view in views:
        depth = view.depth[10::25, 10::25]
        rays = view.camera.rays(view.camera.pixel_centres()[10::25, 10::25])
        points.append(transform_points(view.world_from_camera, (rays * depth[..., None])[depth > 0]))
    points, rows = np.concatenate(points), []
    for index, view in enumerate(views):
        local = transform_points(invert_poses(view.world_from_camera), points)
        xy = view.camera.project(local)
        (inside,) = np.nonzero(np.all((xy > 0) & (xy < view.depth.shape[::-1]), axis=1))
        x, y = xy[inside].astype(int).T
        rows += [(index, point, *xy[point]) for point in inside[np.abs(view.depth[y, x] - local[inside, 2]) < 0.05]]
    rows, colors = np.array(rows), np.zeros(points.shape, np.uint8)
    sparse = SparsePoints(points, colors, Tracks(rows[:, 0], rows[:, 1], rows[:, 2:]))
    return Scene([replace(view, depth=None, confidence=None) for view in views], points, colors, sparse=sparse)
