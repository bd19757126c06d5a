"""Camera poses, as `world_from_camera` matrices, in a world whose +z is up."""

import numpy as np
from numpy.typing import ArrayLike

from equiview.arrays import Floats
from equiview.geometry import make_poses, unit


def look_at(eye: ArrayLike, target: ArrayLike, roll: ArrayLike = 0.0) -> Floats:
    """Poses (..., 4, 4) at `eye` (..., 3) that face `target`, turned by `roll` degrees about that direction."""
    eyes, targets = np.broadcast_arrays(np.asarray(eye, np.float64), np.asarray(target, np.float64))
    forward = unit(targets - eyes)
    level = np.cross(forward, [0, 0, 1])
    level = unit(np.where(np.linalg.norm(level, axis=-1, keepdims=True) < 1e-9, [1, 0, 0], level))
    angle = np.radians(np.asarray(roll, np.float64))[..., None]
    right = np.cos(angle) * level + np.sin(angle) * np.cross(forward, level)
    return make_poses(np.stack([right, np.cross(forward, right), forward], -1), eyes)


def orbit(count: int, radius: float = 5.0, elevation: float = 32.0, arc: float = 360.0, seed: int = 0) -> Floats:
    """Poses (count, 4, 4) that circle the origin over `arc` degrees, as unsteadily as a hand-held camera."""
    rng = np.random.default_rng(seed)
    azimuth = np.radians(arc * (np.arange(count) - (count - 1) / 2) / count - 90)
    pitch = np.radians(elevation + rng.uniform(-4, 4, count))
    outward = np.c_[np.cos(pitch) * np.cos(azimuth), np.cos(pitch) * np.sin(azimuth), np.sin(pitch)]
    eyes = radius * rng.uniform(0.95, 1.05, (count, 1)) * outward
    return look_at(eyes, radius * rng.uniform(-0.03, 0.03, (count, 3)), rng.uniform(-3, 3, count))


def walk(
    count: int, start: ArrayLike = (-1.2, -0.8, 1.4), end: ArrayLike = (1.2, 0.2, 1.4), pan: float = 0.0, seed: int = 0
) -> Floats:
    """Poses (count, 4, 4) of a swaying walk that sets out facing ahead, and turns left by `pan` degrees on the way."""
    rng = np.random.default_rng(seed)
    first, last = np.array([start, end], np.float64)
    stride = last - first
    eyes = np.linspace(first, last, count) + np.linalg.norm(stride) * rng.uniform(-0.015, 0.015, (count, 3))
    heading = np.arctan2(stride[1], stride[0]) + np.radians(np.linspace(0, pan, count) + rng.uniform(-2, 2, count))
    ahead = np.c_[np.cos(heading), np.sin(heading), rng.uniform(-0.3, -0.2, count)]
    return look_at(eyes, eyes + ahead, rng.uniform(-2, 2, count))
