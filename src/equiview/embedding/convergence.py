"""Whether tracks show perspective, and for which of the two mirrored shapes: an orthographic fit with one more term."""

from dataclasses import dataclass

import numpy as np

from equiview.arrays import Floats
from equiview.embedding.consensus import Consensus
from equiview.embedding.refinement import LOSS_SCALE
from equiview.mpe import Estimate, Problem, SolverOptions, solve
from equiview.mpe.layout import Layout
from equiview.mpe.normal_equations import NormalEquations
from equiview.mpe.orthographic import Orthographic
from equiview.tracks import Tracks

_SIGNIFICANT = 6.0  # Standard deviations.


@dataclass(frozen=True, eq=False)
class Convergence:
    cameras: Floats  # (views, 2, 4), for the shape that is not mirrored.
    focal: float
    significant: bool
    mirrored: bool  # Whether the orthographic fit had the mirrored shape.


def find_convergence(tracks: Tracks, fit: Consensus, overcount: float) -> Convergence:
    """Both mirrors are tried at once, since they differ only in the sign of the term."""
    perspective = Orthographic(tracks[fit.kept], fit.cameras, LOSS_SCALE * fit.noise, converging=True)
    free = np.ones(perspective.start.shape, bool)
    free[-1, 1:] = False
    problem = Problem([perspective], free)
    estimate = solve(problem, Estimate(perspective.start, fit.points), SolverOptions(25, 2e-3, 1e-6)).estimate
    layout, term = Layout(problem, estimate), float(estimate.blocks[-1, 0])
    try:
        variance = NormalEquations(layout, estimate).covariance(layout.unknown[-1, :1]).item()
    except np.linalg.LinAlgError:
        variance = np.inf
    significant = 0 < variance * overcount * (_SIGNIFICANT * fit.noise) ** 2 < term**2
    cameras = perspective.cameras(estimate.blocks)
    cameras[:, :, 2] *= np.copysign(1, term)
    return Convergence(cameras, 1 / max(abs(term), 1e-3), bool(significant), term < 0)
