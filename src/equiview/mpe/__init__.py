"""Multi-perspective embedding: the one solver, and the perspectives that plug into it. Knows no images or files."""

from equiview.mpe.problem import BLOCK, Estimate, Linearization, Perspective, Prior, Problem
from equiview.mpe.solver import Solution, SolverOptions, solve

__all__ = [
    "BLOCK",
    "Estimate",
    "Linearization",
    "Perspective",
    "Prior",
    "Problem",
    "Solution",
    "SolverOptions",
    "solve",
]
