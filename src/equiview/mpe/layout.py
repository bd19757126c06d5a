"""The sparsity of a problem, worked out once and used by every step."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from scipy import sparse

from equiview.arrays import Ints
from equiview.mpe.band import Band
from equiview.mpe.problem import BLOCK, Estimate, Perspective, Problem
from equiview.tracks import group_rows

CHUNK = 8192  # Observations linearised at a time, so that their Jacobians are summed while still in cache.


@dataclass(frozen=True, eq=False)
class Chunk:
    """Some observations of one perspective, including all that it has of their points."""

    rows: Ints
    links: Ints  # (rows, blocks per view)


class Layout:
    """Which points meet which blocks (links), which blocks meet each other (tiles), and what is solved for."""

    def __init__(self, problem: Problem, estimate: Estimate) -> None:
        _check(problem, estimate)
        self.problem = problem
        blocks, points = len(estimate.blocks), len(estimate.points)

        orders = [np.argsort(each.point, kind="stable") for each in problem.perspectives]
        keys = [
            each.point[rows, None] * blocks + each.view_blocks[each.view[rows]]
            for each, rows in zip(problem.perspectives, orders, strict=True)
        ]
        link_keys = _distinct(np.concatenate([key.ravel() for key in keys]))
        self.link_point, self.link_block = np.divmod(link_keys, blocks)
        self.point_starts = np.searchsorted(self.link_point, np.arange(points + 1))
        self.block_links, self.block_starts = group_rows(self.link_block, blocks)
        self.chunks = [
            _chunks(each, rows, np.searchsorted(link_keys, key))
            for each, rows, key in zip(problem.perspectives, orders, keys, strict=True)
        ]

        links = sparse.csr_array((np.ones(len(link_keys), bool), self.link_block, self.point_starts), (points, blocks))
        meetings = sparse.triu(links.T @ links, format="csr")
        meetings.sort_indices()
        self.tile_starts, self.tile_column = meetings.indptr.astype(np.int64), meetings.indices.astype(np.int64)
        self.tile_row = np.repeat(np.arange(blocks), np.diff(self.tile_starts))

        numbers = np.arange(blocks * BLOCK).reshape(blocks, BLOCK) if problem.ties is None else problem.ties
        distinct, unknown = np.unique(numbers[problem.free], return_inverse=True)
        self.unknown_count = len(distinct)
        self.unknown = np.full((blocks, BLOCK), -1)  # Each parameter's row in the reduced system; -1 when fixed.
        self.unknown[problem.free] = unknown
        self.band = Band(self.unknown, self.tile_row, self.tile_column)

    def tiles_at(self, row: Ints, column: Ints) -> Ints:
        """The tiles that join the blocks `row` and `column`, where `row <= column`."""
        blocks = len(self.unknown)
        return np.searchsorted(self.tile_row * blocks + self.tile_column, row * blocks + column)


def _distinct(keys: Ints) -> Ints:
    keys = np.sort(keys)
    return keys[np.diff(keys, prepend=-1) != 0]


def _chunks(perspective: Perspective, rows: Ints, links: Ints) -> list[Chunk]:
    """Cut between points, at places that do not depend on the number of threads."""
    points = perspective.point[rows]
    pieces = 1 if len(rows) <= CHUNK // 2 else 2 * -(-len(rows) // (2 * CHUNK))
    cuts = np.searchsorted(points, points[np.arange(1, pieces) * len(rows) // pieces])
    return [Chunk(rows[a:b], links[a:b]) for a, b in pairwise([0, *cuts, len(rows)]) if b > a]


def _check(problem: Problem, estimate: Estimate) -> None:
    """The kernels check no bounds."""
    if not (estimate.blocks.shape[1:] == (BLOCK,) and problem.free.shape == estimate.blocks.shape):
        raise ValueError(f"expected blocks and free (B, {BLOCK}), got {estimate.blocks.shape} and {problem.free.shape}")
    for each in problem.perspectives:
        for name, indices, count in (
            ("point", each.point, len(estimate.points)),
            ("view", each.view, len(each.view_blocks)),
            ("block", each.view_blocks, len(estimate.blocks)),
        ):
            if indices.size and not 0 <= indices.min() <= indices.max() < count:
                raise ValueError(f"{name} indices must be in [0, {count}), got {indices.min()} to {indices.max()}")
