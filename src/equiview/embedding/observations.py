"""What the user gave, checked, and put in an order that depends on its content alone.

Views and points are sorted by a hash of what they observe. That makes every result independent of the input's order,
and makes the first few points a random sample.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike

from equiview.arrays import Bools, Floats, Ints
from equiview.errors import InputError
from equiview.mpe.stress import Distances
from equiview.parallel import kernel
from equiview.tracks import Tracks

MAX_VIEWS = 5_000
MAX_POINTS = 20_000_000
MAX_MATRIX_POINTS = 20_000
_ASYMMETRY = 1e-6  # Relative; rounding to single precision stays below it.


@dataclass(frozen=True)
class Labels:
    """What the user calls the views and points. Without labels, they go by their numbers."""

    views: Sequence[str] | None = None
    points: Sequence[str] | None = None

    def view(self, index: int) -> str:
        return str(index) if self.views is None else self.views[index]

    def point(self, index: int) -> str:
        return str(index) if self.points is None else self.points[index]


@dataclass(frozen=True, eq=False)
class Order:
    """Our view `k` is the user's view `views[k]`, and likewise for points."""

    views: Ints
    points: Ints
    labels: Labels

    def name_views(self, ours: Ints, most: int = 8) -> str:
        """Such as "views 2, 5, 7"."""
        names = [self.labels.view(view) for view in np.sort(self.views[ours])]
        more = f" and {len(names) - most} more" if len(names) > most else ""
        return f"view{'s' * (len(names) > 1)} {', '.join(names[:most])}{more}"


def order_tracks(tracks: Tracks, labels: Labels) -> tuple[Tracks, Order]:
    """Tracks in our numbering, sorted by point and then view, without repeats or missing observations."""
    views = tracks.view_count if labels.views is None else len(labels.views)
    points = tracks.point_count if labels.points is None else len(labels.points)
    _check_counts(views, points, MAX_POINTS)
    tracks = _without_repeats(_usable(tracks, labels), views, labels)
    x, y = (tracks.xy + 0.0).view(np.uint64).T  # Adding zero turns -0.0 into 0.0.
    order = _order(tracks.view, tracks.point, _mix(_mix(x) + y), views, points, labels)
    view, point = ranks(order.views)[tracks.view], ranks(order.points)[tracks.point]
    rows = np.argsort(point * views + view)
    return Tracks(view[rows], point[rows], tracks.xy.take(rows, axis=0), tracks.weight[rows]), order


def order_distances(distances: ArrayLike, visible: ArrayLike | None, labels: Labels) -> tuple[list[Distances], Order]:
    """Each view's distances among its visible points, in our numbering."""
    matrices = numbers(distances, "distances")
    if matrices.ndim != 3 or matrices.shape[1] != matrices.shape[2]:
        raise InputError(f"`distances` must have the shape (views, points, points), not {matrices.shape}")
    views, points = matrices.shape[:2]
    _check_counts(views, points, MAX_MATRIX_POINTS)
    flags = _flags(visible, (views, points))

    hashes = np.zeros((views, points), np.uint64)
    for view, matrix in enumerate(matrices):
        _hash_rows(matrix, matrix.view(np.uint64), np.flatnonzero(flags[view]), hashes[view])
    seen = hashes != 0
    in_view, of_point = np.nonzero(seen)
    order = _order(in_view, of_point, _mix(hashes[seen]), views, points, labels)

    ordered = []
    for view in order.views:
        members = np.flatnonzero(seen[view, order.points])
        theirs, matrix = order.points[members], np.empty((len(members), len(members)))
        i, j = _gather(matrices[view], theirs, matrix)
        if i >= 0:
            raise InputError(_bad_distance(matrices[view], view, theirs[[i, j]].min(), theirs[[i, j]].max(), labels))
        ordered.append(Distances(members, matrix))
    return ordered, order


def order_projections(projections: ArrayLike | None, order: Order) -> Floats | None:
    if projections is None:
        return None
    matrices = numbers(projections, "projections")
    if matrices.shape != (len(order.views), 2, 3):
        raise InputError(f"`projections` must have the shape {(len(order.views), 2, 3)}, not {matrices.shape}")
    for view, matrix in enumerate(matrices):
        if not np.isfinite(matrix).all() or np.linalg.matrix_rank(matrix) < 2:
            raise InputError(f"the projection of view {order.labels.view(view)} needs two finite, independent rows")
    return matrices[order.views]


def numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return np.ascontiguousarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be an array of numbers with the same shape for every view") from error


def ranks(order: Ints) -> Ints:
    """The inverse of a permutation."""
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def _check_counts(views: int, points: int, most_points: int) -> None:
    if not views or not points:
        raise InputError("the input holds no observations")
    for name, count, most in ("views", views, MAX_VIEWS), ("points", points, most_points):
        if count > most:
            raise InputError(f"{count:,} {name} are past the limit of {most:,} (counting from 0 to the highest number)")


