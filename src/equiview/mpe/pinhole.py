"""The pinhole perspective: views observe rays through a lens, and solving is bundle adjustment.

A lens block holds the `LensTerm`s. A pose block is the rotation vector of `camera_from_world`, then where the view's
*pivot* lies in the camera's frame. The pivot is any fixed place, best the middle of what the view sees: a camera that
swings around its subject or backs off while zooming in then moves along a straight line in its parameters.
"""

from dataclasses import replace
from enum import IntEnum

import numpy as np
from scipy.spatial.transform import Rotation

from equiview.arrays import Floats, Ints
from equiview.geometry import Camera, invert_poses, make_poses, transform_points
from equiview.mpe.problem import BLOCK, Estimate, Linearization, Perspective
from equiview.mpe.rotation_vectors import rotations_and_jacobians
from equiview.parallel import kernel
from equiview.tracks import Tracks

ORIGIN = np.zeros(3)
BEHIND = 1e6  # The residual, in pixels, of a point behind its camera. It has no gradient.


class LensTerm(IntEnum):
    FOCAL = 0
    ASPECT = 1
    CX = 2
    CY = 3
    K1 = 4
    K2 = 5


def pose_blocks(world_from_camera: Floats, pivots: Floats = ORIGIN) -> Floats:
    camera_from_world = invert_poses(world_from_camera)
    rotation_vectors = Rotation.from_matrix(camera_from_world[:, :3, :3]).as_rotvec()
    return np.hstack([rotation_vectors, transform_points(camera_from_world, pivots)])


def block_poses(blocks: Floats, pivots: Floats = ORIGIN) -> Floats:
    """`world_from_camera` (N, 4, 4) from pose blocks."""
    world_from_camera = invert_poses(make_poses(rotations_and_jacobians(blocks)[0], blocks[:, 3:]))
    world_from_camera[:, :3, 3] += pivots
    return world_from_camera


def lens_block(camera: Camera) -> Floats:
    """Tangential distortion is never solved for, and so is no part of a block."""
    return np.array([camera.fx, camera.fy / camera.fx, camera.cx, camera.cy, camera.k1, camera.k2])


def with_lens(camera: Camera, block: Floats) -> Camera:
    focal, aspect, cx, cy, k1, k2 = block.tolist()
    return replace(camera, fx=focal, fy=focal * aspect, cx=cx, cy=cy, k1=k1, k2=k2)


class Pinhole(Perspective):
    """Tracks in pixels. View `v` has the pose block `v`, and the lens block `lens_blocks[v]`."""

    def __init__(
        self,
        tracks: Tracks,
        lens_blocks: Ints,
        loss_scale: float | None = None,
        pivots: Floats = ORIGIN,
        tangential: Floats | None = None,
    ) -> None:
        self.view, self.point, self.xy, self.weight = tracks.view, tracks.point, tracks.xy, tracks.weight
        self.view_blocks = np.column_stack([np.arange(len(lens_blocks)), lens_blocks])
        self.loss_scale, self.pivots = loss_scale, np.zeros((len(lens_blocks), 3)) + pivots
        self.tangential = np.zeros((len(lens_blocks), 2)) if tangential is None else tangential  # Each view's p1, p2.

    def residuals(self, estimate: Estimate, rows: Ints) -> Floats:
        return self._evaluate(estimate, rows, 0).residuals

    def linearize(self, estimate: Estimate, rows: Ints) -> Linearization:
        return self._evaluate(estimate, rows, len(rows))

    def _evaluate(self, estimate: Estimate, rows: Ints, derivatives: int) -> Linearization:
        model = Linearization(
            np.empty((len(rows), 2)), np.zeros((derivatives, 2, 3)), np.zeros((derivatives, 2, 2 * BLOCK))
        )
        poses, lenses = estimate.blocks[self.view_blocks[:, 0]], estimate.blocks[self.view_blocks[:, 1]]
        lenses = np.hstack([lenses, self.tangential])
        observed = rows, self.view, self.point, self.xy
        _project(*observed, *rotations_and_jacobians(poses), poses, self.pivots, lenses, estimate.points, *model)
        return model


@kernel
def _project(
    rows: Ints,
    view: Ints,
    point: Ints,
    xy: Floats,
    rotations: Floats,
    turns: Floats,
    poses: Floats,
    pivots: Floats,
    lenses: Floats,
    points: Floats,
    residuals: Floats,
    by_point: Floats,
    by_blocks: Floats,
) -> None:
    for i, row in enumerate(rows):
        n, p = view[row], point[row]
        dx, dy, dz = points[p, 0] - pivots[n, 0], points[p, 1] - pivots[n, 1], points[p, 2] - pivots[n, 2]
        rx = rotations[n, 0, 0] * dx + rotations[n, 0, 1] * dy + rotations[n, 0, 2] * dz
        ry = rotations[n, 1, 0] * dx + rotations[n, 1, 1] * dy + rotations[n, 1, 2] * dz
        rz = rotations[n, 2, 0] * dx + rotations[n, 2, 1] * dy + rotations[n, 2, 2] * dz
        x, y, z = rx + poses[n, 3], ry + poses[n, 4], rz + poses[n, 5]
        if not z > 1e-3 * (abs(x) + abs(y)):
            residuals[i, 0], residuals[i, 1] = BEHIND, 0.0
            continue
        fx, aspect, k1, k2 = lenses[n, 0], lenses[n, 1], lenses[n, 4], lenses[n, 5]
        u, v = x / z, y / z
        r2 = u * u + v * v
        radial, slope = 1 + r2 * (k1 + r2 * k2), 2 * k1 + 4 * k2 * r2
        for axis in range(2):
            stretch, w, other = (aspect, v, u) if axis else (1.0, u, v)
            focal, own_p, other_p = fx * stretch, lenses[n, BLOCK + 1 - axis], lenses[n, BLOCK + axis]
            distorted = radial * w + own_p * (r2 + 2 * w * w) + 2 * other_p * w * other
            residuals[i, axis] = focal * distorted + lenses[n, 2 + axis] - xy[row, axis]
            if len(by_point) == 0:
                continue
            # The gradient with respect to the point in the camera's frame.
            along = focal * (slope * w * w + radial + 6 * own_p * w + 2 * other_p * other) / z
            across = focal * (slope * w * other + 2 * own_p * other + 2 * other_p * w) / z
            gx, gy = (across, along) if axis else (along, across)
            gz = -(gx * u + gy * v)
            tx, ty, tz = ry * gz - rz * gy, rz * gx - rx * gz, rx * gy - ry * gx
            for k in range(3):
                by_point[i, axis, k] = gx * rotations[n, 0, k] + gy * rotations[n, 1, k] + gz * rotations[n, 2, k]
                by_blocks[i, axis, k] = tx * turns[n, 0, k] + ty * turns[n, 1, k] + tz * turns[n, 2, k]
            by_blocks[i, axis, 3], by_blocks[i, axis, 4], by_blocks[i, axis, 5] = gx, gy, gz
            by_blocks[i, axis, BLOCK] = stretch * distorted
            by_blocks[i, axis, BLOCK + 1] = axis * fx * distorted
            by_blocks[i, axis, BLOCK + 2 + axis] = 1.0
            by_blocks[i, axis, BLOCK + 4] = focal * w * r2
            by_blocks[i, axis, BLOCK + 5] = focal * w * r2 * r2
