"""Cameras, transforms and alignment. Axes are OpenCV's, and the first pixel's centre is (0.5, 0.5)."""

from equiview.geometry.camera import Camera
from equiview.geometry.transforms import (
    Similarity,
    angle_between,
    fit_similarity,
    invert_poses,
    make_poses,
    nearest_rotations,
    rotation_angles,
    transform_points,
    unit,
)

__all__ = [
    "Camera",
    "Similarity",
    "angle_between",
    "fit_similarity",
    "invert_poses",
    "make_poses",
    "nearest_rotations",
    "rotation_angles",
    "transform_points",
    "unit",
]
