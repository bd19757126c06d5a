"""Observations of points in views, one row each."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numpy.typing import ArrayLike

from equiview.arrays import Bools, Floats, Ints
from equiview.errors import InputError

if TYPE_CHECKING:
    from scipy.sparse import csr_array


@dataclass(frozen=True, eq=False, init=False)
class Tracks:
    """Row `i` says that view `view[i]` sees point `point[i]` at `xy[i]`.

    Views and points are numbered from 0. A `weight` is proportional to the inverse variance of its observation.
    """

    view: Ints
    point: Ints
    xy: Floats
    weight: Floats

    def __init__(self, view: ArrayLike, point: ArrayLike, xy: ArrayLike, weight: ArrayLike | None = None) -> None:
        views, points, positions = _indices(view, "view"), _indices(point, "point"), np.asarray(xy, np.float64)
        weights = np.ones(len(views)) if weight is None else np.asarray(weight, np.float64)
        if not (views.shape == points.shape == weights.shape and positions.shape == (len(views), 2)):
            raise InputError(
                "tracks need one row per observation: view (M,), point (M,), xy (M, 2) and weight (M,), "
                f"but the shapes are {views.shape}, {points.shape}, {positions.shape} and {weights.shape}"
            )
        for name, column in {"view": views, "point": points, "xy": positions, "weight": weights}.items():
            object.__setattr__(self, name, np.ascontiguousarray(column))

    @classmethod
    def stacked(cls, parts: Sequence["Tracks"]) -> "Tracks":
        """The rows of all `parts`, under the same numbers."""
        return cls(*(np.concatenate([getattr(part, name) for part in parts]) for name in cls.__annotations__))

    def __len__(self) -> int:
        return len(self.view)

    def __getitem__(self, rows: Bools | Ints | slice) -> "Tracks":
        return Tracks(self.view[rows], self.point[rows], self.xy[rows], self.weight[rows])

    @property
    def view_count(self) -> int:
        return int(self.view.max(initial=-1)) + 1

    @property
    def point_count(self) -> int:
        return int(self.point.max(initial=-1)) + 1

    def visibility(self, views: int, points: int) -> "csr_array":
        """A matrix (views, points) with a 1 for each observation."""
        from scipy.sparse import csr_array

        return csr_array((np.ones(len(self), np.int32), (self.view, self.point)), (views, points))

    def shared_points(self, views: int) -> "csr_array":
        """How many points each two views both observe, (views, views)."""
        sees = self.visibility(views, self.point_count)
        return (sees @ sees.T).tocsr()


def sum_rows(labels: Ints, rows: Floats, count: int) -> Floats:
    """For each of `count` labels, the sum of the rows (M, D) that have it."""
    return np.stack([np.bincount(labels, column, count) for column in rows.T], 1, dtype=np.float64)


def group_rows(labels: Ints, count: int) -> tuple[Ints, Ints]:
    """Rows sorted by label, and where each label starts: label `k` has `rows[starts[k] : starts[k + 1]]`."""
    starts = np.concatenate([[0], np.cumsum(np.bincount(labels, minlength=count))])
    return np.argsort(labels, kind="stable"), starts


def rank_within(labels: Ints, key: Ints) -> Ints:
    """Each row's place among the rows with its label, from 0, by ascending `key` (0 or more). Ties keep their order."""
    rows, counts = np.arange(len(labels)), np.bincount(labels)
    # NumPy sorts plain numbers many times faster than it finds a stable order, so each row travels in its number.
    shape = len(counts) + 1, key.max(initial=0) + 1, len(rows) + 1
    order, rank = np.sort(np.ravel_multi_index((labels, key, rows), shape)) % shape[2], np.empty_like(rows)
    rank[order] = rows - np.repeat(np.cumsum(counts) - counts, counts)
    return rank


def _indices(values: ArrayLike, name: str) -> Ints:
    array = np.asarray(values)
    whole = array.dtype.kind in "iu" or (array.dtype.kind == "f" and bool(np.all(np.mod(array, 1) == 0)))
    if array.ndim != 1 or not whole or (array < 0).any():
        raise InputError(f"`{name}` must be a flat array of whole numbers from 0, one per observation")
    return array.astype(np.int64, copy=False)
