"""The orthographic perspective, and the affine one from which it starts.

Both describe a view by a camera (2, 4) that sees the point x at `camera @ (x, 1)`. A camera of NaN has no observations.
"""

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.geometry import unit
from equiview.mpe.problem import BLOCK, Estimate, Linearization, Perspective
from equiview.mpe.rotation_vectors import rotations_and_jacobians
from equiview.parallel import kernel
from equiview.tracks import Tracks

# A view's block: its turn away from the starting camera, its shift in the image, and the logarithm of its zoom.
TILT, ROLL, SHIFT, ZOOM = [0, 1], [2], [3, 4], [5]


def view_directions(cameras: Floats) -> Floats:
    """The unit vectors (views, 3) along which cameras, or their linear parts, look."""
    return unit(np.cross(cameras[:, 0, :3], cameras[:, 1, :3]))


def view_scales(cameras: Floats) -> Floats:
    return np.linalg.norm(cameras[:, :, :3], axis=(1, 2)) / np.sqrt(2)


def view_frames(cameras: Floats) -> Floats:
    """Each camera's two rows, and below them its direction at the same scale: (views, 3, 3)."""
    depth = view_directions(cameras) * view_scales(cameras)[:, None]
    return np.concatenate([cameras[:, :, :3], depth[:, None]], axis=1)


class Orthographic(Perspective):
    """Views that are `cameras`, turned, shifted and zoomed by their blocks.

    With `converging`, one more block starts with κ, and images are divided by 1 + κ·depth. That is a pinhole of focal
    length 1/κ, but unlike one it passes smoothly through the orthographic view (κ = 0) to the mirrored shape (κ < 0).
    """

    def __init__(
        self, tracks: Tracks, cameras: Floats, loss_scale: float | None = None, converging: bool = False
    ) -> None:
        self.view, self.point, self.xy, self.weight = tracks.view, tracks.point, tracks.xy, tracks.weight
        self.loss_scale, self.converging = loss_scale, converging
        views = np.arange(len(cameras))
        self.view_blocks = np.column_stack([views, np.full_like(views, len(views))]) if converging else views[:, None]
        self.frames = view_frames(cameras)
        self.start = np.zeros((len(views) + converging, BLOCK))
        self.start[: len(views), SHIFT] = np.nan_to_num(cameras[:, :, 3])

    def cameras(self, blocks: Floats) -> Floats:
        return np.concatenate([self._frames(blocks)[0][:, :2], blocks[: len(self.frames), SHIFT, None]], axis=2)

    def residuals(self, estimate: Estimate, rows: Ints) -> Floats:
        return self._evaluate(estimate, rows, 0).residuals

    def linearize(self, estimate: Estimate, rows: Ints) -> Linearization:
        return self._evaluate(estimate, rows, len(rows))

    def _frames(self, blocks: Floats) -> tuple[Floats, Floats]:
        blocks = blocks[: len(self.frames)]
        rotations, turns = rotations_and_jacobians(blocks)
        return np.exp(blocks[:, ZOOM, None].clip(-30, 30)) * rotations @ self.frames, turns

    def _evaluate(self, estimate: Estimate, rows: Ints, derivatives: int) -> Linearization:
        width = BLOCK * self.view_blocks.shape[1]
        model = Linearization(
            np.empty((len(rows), 2)), np.empty((derivatives, 2, 3)), np.zeros((derivatives, 2, width))
        )
        convergence = float(estimate.blocks[-1, 0]) if self.converging else 0.0
        observed = rows, self.view, self.point, self.xy
        _project(*observed, *self._frames(estimate.blocks), estimate.blocks, convergence, estimate.points, *model)
        return model


class Affine(Perspective):
    """Views whose eight numbers are all free. Blocks `2v` and `2v + 1` start with the rows of view `v`'s camera."""

    def __init__(self, tracks: Tracks, cameras: Floats, loss_scale: float | None = None) -> None:
        self.view, self.point, self.xy, self.weight = tracks.view, tracks.point, tracks.xy, tracks.weight
        self.loss_scale = loss_scale
        self.view_blocks = np.arange(2 * len(cameras)).reshape(-1, 2)
        self.start = np.zeros((2 * len(cameras), BLOCK))
        self.start[:, :4] = cameras.reshape(-1, 4)

    def cameras(self, blocks: Floats) -> Floats:
        return blocks[:, :4].reshape(-1, 2, 4).copy()

    def residuals(self, estimate: Estimate, rows: Ints) -> Floats:
        cameras = self.cameras(estimate.blocks)[self.view[rows]]
        return images(cameras, estimate.points[self.point[rows]]) - self.xy[rows]

    def linearize(self, estimate: Estimate, rows: Ints) -> Linearization:
        by_blocks = np.zeros((len(rows), 2, 2 * BLOCK))
        by_blocks[:, 0, :3] = by_blocks[:, 1, BLOCK : BLOCK + 3] = estimate.points[self.point[rows]]
        by_blocks[:, 0, 3] = by_blocks[:, 1, BLOCK + 3] = 1
        by_point = self.cameras(estimate.blocks)[:, :, :3].take(self.view[rows], axis=0)
        return Linearization(self.residuals(estimate, rows), by_point, by_blocks)


def images(cameras: Floats, points: Floats) -> Floats:
    """Where each of the cameras (N, 2, 4) sees its own one of the points (N, 3)."""
    return np.einsum("nij,nj->ni", cameras[:, :, :3], points) + cameras[:, :, 3]


@kernel
def _project(
    rows: Ints,
    view: Ints,
    point: Ints,
    xy: Floats,
    frames: Floats,
    turns: Floats,
    blocks: Floats,
    convergence: float,
    points: Floats,
    residuals: Floats,
    by_point: Floats,
    by_blocks: Floats,
) -> None:
    for i, row in enumerate(rows):
        n, p = view[row], point[row]
        x = frames[n, 0, 0] * points[p, 0] + frames[n, 0, 1] * points[p, 1] + frames[n, 0, 2] * points[p, 2]
        y = frames[n, 1, 0] * points[p, 0] + frames[n, 1, 1] * points[p, 1] + frames[n, 1, 2] * points[p, 2]
        z = frames[n, 2, 0] * points[p, 0] + frames[n, 2, 1] * points[p, 1] + frames[n, 2, 2] * points[p, 2]
        shrink = 1 / (1 + convergence * z)
        for axis in range(2):
            image = ((y if axis else x) + blocks[n, 3 + axis]) * shrink
            residuals[i, axis] = image - xy[row, axis]
            if len(by_point) == 0:
                continue
            # The gradient with respect to the point in the view's frame.
            gx, gy, gz = (1 - axis) * shrink, axis * shrink, -convergence * image * shrink
            tx, ty, tz = y * gz - z * gy, z * gx - x * gz, x * gy - y * gx
            for k in range(3):
                by_point[i, axis, k] = gx * frames[n, 0, k] + gy * frames[n, 1, k] + gz * frames[n, 2, k]
                by_blocks[i, axis, k] = tx * turns[n, 0, k] + ty * turns[n, 1, k] + tz * turns[n, 2, k]
            by_blocks[i, axis, 3 + axis] = shrink
            by_blocks[i, axis, 5] = gx * x + gy * y + gz * z
            if by_blocks.shape[2] > BLOCK:
                by_blocks[i, axis, BLOCK] = -z * image * shrink
