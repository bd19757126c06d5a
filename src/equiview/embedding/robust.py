"""Linear relations that hold for most rows of a table, found without being told the noise."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.embedding.consensus import LEAST_NOISE, REJECT

_TRIALS = 96
_QUANTILE = 0.3  # The noise is first read from this share of the rows, so the rest may all be wrong.
_SCORED = 256

# Takes tables (..., rows, columns), and gives the matrices that turn a row, with a 1 appended, into its residuals.
Fitter = Callable[[Floats], Floats]


@dataclass(frozen=True, eq=False)
class Relation:
    matrix: Floats  # (columns + 1, residuals)
    errors: Floats  # Per row.
    noise: float

    @property
    def inliers(self) -> Bools:
        return self.errors <= REJECT * self.noise


def subspace(table: Floats, rank: int, rng: np.random.Generator) -> Relation:
    """The affine subspace of dimension `rank` in which the rows lie. Its matrix holds the normals."""

    def fit(rows: Floats) -> Floats:
        centre = rows.mean(-2, keepdims=True)
        normals = np.linalg.eigh((rows - centre).mT @ (rows - centre))[1][..., :-rank]
        return np.concatenate([normals, -centre @ normals], axis=-2)

    return _consensus(table, fit, rank + 1, rng)


def regression(sources: Floats, targets: Floats, rng: np.random.Generator) -> Relation:
    """The affine map from `sources` to `targets`. Its matrix holds the linear part, then −I, then the shift."""
    rank, outputs = sources.shape[1], targets.shape[1]

    def fit(rows: Floats) -> Floats:
        centre = rows.mean(-2, keepdims=True)
        moments = (rows - centre)[..., :rank].mT @ (rows - centre)
        linear = np.linalg.solve(moments[..., :rank] + 1e-13 * np.eye(rank), moments[..., rank:])
        matrix = np.concatenate([linear, np.broadcast_to(-np.eye(outputs), (*rows.shape[:-2], outputs, outputs))], -2)
        return np.concatenate([matrix, -centre @ matrix], axis=-2)

    return _consensus(np.hstack([sources, targets]), fit, rank + 1, rng)


def _consensus(table: Floats, fit: Fitter, size: int, rng: np.random.Generator) -> Relation:
    rows = np.vstack([table.T, np.ones(len(table))])
    relation = _relation(rows, fit(table), np.ones(len(table), bool), size)
    if relation.errors.max() <= LEAST_NOISE or len(table) <= 2 * size:
        return relation

    scored = rows[:, :_SCORED]
    samples = _samples(np.arange(len(table)), size, rng)
    matrices = fit(table[samples])
    squares = _squares(scored, matrices)
    index = max(int(_QUANTILE * scored.shape[1]), 2 * size)
    noise = max(np.sqrt(np.partition(squares, index)[:, index].min()) / 0.5, LEAST_NOISE)
    limit = (REJECT * noise) ** 2
    matrix = matrices[np.minimum(squares, limit).sum(1).argmin()]

    # Where most points lie on one plane, a sample from that plane fits them and no others. Offer it some others.
    inliers = _squares(rows, matrix) <= limit
    if size <= inliers.sum() < len(table):
        samples = _samples(np.flatnonzero(inliers), size, rng)[: _TRIALS // 3]
        samples[:, 0] = rng.choice(np.flatnonzero(~inliers), len(samples))
        matrices = np.concatenate([matrix[None], fit(table[samples])])
        inliers = _squares(rows, matrices[np.minimum(_squares(rows, matrices), limit).sum(1).argmin()]) <= limit

    for _ in range(4):
        relation = _relation(rows, fit(table[inliers]), inliers, size)
        if (relation.inliers == inliers).all():
            break
        inliers = relation.inliers
    return relation


def _samples(choices: Ints, size: int, rng: np.random.Generator) -> Ints:
    """Sets of `size` distinct choices, cut from shuffles."""
    per_shuffle = len(choices) // size
    shuffles = rng.permuted(np.tile(choices, (-(-_TRIALS // per_shuffle), 1)), axis=1)
    return shuffles[:, : per_shuffle * size].reshape(-1, size)[:_TRIALS]


def _squares(rows: Floats, matrices: Floats) -> Floats:
    residuals = matrices.mT @ rows
    return np.einsum("...ij,...ij->...j", residuals, residuals)


def _relation(rows: Floats, matrix: Floats, fitted: Bools, size: int) -> Relation:
    squares, count = _squares(rows, matrix), fitted.sum()
    variance = squares[fitted].sum() / (matrix.shape[1] * max(count - size, 1))
    return Relation(matrix, np.sqrt(squares), max(float(np.sqrt(variance)), LEAST_NOISE))
