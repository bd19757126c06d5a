"""How far each point may be from where it was placed, given the noise that the fit leaves."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.mpe import Estimate, Linearization, Perspective, Problem
from equiview.mpe.layout import Layout
from equiview.mpe.normal_equations import NormalEquations

_DRAWS = 8
_ROWS, _ROWS_PER_VIEW = 20_000, 200  # Observations from which the views' uncertainty is judged.
_ALIGNED = 4_000
_THIN = 0.03  # A shape is not said to be stretched along an axis on which it has less than this share of its extent.


class Uncertainty(NamedTuple):
    points: Floats  # The RMS distance from each point to its true place; NaN where it has no observation.
    strain: float  # The RMS share by which the shape as a whole is stretched along its least certain direction.


def find_uncertainty(problem: Problem, estimate: Estimate, noise: float) -> Uncertainty:
    """A point errs by its own observations and by the errors of the views, which bend the whole shape.

    The first part is exact, to first order. The second comes from solving the linearised problem for a few draws of
    noise, and taking out the similarity that best explains each, since the frame is arbitrary.
    """
    equations = NormalEquations(Layout(problem, estimate), estimate)
    covariances = equations.point_covariances()
    own = np.einsum("nii->n", covariances)
    anchors = np.flatnonzero(own > 0)[:_ALIGNED]
    trust = 1 / np.sqrt(np.maximum(own[anchors], np.median(own[anchors])))[:, None]
    middle = np.average(estimate.points[anchors], 0, trust[:, 0] ** 2)
    offsets = np.column_stack([estimate.points - middle, np.ones(len(own))])
    to_linear = np.linalg.pinv(trust * offsets[anchors, :3], _THIN) * trust.T
    to_similarity = np.linalg.pinv((trust[:, :, None] * _motions(offsets[anchors])).reshape(-1, 7))

    equations.point_gradient[:] = 0
    shared, strains = np.zeros(len(own)), []
    for blocks in _block_errors(problem, estimate):
        moves = equations.point_step(covariances, blocks)
        moves -= offsets @ (_GENERATORS @ (to_similarity @ (trust * moves[anchors]).ravel()))
        linear = to_linear @ moves[anchors]
        shared += np.einsum("ni,ni->n", moves, moves) / _DRAWS
        strains.append(np.ptp(np.linalg.eigvalsh(linear + linear.T)) / 2)
    strain = noise * np.sqrt(np.mean(np.square(strains))) if strains else np.inf
    return Uncertainty(np.where(own > 0, noise * np.sqrt(own + shared), np.nan), float(strain))


def _block_errors(problem: Problem, estimate: Estimate) -> list[Floats]:
    """How the views would move for draws of noise of variance 1. Empty if the data leave them free."""
    (perspective,) = problem.perspectives
    noisy = _PureNoise(perspective, max(_ROWS, _ROWS_PER_VIEW * len(perspective.view_blocks)))
    estimate = Estimate(estimate.blocks, estimate.points[: noisy.point[-1] + 1])
    prior = problem.prior and replace(problem.prior, mean=estimate.blocks)
    layout = Layout(replace(problem, perspectives=[noisy], prior=prior), estimate)
    try:
        return [NormalEquations(layout, estimate).step(1e-10, 1e-10).blocks * noisy.share**0.5 for _ in range(_DRAWS)]
    except np.linalg.LinAlgError:
        return []


class _PureNoise(Perspective):
    """The first observations of a perspective that is sorted by point, with new noise for residuals each time."""

    def __init__(self, source: Perspective, most: int) -> None:
        count = np.searchsorted(source.point, source.point[:most][-1], "right")
        self.view, self.point, self.weight = source.view[:count], source.point[:count], source.weight[:count]
        self.view_blocks, self.loss_scale = source.view_blocks, None
        self.source, self.share = source, count / len(source.view)
        self.draws: dict[int, np.random.Generator] = {}

    def residuals(self, estimate: Estimate, rows: Ints) -> Floats:
        rng = self.draws.setdefault(rows[0], np.random.default_rng(rows[0]))  # Chunks run in any order.
        return rng.standard_normal((len(rows), 2)) / np.sqrt(self.weight[rows, None])

    def linearize(self, estimate: Estimate, rows: Ints) -> Linearization:
        return self.source.linearize(estimate, rows)._replace(residuals=self.residuals(estimate, rows))


def _generators() -> Floats:
    """(4, 3, 7): how the point (x, 1) moves under three turns, three shifts and a scaling."""
    generators = np.zeros((4, 3, 7))
    generators[:3, :, :3] = np.cross(np.eye(3)[:, None], np.eye(3))
    generators[3, :, 3:6] = generators[:3, :, 6] = np.eye(3)
    return generators


_GENERATORS = _generators()


def _motions(offsets: Floats) -> Floats:
    return np.tensordot(offsets, _GENERATORS, 1)
