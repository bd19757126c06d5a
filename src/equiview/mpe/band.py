"""Cholesky factorisation of the reduced system, in the shape that suits it.

Views meet only their neighbours, so in the right order the system is a narrow band, with a border for what many views
share, such as a lens. A small or thoroughly connected system is all border, which is a plain dense matrix.
"""

from collections.abc import Callable

import numpy as np
from scipy import linalg, sparse

from equiview.arrays import Floats, Ints
from equiview.mpe.problem import BLOCK
from equiview.parallel import THREADS, blas_threads, kernel

_SMALL = 400  # Unknowns up to which no order is sought.
_HUB = 3  # A block that meets so many times more blocks than the median one goes to the border.
_LEAST_HUB = 150  # Neighbours. A window of views has fewer, all close together, and fits in the band.
_WIDEST = 0.45  # The share of the unknowns from which a band and its border are slower than a dense matrix.
_THREADED_WORK = 2e9  # Multiplications, from which BLAS's threads repay their start.


class Band:
    """An order for the unknowns. The first `length` meet none that is over `width` places away, except the border."""

    def __init__(self, unknown: Ints, tile_row: Ints, tile_column: Ints) -> None:
        """`unknown` (blocks, BLOCK) numbers the free parameters, and has -1 for the others."""
        size = int(unknown.max(initial=-1)) + 1
        self.order: Ints = np.arange(size)
        self.length = self.width = 0
        if size > _SMALL:
            order, length, width = _arrange(unknown, tile_row, tile_column)
            if width + size - length < _WIDEST * size:
                self.order, self.length, self.width = order, length, width
        self._place = np.argsort(self.order)
        places = np.append(self._place, -1)[unknown]
        self._rows, self._columns = places[tile_row], places[tile_column]

    def factorize(self, tiles: Floats, ridge: Floats) -> Callable[[Floats], Floats]:
        """A solver for T + Tᵀ + diag(ridge), where T is made of the tiles' free rows and columns.

        Raises `LinAlgError` unless that is positive definite.
        """
        length, size = self.length, len(self.order)
        band, border = np.zeros((length, self.width + 1)), np.zeros((size, size - length))
        edge, corner = border[:length], border[length:]
        band[:, 0] = ridge[self.order[:length]]
        np.fill_diagonal(corner, ridge[self.order[length:]])
        _scatter(tiles, self._rows, self._columns, band, border)

        with blas_threads(THREADS if size * (self.width + size - length) ** 2 > _THREADED_WORK else 1):
            if length:
                band_factor = linalg.cholesky_banded(band.T, overwrite_ab=True, lower=True, check_finite=False), True
                reach = linalg.cho_solve_banded(band_factor, edge, check_finite=False)
                corner -= edge.T @ reach
            corner_factor = linalg.cho_factor(corner.T, lower=True, overwrite_a=True, check_finite=False)

        def solve(right: Floats) -> Floats:
            if not length:
                return linalg.cho_solve(corner_factor, right, check_finite=False)
            head, tail = np.split(right[self.order], [length])
            tail = linalg.cho_solve(corner_factor, tail - reach.T @ head, check_finite=False)
            head = linalg.cho_solve_banded(band_factor, head, check_finite=False) - reach @ tail
            return np.concatenate([head, tail])[self._place]

        return solve


def _arrange(unknown: Ints, tile_row: Ints, tile_column: Ints) -> tuple[Ints, int, int]:
    """The unknowns in the order of their blocks, and last those of hubs and those that blocks share."""
    from scipy.sparse.csgraph import reverse_cuthill_mckee

    count, free = len(unknown), unknown >= 0
    own = free & (np.bincount(unknown[free])[unknown] == 1)
    degree = np.bincount(np.concatenate([tile_row, tile_column]), minlength=count)
    own &= (degree <= max(min(_LEAST_HUB, count // 4), _HUB * np.median(degree[free.any(axis=1)])))[:, None]
    inner = own.any(axis=1)[tile_row] & own.any(axis=1)[tile_column]
    row, column = tile_row[inner], tile_column[inner]
    blocks = reverse_cuthill_mckee(sparse.csr_array((np.ones(len(row)), (row, column)), (count, count)))

    banded, sizes = unknown[blocks][own[blocks]], own.sum(axis=1)
    ends = np.empty(count, np.int64)
    ends[blocks] = np.cumsum(sizes[blocks])
    spans = np.maximum(ends[row], ends[column]) - np.minimum((ends - sizes)[row], (ends - sizes)[column])
    return np.concatenate([banded, np.unique(unknown[free & ~own])]), len(banded), int(spans.max(initial=1)) - 1


@kernel
def _scatter(tiles: Floats, rows: Ints, columns: Ints, band: Floats, border: Floats) -> None:
    """Add the tiles and their transposes to the upper triangle, skipping negative rows and columns."""
    for tile in range(len(tiles)):
        for a in range(BLOCK):
            for b in range(BLOCK):
                i, j = min(rows[tile, a], columns[tile, b]), max(rows[tile, a], columns[tile, b])
                value = tiles[tile, a, b] * (2 if i == j else 1)
                if i >= 0 and j < len(band):
                    band[i, j - i] += value
                elif i >= 0:
                    border[i, j - len(band)] += value
