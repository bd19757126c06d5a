"""Tracks, distances and projections, checked and put in our order."""

import numpy as np
from numpy.typing import ArrayLike

from equiview.arrays import Bools, Floats, Ints
from equiview.embedding import limits
from equiview.embedding.given import Labels, numbers
from equiview.embedding.order import Order, mix, ranks
from equiview.errors import InputError
from equiview.mpe.stress import Distances
from equiview.parallel import kernel
from equiview.tracks import Tracks

_ASYMMETRY = 1e-6  # Relative; rounding to single precision stays below it.


def order_tracks(tracks: Tracks, labels: Labels) -> tuple[Tracks, Order]:
    """Tracks in our numbering, sorted by point and then view, without repeats or missing observations."""
    views = tracks.view_count if labels.views is None else len(labels.views)
    points = tracks.point_count if labels.points is None else len(labels.points)
    limits.check_tracks(views, points, len(tracks))
    tracks = _without_repeats(_usable(tracks, labels), views, labels)
    x, y = (tracks.xy + 0.0).view(np.uint64).T  # Adding zero turns -0.0 into 0.0.
    order = Order.by_hashes(tracks.view, tracks.point, mix(mix(x) + y), views, points, labels)
    view, point = ranks(order.views)[tracks.view], ranks(order.points)[tracks.point]
    rows = np.argsort(point * views + view)
    return Tracks(view[rows], point[rows], tracks.xy.take(rows, axis=0), tracks.weight[rows]), order


def order_distances(distances: ArrayLike, visible: ArrayLike | None, labels: Labels) -> tuple[list[Distances], Order]:
    """Each view's distances among its visible points, in our numbering."""
    matrices = numbers(distances, "distances")
    if matrices.ndim != 3 or matrices.shape[1] != matrices.shape[2]:
        raise InputError(f"`distances` must have the shape (views, points, points), not {matrices.shape}")
    views, points = matrices.shape[:2]
    flags = _flags(visible, (views, points))
    limits.check_matrices(views, points, int(np.sum(flags.sum(1) ** 2)))

    hashes = np.zeros((views, points), np.uint64)
    for view, matrix in enumerate(matrices):
        _hash_rows(matrix, matrix.view(np.uint64), np.flatnonzero(flags[view]), hashes[view])
    seen = hashes != 0
    in_view, of_point = np.nonzero(seen)
    order = Order.by_hashes(in_view, of_point, mix(hashes[seen]), views, points, labels)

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
