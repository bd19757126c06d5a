"""Levenberg-Marquardt with a robust loss, and with the points eliminated from each step."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equiview.mpe.layout import Layout
from equiview.mpe.normal_equations import NormalEquations, cost
from equiview.mpe.problem import Estimate, Problem

_LEAST_DAMPING, _MOST_DAMPING = 1e-11, 1e4
_ACROSS = 1e-3  # The damping of a correction.
_CORRECTIONS = 2


@dataclass(frozen=True)
class SolverOptions:
    steps: int = 50
    tolerance: float = 1e-6  # Stop once a step changes the cost by less than this share of it.
    damping: float = 1e-4  # At the first step, relative to the Hessian's diagonal.
    # Leave the points undamped and fit them again after every step. For residuals that are linear in the points this
    # is variable projection, which converges from far worse starts.
    refit_points: bool = False


@dataclass(frozen=True, eq=False)
class Solution:
    estimate: Estimate
    cost: float
    steps: int


def solve(problem: Problem, start: Estimate, options: SolverOptions | None = None) -> Solution:
    """Descend from `start` to a local minimum of the problem's cost."""
    options = options or SolverOptions()
    layout = Layout(problem, start)
    estimate = _with_refitted_points(layout, start) if options.refit_points else start
    best, damping = _Trial(estimate, cost(layout, estimate)), options.damping
    for steps in range(options.steps):
        equations = NormalEquations(layout, best.estimate)
        while (trial := _corrected_step(equations, best, damping, options)).cost > best.cost:
            damping = max(10 * damping, 1e-7)
            if damping > _MOST_DAMPING or trial.cost - best.cost <= options.tolerance * best.cost:
                return Solution(*best, steps)
        del equations  # Freed before the next ones are made.
        if best.cost - trial.cost <= options.tolerance * best.cost:
            return Solution(*trial, steps + 1)
        best, damping = trial, max(damping / 10, _LEAST_DAMPING)
    return Solution(*best, options.steps)


class _Trial(NamedTuple):
    estimate: Estimate
    cost: float


def _corrected_step(equations: NormalEquations, start: _Trial, damping: float, options: SolverOptions) -> _Trial:
    """A step, pulled back to the floor of the valley if it has climbed the side.

    Where the focal length trades against depth, the cost has a long, narrow and curved valley. A straight step along
    it fails unless it is tiny; a long one followed by a well-damped one, which moves only across, succeeds.
    """
    trial = _step(equations, start.estimate, damping, options)
    for _ in range(_CORRECTIONS):
        if damping >= _ACROSS or not (1 + options.tolerance) * start.cost < trial.cost < np.inf:
            break
        trial = _step(NormalEquations(equations.layout, trial.estimate), trial.estimate, _ACROSS, options)
    return trial


def _step(equations: NormalEquations, estimate: Estimate, damping: float, options: SolverOptions) -> _Trial:
    try:
        # Depth is a point's softest direction by orders of magnitude, so points get far less damping than blocks.
        step = equations.step(damping, 0.0 if options.refit_points else damping / 100)
    except np.linalg.LinAlgError:
        return _Trial(estimate, np.inf)
    moved = Estimate(estimate.blocks + step.blocks, estimate.points + step.points)
    moved = _with_refitted_points(equations.layout, moved) if options.refit_points else moved
    return _Trial(moved, float(np.nan_to_num(cost(equations.layout, moved), nan=np.inf, posinf=np.inf)))


def _with_refitted_points(layout: Layout, estimate: Estimate) -> Estimate:
    equations = NormalEquations(layout, estimate)
    step = equations.point_step(equations.point_covariances(), np.zeros_like(estimate.blocks))
    return Estimate(estimate.blocks, estimate.points + step)
