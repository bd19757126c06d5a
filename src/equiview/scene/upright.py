"""Which way is up, judged from how people hold cameras, and from floors and walls."""

import numpy as np

from equiview.arrays import Floats
from equiview.geometry import unit

# Beside level horizons, which decide wherever the cameras face several ways, these weaker habits break ties:
_LEVEL_SURFACES = 0.1  # surfaces that are nearly level or plumb are exactly so,
_LEVEL_PATH = 0.01  # cameras move more sideways than up and down,
_UPRIGHT_IMAGE = 0.003  # the top of a picture is up,
_LEVEL_GAZE = 0.0003  # and, failing all that, they look at the horizon.
_TYPICAL_ROLL = 0.15  # Radians. Photos that are tilted much more than this count little,
_TYPICAL_SLOPE = 0.25  # and so do surfaces that slope much more than this.
_SAMPLE, _NEIGHBOURS = 2000, 20


def estimate_up(world_from_camera: Floats, points: Floats | None = None) -> Floats:
    """The unit vector of up for cameras (N, 4, 4) and the points that they see, whatever their order.

    Photos may be upside down, may look straight down, and may all lie on their sides around a turntable.
    """
    right, down, forward, centres = world_from_camera[:, :3].transpose(2, 0, 1)
    offsets, top = centres - centres.mean(0), -down.mean(0)
    path = offsets.T @ offsets / max(np.sum(offsets**2), 1e-300)
    habits = _LEVEL_PATH * path - _UPRIGHT_IMAGE * np.outer(top, top) + _LEVEL_GAZE * forward.T @ forward / len(forward)
    normals = np.zeros((0, 3)) if points is None else _normals(points)
    level, (cost, up) = right, _normal_to(right, habits, unit(top))
    if np.linalg.norm(top) < 0.5:  # The pictures do not agree on a top, so their sides may be it.
        sideways_cost, sideways = _normal_to(down, habits, unit(right.mean(0)))
        level, up = (down, sideways) if sideways_cost + _UPRIGHT_IMAGE < cost else (right, up)
    for _ in range(10 if len(normals) else 0):
        flatness = (unit(normals) @ up) ** 2
        as_wall, as_floor = (np.exp(-square / _TYPICAL_SLOPE**2) for square in (flatness, 1 - flatness))
        surfaces = ((as_wall - as_floor) * normals.T) @ normals / len(normals)
        _, up = _normal_to(level, habits + _LEVEL_SURFACES * surfaces, up)
    # Most pictures are the right way up, and cameras look down more often than up.
    return up if up @ (top - 0.3 * forward.mean(0)) >= 0 else -up


def level_rotation(up: Floats, world_from_camera: Floats) -> Floats:
    """The rotation that turns `up` to +Z, and the cameras' mean heading to +Y."""
    heading = np.sum(np.cross(up, world_from_camera[:, :3, 0]), axis=0)  # Defined for downward cameras too.
    if np.linalg.norm(heading) < 1e-9:
        heading = np.cross(up, np.eye(3)[np.argmin(np.abs(up))])
    return np.stack([np.cross(unit(heading), up), unit(heading), up])


def _normals(points: Floats) -> Floats:
    """Normals around a sample of the points, whose lengths fall from 1 to 0 as the surface gets rougher."""
    if len(points) < 5 * _NEIGHBOURS:
        return np.zeros((0, 3))
    from scipy.spatial import KDTree

    ranked = np.argsort(np.sum((points - points.mean(0)) ** 2, axis=1))  # The same in any frame and order.
    sample = points[ranked[:: len(points) // _SAMPLE + 1]]
    patches = sample[KDTree(sample).query(sample, _NEIGHBOURS)[1]]
    patches = patches - patches.mean(1, keepdims=True)
    spreads, axes = np.linalg.eigh(patches.swapaxes(1, 2) @ patches)
    return axes[..., 0] * np.exp(-5 * spreads[:, :1] / np.maximum(spreads[:, 1:2], 1e-300))


def _normal_to(axes: Floats, habits: Floats, guess: Floats) -> tuple[float, Floats]:
    """The direction most nearly perpendicular to most of `axes` (N, 3), and its cost."""
    for _ in range(10):
        weights = 1 / (1 + (axes @ guess / _TYPICAL_ROLL) ** 2)
        costs, directions = np.linalg.eigh((weights * axes.T) @ axes / len(axes) + habits)
        guess = directions[:, 0]
    return float(costs[0]), guess
