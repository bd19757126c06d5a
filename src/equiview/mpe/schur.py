"""Kernels that sum the normal equations and eliminate the points from them.

A *link* joins a point to a block that one of its observations depends on. Links are sorted by point, then block.
In the usual notation [[U, W], [Wᵀ, V]], `coupling` holds Wᵀ, one (3, BLOCK) piece per link.
"""

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.mpe.problem import BLOCK
from equiview.parallel import kernel


@kernel
def accumulate(
    residuals: Floats,
    by_point: Floats,
    by_blocks: Floats,
    weight: Floats,
    view: Ints,
    point: Ints,
    links: Ints,
    view_hessian: Floats,
    view_gradient: Floats,
    point_hessian: Floats,
    point_gradient: Floats,
    coupling: Floats,
) -> None:
    """Add JᵀwJ and Jᵀwr of some observations. Only the lower triangle of `view_hessian` is filled."""
    for i in range(len(residuals)):
        v, p = view[i], point[i]
        for row in range(residuals.shape[1]):
            r = residuals[i, row]
            x, y, z = by_point[i, row, 0], by_point[i, row, 1], by_point[i, row, 2]
            for a in range(3):
                weighted = weight[i] * by_point[i, row, a]
                point_gradient[p, a] += weighted * r
                point_hessian[p, a, 0] += weighted * x
                point_hessian[p, a, 1] += weighted * y
                point_hessian[p, a, 2] += weighted * z
            for slot in range(links.shape[1]):
                link = links[i, slot]
                for a in range(BLOCK):
                    column = slot * BLOCK + a
                    weighted = weight[i] * by_blocks[i, row, column]
                    if weighted == 0:
                        continue
                    view_gradient[v, column] += weighted * r
                    coupling[link, 0, a] += weighted * x
                    coupling[link, 1, a] += weighted * y
                    coupling[link, 2, a] += weighted * z
                    for other in range(slot + 1):
                        for b in range(BLOCK):
                            view_hessian[v, column, other * BLOCK + b] += (
                                weighted * by_blocks[i, row, other * BLOCK + b]
                            )


@kernel
def invert_points(start: int, stop: int, hessian: Floats, damping: float, inverse: Floats) -> None:
    """Invert each point's damped 3×3 Hessian. A point that nothing constrains gets zero, and so stays put."""
    for p in range(start, stop):
        h = hessian[p]
        ridge = (damping + 1e-13) * (h[0, 0] + h[1, 1] + h[2, 2]) / 3
        if not ridge > 0:
            inverse[p] = 0.0
            continue
        # The inverse of the Cholesky factor, which unlike cofactors stays accurate when the point is barely seen.
        a = 1 / np.sqrt(h[0, 0] + ridge)
        l10, l20 = h[1, 0] * a, h[2, 0] * a
        b = 1 / np.sqrt(max(h[1, 1] + ridge - l10 * l10, ridge))
        l21 = (h[2, 1] - l20 * l10) * b
        c = 1 / np.sqrt(max(h[2, 2] + ridge - l20 * l20 - l21 * l21, ridge))
        m10, m21 = -l10 * a * b, -l21 * b * c
        m20 = -(l20 * a + l21 * m10) * c
        inverse[p, 0, 0] = a * a + m10 * m10 + m20 * m20
        inverse[p, 1, 1] = b * b + m21 * m21
        inverse[p, 2, 2] = c * c
        inverse[p, 0, 1] = inverse[p, 1, 0] = m10 * b + m20 * m21
        inverse[p, 0, 2] = inverse[p, 2, 0] = m20 * c
        inverse[p, 1, 2] = inverse[p, 2, 1] = m21 * c


@kernel
def eliminate(
    start: int,
    stop: int,
    block_starts: Ints,
    block_links: Ints,
    link_point: Ints,
    link_block: Ints,
    point_starts: Ints,
    tile_starts: Ints,
    tile_column: Ints,
    coupling: Floats,
    point_inverse: Floats,
    point_gradient: Floats,
    tiles: Floats,
    gradient: Floats,
) -> None:
    """Subtract W V⁻¹ Wᵀ from the upper-triangle `tiles` in the rows of blocks `start:stop`, and W V⁻¹ g likewise."""
    tile_of = np.empty(len(gradient), np.int64)
    y = np.empty((3, BLOCK))
    for block in range(start, stop):
        for tile in range(tile_starts[block], tile_starts[block + 1]):
            tile_of[tile_column[tile]] = tile
        for index in range(block_starts[block], block_starts[block + 1]):
            link = block_links[index]
            p = link_point[link]
            for k in range(3):
                u, v, w = point_inverse[p, k, 0], point_inverse[p, k, 1], point_inverse[p, k, 2]
                for a in range(BLOCK):
                    y[k, a] = u * coupling[link, 0, a] + v * coupling[link, 1, a] + w * coupling[link, 2, a]
                    gradient[block, a] -= y[k, a] * point_gradient[p, k]
            for other in range(link, point_starts[p + 1]):
                tile = tile_of[link_block[other]]
                for b in range(BLOCK):
                    u, v, w = coupling[other, 0, b], coupling[other, 1, b], coupling[other, 2, b]
                    for a in range(BLOCK):
                        tiles[tile, a, b] -= y[0, a] * u + y[1, a] * v + y[2, a] * w


@kernel
def back_substitute(
    start: int,
    stop: int,
    point_starts: Ints,
    link_block: Ints,
    coupling: Floats,
    point_inverse: Floats,
    point_gradient: Floats,
    block_step: Floats,
    point_step: Floats,
) -> None:
    """Each point's step, −V⁻¹ (g + Wᵀ block_step)."""
    for p in range(start, stop):
        x, y, z = point_gradient[p, 0], point_gradient[p, 1], point_gradient[p, 2]
        for link in range(point_starts[p], point_starts[p + 1]):
            for a in range(BLOCK):
                step = block_step[link_block[link], a]
                x += coupling[link, 0, a] * step
                y += coupling[link, 1, a] * step
                z += coupling[link, 2, a] * step
        for k in range(3):
            point_step[p, k] = -(point_inverse[p, k, 0] * x + point_inverse[p, k, 1] * y + point_inverse[p, k, 2] * z)
