"""Scenes of generated views whose poses and depths are exact."""

from dataclasses import replace

import numpy as np
import trimesh

from equiview.geometry import Camera
from equiview.scene import View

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
