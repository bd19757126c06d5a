"""3DMPE's descent on the stress: gradient steps on random groups of points, with adaptive step sizes.

The fixed step sizes and the tolerance suit distances of about 1.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np

from equiview.arrays import Floats
from equiview.mpe.stress import Distances, Stress, stress


@dataclass(frozen=True)
class DescentOptions:
    steps: int = 300
    tolerance: float = 1e-4  # Stop when the RMS misfit of a pair, or the RMS of the gradient, falls below it.
    group_size: int | None = None  # Each step uses only pairs within random groups of this size. None: all pairs.
    seed: int = 0
    cautious: bool = False  # See `AdaptiveSteps`.


@dataclass(frozen=True, eq=False)
class Descent:
    points: Floats
    projections: Floats
    rms: float  # Of the misfit of the pairs that its last step used.


def descend(
    views: Sequence[Distances],
    points: Floats,
    projections: Floats,
    moving: Literal["points", "projections", "both"],
    options: DescentOptions,
) -> Descent:
    """Lower the stress. The steps may also raise it, so with all pairs in use the best one is returned."""
    rng = np.random.default_rng(options.seed)
    groups = 1 if options.group_size is None else max(1, len(points) // options.group_size)
    point_steps, projection_steps = AdaptiveSteps(1.0, options.cautious), AdaptiveSteps(0.01, options.cautious)
    best = Descent(points, projections, np.inf)
    for _ in range(options.steps + 1):
        current = _grouped_stress(views, points, projections, groups, rng)
        if groups > 1 or current.rms < best.rms:
            best = Descent(points, projections, current.rms)
        # Means over pairs, so that a step of 1 moves a point by about its misfit whatever the size of the problem.
        pairs, slope = max(current.pairs, 1), 0.0
        if moving != "projections":
            gradient: Floats = current.by_points * len(points) / (4 * pairs)
            points, slope = point_steps.take(points, gradient), _rms(gradient)
        if moving != "points":
            gradient = _along_orthonormal(projections, current.by_projections * len(views) / pairs)
            projections = nearest_orthonormal(projection_steps.take(projections, gradient))
            slope = max(slope, _rms(gradient))
        if min(current.rms, slope) < options.tolerance:
            break
    return best


class AdaptiveSteps:
    """Malitsky and Mishchenko's rule, which follows the local curvature.

    3DMPE takes steps twice as long as they do, and lets them fall by a quarter at most. That shakes it out of some
    local minima, but it may never settle in one. `cautious` steps are theirs, and do.
    """

    def __init__(self, size: float, cautious: bool = False) -> None:
        self.size, self.growth = size, 1.0
        self.share, self.least_growth = (0.5, 1e-3) if cautious else (1.0, 0.75)
        self.last: tuple[Floats, Floats] | None = None

    def take(self, position: Floats, gradient: Floats) -> Floats:
        if self.last is not None and (change := _rms(gradient - self.last[1])) > 0:
            size = min(np.sqrt(1 + self.growth) * self.size, self.share * _rms(position - self.last[0]) / change)
            self.growth = max(size / self.size, self.least_growth)
            self.size *= self.growth
        self.last = position, gradient
        return position - self.size * gradient


def nearest_orthonormal(matrices: Floats) -> Floats:
    """The closest matrices (..., rows, columns) whose rows are orthonormal."""
    u, _, vt = np.linalg.svd(matrices, full_matrices=False)
    return u @ vt


def _along_orthonormal(projections: Floats, gradient: Floats) -> Floats:
    """The part of the gradient that the return to orthonormal rows does not undo. It vanishes at a minimum."""
    products = gradient @ projections.mT
    return gradient - (products + products.mT) / 2 @ projections


def _grouped_stress(
    views: Sequence[Distances], points: Floats, projections: Floats, groups: int, rng: np.random.Generator
) -> Stress:
    group = rng.permutation(len(points)) % groups
    parts = [stress([view[group[view.points] == g] for view in views], points, projections) for g in range(groups)]
    return Stress(*map(sum, zip(*parts, strict=True)))  # type: ignore[arg-type]


def _rms(values: Floats) -> float:
    return float(np.sqrt(np.mean(values**2)))
