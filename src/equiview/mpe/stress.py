"""3DMPE's stress: the sum over views k and visible pairs i < j of (Dᵏᵢⱼ − ‖Pᵏxᵢ − Pᵏxⱼ‖)²."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.parallel import kernel


@dataclass(frozen=True, eq=False)
class Distances:
    """One view's distances between the points that it sees."""

    points: Ints  # (n,)
    matrix: Floats  # (n, n), symmetric; NaN on the diagonal and for a pair that was not measured.

    @classmethod
    def between(cls, points: Ints, positions: Floats) -> "Distances":
        from scipy.spatial.distance import cdist

        matrix = cdist(positions, positions)
        np.fill_diagonal(matrix, np.nan)
        return cls(points, matrix)

    def __getitem__(self, chosen: Bools) -> "Distances":
        return self if chosen.all() else Distances(self.points[chosen], self.matrix[np.ix_(chosen, chosen)])


class Stress(NamedTuple):
    total: float
    pairs: int
    by_points: Floats  # (points, 3)
    by_projections: Floats  # Shaped like the projections.

    @property
    def rms(self) -> float:
        return float(np.sqrt(self.total / max(self.pairs, 1)))


def stress(views: Sequence[Distances], points: Floats, projections: Floats) -> Stress:
    """The stress with its gradients. Projections are (views, 2, 3), or (views, 3, 3); points of NaN are left out."""
    total, pairs, by_points, by_projections = 0.0, 0, np.zeros_like(points), np.zeros_like(projections)
    for index, (view, projection) in enumerate(zip(views, projections, strict=True)):
        seen, rank = points[view.points], len(projection)
        image, by_image = np.zeros((3, len(seen))), np.empty((3, len(seen)))
        image[:rank] = projection @ seen.T
        view_total, view_pairs = _sum_pairs(view.matrix, image, by_image)
        total, pairs = total + view_total, pairs + view_pairs
        by_points[view.points] += by_image[:rank].T @ projection
        by_projections[index] = by_image[:rank] @ seen
    return Stress(total, pairs, by_points, by_projections)


@kernel
def _sum_pairs(matrix: Floats, image: Floats, gradient: Floats) -> tuple[float, int]:
    """Visits each pair twice, which leaves the inner loop free of writes and lets it use vector units."""
    total, pairs = 0.0, 0
    for i in range(len(matrix)):
        x, y, z = image[0, i], image[1, i], image[2, i]
        gx = gy = gz = 0.0
        for j in range(len(matrix)):
            dx, dy, dz = x - image[0, j], y - image[1, j], z - image[2, j]
            length = np.sqrt(dx * dx + dy * dy + dz * dz)
            misfit = length - matrix[i, j]
            known = misfit == misfit
            misfit = misfit if known else 0.0
            pull = misfit / (length + 1e-300)
            total, pairs = total + misfit * misfit, pairs + known
            gx += pull * dx if known else 0.0
            gy += pull * dy if known else 0.0
            gz += pull * dz if known else 0.0
        gradient[0, i], gradient[1, i], gradient[2, i] = 2 * gx, 2 * gy, 2 * gz
    return total / 2, pairs // 2


def classical_scaling(matrix: Floats, dimensions: int) -> Floats:
    """Torgerson's positions (n, dimensions) for a complete matrix of distances: exact when such positions exist."""
    from scipy.linalg import eigh

    count, squares = len(matrix), matrix**2
    gram = (squares.mean(0) + squares.mean(1)[:, None] - squares.mean() - squares) / 2
    values, vectors = eigh(gram, subset_by_index=(max(count - dimensions, 0), count - 1), check_finite=False)
    positions = np.zeros((count, dimensions))
    positions[:, : len(values)] = (vectors * np.sqrt(np.maximum(values, 0)))[:, ::-1]
    return positions
