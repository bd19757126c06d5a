"""The quadratic model of a problem's cost around an estimate, and the steps and covariances that follow from it."""

from collections.abc import Callable
from functools import partial
from itertools import product

import numpy as np
from scipy import linalg

from equiview.arrays import Floats, Ints
from equiview.mpe import schur
from equiview.mpe.layout import Chunk, Layout
from equiview.mpe.problem import BLOCK, Estimate, Perspective
from equiview.parallel import run_ranges, thread_stream


def cost(layout: Layout, estimate: Estimate) -> float:
    """The robust cost of all observations, plus that of the prior."""

    def of_chunk(perspective: Perspective, chunk: Chunk) -> float:
        squares = _weighted_squares(perspective, chunk, perspective.residuals(estimate, chunk.rows))
        scale = perspective.loss_scale
        return float(squares.sum() if scale is None else scale**2 * np.log1p(squares / scale**2).sum())

    total, prior = 0.0, layout.problem.prior
    for perspective, chunks in zip(layout.problem.perspectives, layout.chunks, strict=True):
        total += sum(thread_stream(partial(of_chunk, perspective), chunks))
    return total if prior is None else total + float(np.sum(prior.stiffness * (estimate.blocks - prior.mean) ** 2))


class NormalEquations:
    """JᵀwJ and Jᵀwr at one estimate, where w includes the robust loss's weight."""

    def __init__(self, layout: Layout, estimate: Estimate) -> None:
        self.layout = layout
        self.point_hessian = np.zeros((len(estimate.points), 3, 3))
        self.point_gradient = np.zeros((len(estimate.points), 3))
        self.coupling = np.zeros((len(layout.link_point), 3, BLOCK))
        self.tiles = np.zeros((len(layout.tile_row), BLOCK, BLOCK))
        self.gradient = np.zeros(estimate.blocks.shape)
        for perspective, chunks in zip(layout.problem.perspectives, layout.chunks, strict=True):
            self._add(perspective, chunks, estimate)

        self.stiffness = np.zeros(estimate.blocks.shape)
        if prior := layout.problem.prior:
            self.stiffness += prior.stiffness
            self.gradient += prior.stiffness * (estimate.blocks - prior.mean)

    def step(self, damping: float, point_damping: float) -> Estimate:
        """The damped Gauss-Newton step. Raises `LinAlgError` when rounding leaves the system indefinite."""
        point_inverse = self.point_covariances(point_damping)
        block_step = np.zeros_like(self.gradient)
        if self.layout.unknown_count:
            solve, gradient = self._reduce(point_inverse, damping)
            block_step[self.layout.problem.free] = -solve(gradient)[self.layout.unknown[self.layout.problem.free]]
        return Estimate(block_step, self.point_step(point_inverse, block_step))

    def point_step(self, point_inverse: Floats, block_step: Floats) -> Floats:
        """The best step for the points, given that of the blocks."""
        step, layout = np.empty_like(self.point_gradient), self.layout
        arguments = layout.point_starts, layout.link_block, self.coupling, point_inverse, self.point_gradient
        run_ranges(schur.back_substitute, len(step), *arguments, block_step, step, grain=8192)
        return step

    def point_covariances(self, damping: float = 0.0) -> Floats:
        """Each point's covariance (points, 3, 3) for residuals of unit variance, were the blocks known exactly."""
        inverse = np.zeros_like(self.point_hessian)
        if self.layout.problem.points_free:
            run_ranges(schur.invert_points, len(inverse), self.point_hessian, damping, inverse, grain=16384)
        return inverse

    def covariance(self, unknowns: Ints) -> Floats:
        """The joint covariance of some of `layout.unknown`, for residuals of unit variance, with all else free.

        It has a meaning only for parameters that do not depend on the world frame, such as a lens's.
        """
        picks = np.zeros((self.layout.unknown_count, len(unknowns)))
        picks[unknowns, np.arange(len(unknowns))] = 1
        damping = 1e-10  # As little as rounding allows: it stands in for fixing the world frame.
        while True:
            try:
                return self._reduce(self.point_covariances(damping), damping)[0](picks)[unknowns]
            except linalg.LinAlgError:
                if (damping := 100 * damping) > 1:
                    raise

    def _add(self, perspective: Perspective, chunks: list[Chunk], estimate: Estimate) -> None:
        views, slots = perspective.view_blocks.shape

        def of_chunk(chunk: Chunk) -> tuple[Floats, Floats]:
            model = perspective.linearize(estimate, chunk.rows)
            weight = perspective.weight[chunk.rows]
            if perspective.loss_scale is not None:
                weight = weight / (
                    1 + _weighted_squares(perspective, chunk, model.residuals) / perspective.loss_scale**2
                )
            sums = np.zeros((views, slots * BLOCK, slots * BLOCK)), np.zeros((views, slots * BLOCK))
            indices = perspective.view[chunk.rows], perspective.point[chunk.rows], chunk.links
            schur.accumulate(*model, weight, *indices, *sums, self.point_hessian, self.point_gradient, self.coupling)
            return sums

        lower, gradient = np.zeros((views, slots * BLOCK, slots * BLOCK)), np.zeros((views, slots * BLOCK))
        for chunk_lower, chunk_gradient in thread_stream(of_chunk, chunks):
            lower += chunk_lower
            gradient += chunk_gradient
        hessian = (np.tril(lower) + np.tril(lower, -1).swapaxes(1, 2)).reshape(views, slots, BLOCK, slots, BLOCK)

        np.add.at(self.gradient, perspective.view_blocks, gradient.reshape(views, slots, BLOCK))
        seen = lower.any(axis=(1, 2))
        for a, b in product(range(slots), repeat=2):
            row, column = perspective.view_blocks[:, a], perspective.view_blocks[:, b]
            upper = seen & (row <= column)
            np.add.at(self.tiles, self.layout.tiles_at(row[upper], column[upper]), hessian[upper, a, :, b])

    def _reduce(self, point_inverse: Floats, damping: float) -> tuple[Callable[[Floats], Floats], Floats]:
        """The system that is left for the free parameters once the points are eliminated: its solver and gradient."""
        layout, tiles, gradient = self.layout, self.tiles.copy(), self.gradient.copy()
        on_diagonal = layout.tile_row == layout.tile_column
        diagonal = np.zeros_like(gradient)
        diagonal[layout.tile_row[on_diagonal]] = np.einsum("tii->ti", tiles[on_diagonal])
        run_ranges(
            schur.eliminate,
            len(gradient),
            *(layout.block_starts, layout.block_links, layout.link_point, layout.link_block, layout.point_starts),
            *(layout.tile_starts, layout.tile_column, self.coupling, point_inverse, self.point_gradient),
            *(tiles, gradient),
            grain=max(1, 2048 * len(gradient) // max(1, len(self.coupling))),
        )
        tiles[on_diagonal] /= 2  # The transpose supplies the other half.

        def per_unknown(values: Floats) -> Floats:
            free = layout.problem.free
            return np.bincount(layout.unknown[free], values[free], layout.unknown_count).astype(np.float64)

        ridge = per_unknown(damping * diagonal + self.stiffness)
        ridge[per_unknown(diagonal + self.stiffness) == 0] = 1  # Parameters that nothing observes stay put.
        return layout.band.factorize(tiles, ridge), per_unknown(gradient)


def _weighted_squares(perspective: Perspective, chunk: Chunk, residuals: Floats) -> Floats:
    return np.einsum("ij,ij->i", residuals, residuals) * perspective.weight[chunk.rows]
