"""Rotations as the solver stores them."""

import numpy as np

from equiview.arrays import Floats
from equiview.parallel import kernel


@kernel
def rotations_and_jacobians(blocks: Floats) -> tuple[Floats, Floats]:
    """For the rotation vector ω that starts each block, R(ω) and the J with R(ω + δ) ≈ R(J δ) R(ω), each (N, 3, 3)."""
    rotations, jacobians = np.empty((len(blocks), 3, 3)), np.empty((len(blocks), 3, 3))
    for n in range(len(blocks)):
        x, y, z = blocks[n, 0], blocks[n, 1], blocks[n, 2]
        square = x * x + y * y + z * z
        if square < 1e-8:  # The series' next terms are below rounding.
            a, b, c = 1 - square / 6, 1 / 2 - square / 24, 1 / 6
        else:
            angle = np.sqrt(square)
            a, b = np.sin(angle) / angle, 2 * np.sin(angle / 2) ** 2 / square
            c = (1 - a) / square
        cross = ((0.0, -z, y), (z, 0.0, -x), (-y, x, 0.0))
        for i in range(3):
            for j in range(3):
                identity = 1.0 if i == j else 0.0
                cross_squared = blocks[n, i] * blocks[n, j] - square * identity
                rotations[n, i, j] = identity + a * cross[i][j] + b * cross_squared
                jacobians[n, i, j] = identity + b * cross[i][j] + c * cross_squared
    return rotations, jacobians
