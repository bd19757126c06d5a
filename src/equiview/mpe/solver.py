"""Levenberg-Marquardt with a robust loss, and with the points eliminated from each step."""

from dataclasses import dataclass

import numpy as np

from equiview.mpe.layout import Layout
from equiview.mpe.normal_equations import NormalEquations, cost
from equiview.mpe.problem import Estimate, Problem

_LEAST_DAMPING, _MOST_DAMPING = 1e-11, 1e4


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
    converged: bool


def solve(problem: Problem, start: Estimate, options: SolverOptions | None = None) -> Solution:
    """Descend from `start` to a local minimum of the problem's cost."""
    options = options or SolverOptions()
    layout = Layout(problem, start)
    estimate = _with_refitted_points(layout, start) if options.refit_points else start
    current, damping = cost(layout, estimate), options.damping
    for steps in range(options.steps):
        equations = NormalEquations(layout, estimate)
        while True:
            candidate = _advance(equations, estimate, damping, options.refit_points)
            reached = np.inf if candidate is None else cost(layout, candidate)
            if candidate is not None and reached <= current:
                break
            damping = max(10 * damping, 1e-7)
            if damping > _MOST_DAMPING or reached - current <= options.tolerance * current:
                return Solution(estimate, current, steps, True)
        del equations  # Two of them at once would double the peak memory.
        settled = current - reached <= options.tolerance * current
        estimate, current, damping = candidate, reached, max(damping / 10, _LEAST_DAMPING)
        if settled:
            return Solution(estimate, current, steps + 1, True)
    return Solution(estimate, current, options.steps, False)


def _advance(equations: NormalEquations, estimate: Estimate, damping: float, refit: bool) -> Estimate | None:
    try:
        # Depth is a point's softest direction by orders of magnitude, so points get far less damping than blocks.
        step = equations.step(damping, 0.0 if refit else damping / 100)
    except np.linalg.LinAlgError:
        return None
    moved = Estimate(estimate.blocks + step.blocks, estimate.points + step.points)
    return _with_refitted_points(equations.layout, moved) if refit else moved


def _with_refitted_points(layout: Layout, estimate: Estimate) -> Estimate:
    equations = NormalEquations(layout, estimate)
    step = equations.point_step(equations.point_covariances(), np.zeros_like(estimate.blocks))
    return Estimate(estimate.blocks, estimate.points + step)
