"""The point-map perspective: views observe 3D points, each in a frame and a unit of its own.

A view has a pose block like a pinhole's, so that one camera can be both, and a scale block that starts with the
logarithm of its unit in the world's. Residuals are in the view's unit: shrinking the world gains nothing.
"""

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.mpe.pinhole import ORIGIN
from equiview.mpe.problem import BLOCK, Estimate, Linearization, Perspective
from equiview.mpe.rotation_vectors import rotations_and_jacobians

SCALE_TERMS = np.arange(BLOCK) == 0  # The part of a scale block that is used.


class PointMap(Perspective):
    """View `view[i]` has point `point[i]` at `xyz[i]`. Each row of `view_blocks` names a pose and a scale block."""

    def __init__(
        self,
        view: Ints,
        point: Ints,
        xyz: Floats,
        weight: Floats,
        view_blocks: Ints,
        loss_scale: float | None = None,
        pivots: Floats = ORIGIN,
    ) -> None:
        self.view, self.point, self.xyz, self.weight = view, point, xyz, weight
        self.view_blocks, self.loss_scale, self.pivots = (
            view_blocks,
            loss_scale,
            np.zeros((len(view_blocks), 3)) + pivots,
        )

    def residuals(self, estimate: Estimate, rows: Ints) -> Floats:
        _, _, turned, shift = self._motions(estimate, rows)
        return turned + shift - self.xyz[rows]

    def linearize(self, estimate: Estimate, rows: Ints) -> Linearization:
        by_point, turns, turned, shift = self._motions(estimate, rows)
        by_blocks = np.zeros((len(rows), 3, 2 * BLOCK))
        by_blocks[:, :, :3] = np.cross(turns, turned[:, :, None], axis=1)
        by_blocks[:, :, 3:BLOCK] = np.eye(3) * np.linalg.norm(by_point[:, :1], axis=2, keepdims=True)
        by_blocks[:, :, BLOCK] = -(turned + shift)
        return Linearization(turned + shift - self.xyz[rows], by_point, by_blocks)

    def _motions(self, estimate: Estimate, rows: Ints) -> tuple[Floats, Floats, Floats, Floats]:
        """For each row, its view's scaled rotation and that's Jacobian, and the two parts of its prediction."""
        view, poses = self.view[rows], estimate.blocks[self.view_blocks[:, 0]]
        shrink = np.exp(-estimate.blocks[self.view_blocks[:, 1], :1])
        rotations, turns = rotations_and_jacobians(poses)
        linear = (shrink[:, None] * rotations)[view]
        turned = np.einsum("nij,nj->ni", linear, estimate.points[self.point[rows]] - self.pivots[view])
        return linear, turns[view], turned, (shrink * poses[:, 3:])[view]