def _flags(visible: ArrayLike | None, shape: tuple[int, int]) -> Bools:
    flags = np.ones(shape) if visible is None else numbers(visible, "visible")
    if flags.shape != shape:
        raise InputError(f"`visible` must have the shape (views, points) = {shape}, not {flags.shape}")
    if not ((flags == 0) | (flags == 1)).all():
        raise InputError("`visible` must hold only true and false, or 1 and 0")
    return flags == 1


def _usable(tracks: Tracks, labels: Labels) -> Tracks:
    """Without the rows that stand for no observation: those of NaN, and those of zero weight."""
    x, y = tracks.xy.T
    for bad, fault in (
        (np.isinf(x) | np.isinf(y), "an infinite position"),
        (~np.isfinite(tracks.weight) | (tracks.weight < 0), "a weight that is negative or not finite"),
    ):
        if bad.any():
            raise InputError(f"{_observation(tracks, int(bad.argmax()), labels)} has {fault}")
    missing = np.isnan(x) | np.isnan(y) | (tracks.weight == 0)
    if missing.all():
        raise InputError("the input holds no observations")
    return tracks[~missing] if missing.any() else tracks


def _without_repeats(tracks: Tracks, views: int, labels: Labels) -> Tracks:
    keys = tracks.point * views + tracks.view
    if np.diff(np.sort(keys)).all():
        return tracks
    _, first, copy_of = np.unique(keys, return_index=True, return_inverse=True)
    values = np.column_stack([tracks.xy, tracks.weight])
    differs = (values != values[first[copy_of]]).any(axis=1)
    if differs.any():
        row = int(differs.argmax())
        one, other = ("({:g}, {:g}) with weight {:g}".format(*values[each]) for each in (first[copy_of[row]], row))
        raise InputError(f"{_observation(tracks, row, labels)} is given twice, as {one} and as {other}")
    return tracks[first]


def _observation(tracks: Tracks, row: int, labels: Labels) -> str:
    return f"point {labels.point(tracks.point[row])} in view {labels.view(tracks.view[row])}"


def _bad_distance(matrix: Floats, view: int, i: int, j: int, labels: Labels) -> str:
    there, back = matrix[i, j], matrix[j, i]
    subject = f"in view {labels.view(view)}, the distance between points {labels.point(i)} and {labels.point(j)}"
    if there < 0 or back < 0:
        return f"{subject} is negative ({np.fmin(there, back):g})"
    if np.isinf([there, back]).any():
        return f"{subject} is infinite; write NaN for one that is missing"
    return f"{subject} is {there:.9g} one way and {back:.9g} the other; the matrix must be symmetric"


def _order(view: Ints, point: Ints, hashes: Ints, views: int, points: int, labels: Labels) -> Order:
    """Sums of integers wrap around, so unlike sums of floats they are the same in any order."""
    of_view, of_point = np.zeros(views, np.uint64), np.zeros(points, np.uint64)
    np.add.at(of_view, view, hashes)
    np.add.at(of_point, point, _mix(hashes + of_view[view]))
    return Order(np.argsort(of_view, kind="stable"), np.argsort(of_point, kind="stable"), labels)


def _mix(bits: Ints) -> Ints:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return bits


@kernel
def _hash_rows(matrix: Floats, bits: Ints, members: Ints, hashes: Ints) -> None:
    """Leaves zero for a point that has no distance to any other."""
    for i in members:
        total = np.uint64(0)
        for j in members:
            if j != i and (matrix[i, j] == matrix[i, j] or matrix[j, i] == matrix[j, i]):
                total += (bits[i, j] >> np.uint64(12)) + np.uint64(1)
        hashes[i] = total


@kernel
def _gather(source: Floats, members: Ints, matrix: Floats) -> tuple[int, int]:
    """Copy and symmetrise the members' distances. Returns the first pair that is unusable, or (-1, -1)."""
    largest = 0.0
    for i, row in enumerate(members):
        for j, column in enumerate(members):
            matrix[i, j] = source[row, column]
        matrix[i, i] = np.nan
        largest = matrix[i, 0] if largest < matrix[i, 0] < np.inf else largest
    for i in range(len(members)):
        for j in range(i):
            there, back = matrix[i, j], matrix[j, i]
            if there == back and 0 <= there < np.inf:
                continue
            there, back = there if there == there else back, back if back == back else there  # One way is enough.
            if there == there and not (min(there, back) >= 0 and abs(there - back) <= _ASYMMETRY * largest):
                return i, j
            matrix[i, j] = matrix[j, i] = (there + back) / 2
    return -1, -1
