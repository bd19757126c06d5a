"""Affine and orthographic fits, put to the solver and read back."""

from dataclasses import dataclass

import numpy as np

from equiview.arrays import Floats
from equiview.embedding.consensus import Consensus, find_consensus
from equiview.mpe import Estimate, Problem, Solution, SolverOptions, solve
from equiview.mpe.orthographic import ROLL, SHIFT, TILT, ZOOM, Affine, Orthographic
from equiview.tracks import Tracks

LOSS_SCALE = 3.0  # Times the noise.


@dataclass(frozen=True)
class Freedom:
    """A kind of view, and the columns of its blocks that the data decide."""

    perspective: type[Affine] | type[Orthographic]
    columns: list[int]

    def problem(self, tracks: Tracks, cameras: Floats, loss_scale: float | None) -> tuple[Problem, Floats]:
        """The problem, and the blocks that stand for `cameras`."""
        perspective = self.perspective(tracks, cameras, loss_scale)
        free = np.zeros(perspective.start.shape, bool)
        free[:, self.columns] = True
        return Problem([perspective], free), perspective.start


AFFINE = Freedom(Affine, [0, 1, 2, 3])
SCALED = Freedom(Orthographic, TILT + ROLL + SHIFT + ZOOM)
RIGID = Freedom(Orthographic, TILT + ROLL + SHIFT)
KNOWN_DIRECTION = Freedom(Orthographic, ROLL + SHIFT)
KNOWN_PROJECTION = Freedom(Orthographic, SHIFT)


def refine(tracks: Tracks, fit: Consensus, freedom: Freedom, rounds: int = 3) -> Consensus:
    """Fit the cameras to the observations that are kept, choose those again, and repeat while that changes much."""
    for _ in range(rounds):
        if fit.exact or not fit.kept.any():
            break
        cameras = fit_cameras(tracks[fit.kept], fit.cameras, fit.points, freedom, LOSS_SCALE * fit.noise)
        earlier, fit = fit, find_consensus(tracks, cameras, len(fit.points), fit.noise)
        if np.mean(fit.kept != earlier.kept) < 0.005 and fit.noise > 0.8 * earlier.noise:
            break
    return fit


def fit_cameras(
    tracks: Tracks, cameras: Floats, points: Floats, freedom: Freedom, loss_scale: float | None, steps: int = 12
) -> Floats:
    """Variable projection: the points are eliminated exactly, which converges from far worse cameras."""
    problem, blocks = freedom.problem(tracks, cameras, loss_scale)
    solution = solve(problem, Estimate(blocks, points), SolverOptions(steps, 1e-3, 1e-6, refit_points=True))
    return solved_cameras(problem, solution)


def solved_cameras(problem: Problem, solution: Solution) -> Floats:
    (perspective,) = problem.perspectives
    assert isinstance(perspective, Affine | Orthographic)
    return perspective.cameras(solution.estimate.blocks)


def misfit(squares: Floats, noise: float) -> float:
    """A cost by which fits to the same observations compare: about χ² for small errors, and capped for large ones."""
    scale = LOSS_SCALE * noise
    return float(LOSS_SCALE**2 * np.log1p(np.fmin(squares / scale**2, 10)).sum())
