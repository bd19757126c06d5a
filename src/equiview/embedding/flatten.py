"""From one view's distances back to its picture: 2D positions, up to a rigid motion or mirror, and their variances.

The distance between points i and j is taken to have the variance vᵢ + vⱼ and heavy tails. The v are estimated along
with the positions, so a point whose distances are all noisy does not disturb the others.
"""

from dataclasses import dataclass

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.mpe.stress import classical_scaling
from equiview.parallel import kernel

_LANDMARKS, _ANCHORS = 64, 400
_EXACT = 1e-12  # A misfit below this share of the picture's size is rounding.
_TAILS = 6.0  # Student's degrees of freedom.


@dataclass(frozen=True, eq=False)
class Picture:
    xy: Floats  # (n, 2)
    variance: Floats  # (n,) of either coordinate; infinite for a point with too few distances to fix it.
    noise: Floats  # (n,) the v of each point
    size: float  # A typical distance.


def flatten(matrix: Floats) -> Picture:
    """The picture that best explains a symmetric `matrix` (n, n), in which NaN marks the missing distances."""
    count = len(matrix)
    to_landmarks = _completed_rows(matrix, min(count, _LANDMARKS))
    size = float(np.sqrt(np.mean(to_landmarks**2)))
    xy = _trilaterate(to_landmarks, np.arange(min(count, _LANDMARKS // 2)))
    if _largest_misfit(matrix, xy) <= _EXACT * size:
        return Picture(xy.T, _where_fixed(matrix, np.zeros(count)), np.full(count, (_EXACT * size) ** 2), size)

    # Find the most precise landmarks among themselves, where it is cheap, and start again from those alone.
    landmarks, least = len(to_landmarks), (_EXACT * size) ** 2
    among = np.ascontiguousarray(matrix[:landmarks, :landmarks])
    for share in (2, 3):
        noise = np.full(landmarks, size**2)
        _settle(among, xy[:, :landmarks].copy(), noise, least, 12)
        best = np.argsort(noise, kind="stable")[: max(landmarks // share, 12)]
        xy = _trilaterate(to_landmarks, best)
    misfits = np.hypot(*(xy[:, best, None] - xy[:, None])) - to_landmarks[best]
    noise = np.maximum(np.mean(misfits**2, axis=0), least)
    xy = _anchored(matrix, xy, np.argsort(noise, kind="stable")[: np.clip(count // 2, 12, _ANCHORS)])
    variance = _settle(matrix, xy, noise, least, 200)
    return Picture(xy.T, _where_fixed(matrix, variance), noise, size)


def _completed_rows(matrix: Floats, count: int) -> Floats:
    """The first rows, with shortest paths standing in for missing distances."""
    rows = matrix[:count].copy()
    np.fill_diagonal(rows, 0)
    if (missing := np.isnan(rows)).any():
        from scipy.sparse.csgraph import csgraph_from_dense, dijkstra

        paths = dijkstra(csgraph_from_dense(matrix, null_value=np.nan), indices=np.arange(count))
        rows[missing] = np.minimum(paths, paths[np.isfinite(paths)].max())[missing]
    return rows


def _trilaterate(to_landmarks: Floats, chosen: Ints) -> Floats:
    """Landmark MDS: positions (2, n) from the distances to the chosen landmarks alone."""
    rows = to_landmarks[chosen]
    anchors, squares = classical_scaling(rows[:, chosen], 2), rows**2
    return np.linalg.pinv(anchors, 1e-6) @ (squares[:, chosen].mean(1, keepdims=True) - squares) / 2


def _anchored(matrix: Floats, xy: Floats, chosen: Ints) -> Floats:
    """Positions from many anchors at once. This is linear, so a noisy point is not left on the wrong side of them."""
    anchors = xy[:, chosen].T
    middle, squares = anchors.mean(0), matrix[chosen] ** 2
    anchor, point = np.nonzero(np.isnan(squares))
    squares[anchor, point] = np.sum((anchors[anchor] - xy.T[point]) ** 2, axis=1)
    anchors = anchors - middle
    return np.linalg.pinv(anchors, 1e-6) @ (np.sum(anchors**2, axis=1, keepdims=True) - squares) / 2


def _where_fixed(matrix: Floats, variance: Floats) -> Floats:
    """Two distances leave a point two places."""
    return np.where(np.isnan(matrix).sum(1) <= max(len(matrix) - 3, 1), variance, np.inf)


def _settle(matrix: Floats, xy: Floats, noise: Floats, least: float, sweeps: int) -> Floats:
    """Refit `xy` and `noise` in place, until few points move by much of their standard deviation."""
    variance, moves, fifth = np.empty(len(matrix)), np.empty(len(matrix)), len(matrix) // 5
    for sweep in range(sweeps):
        # Any three points fit exactly, so without a floor a few of them would claim to have no noise at all.
        np.maximum(noise, max(np.partition(noise, fifth)[fifth], least), out=noise)
        _sweep(matrix, xy, noise, least, variance, moves)
        if sweep > 1 and np.mean(moves > 0.05) < 0.02:
            break
    return variance


@kernel
def _sweep(matrix: Floats, xy: Floats, noise: Floats, least: float, variance: Floats, moves: Floats) -> None:
    """One Gauss-Newton step for each point in turn, and one step of its noise toward the most likely value."""
    for i in range(len(matrix)):
        xx, yx, yy, gx, gy, surprise = _pull(matrix, xy, noise, i)
        if xx + yy == 0:
            variance[i], moves[i] = np.inf, 0.0
            continue
        ridge = 0.02 * (xx + yy)  # Far from the others, a point is barely held sideways and would overshoot.
        xx, yy = xx + ridge, yy + ridge
        determinant = xx * yy - yx * yx
        step_x, step_y = (yy * gx - yx * gy) / determinant, (xx * gy - yx * gx) / determinant
        xy[0, i], xy[1, i] = xy[0, i] - step_x, xy[1, i] - step_y
        noise[i] = max(noise[i] * surprise, least)
        variance[i], moves[i] = (xx + yy) / determinant, step_x * gx + step_y * gy


@kernel
def pulls(matrix: Floats, xy: Floats, noise: Floats, chosen: Ints) -> tuple[Floats, Floats]:
    """How the distances pull on some of the positions (2, n): their Hessians (m, 2, 2) and gradients (m, 2)."""
    hessians, gradients = np.empty((len(chosen), 2, 2)), np.empty((len(chosen), 2))
    for index, i in enumerate(chosen):
        xx, yx, yy, gradients[index, 0], gradients[index, 1], _ = _pull(matrix, xy, noise, i)
        hessians[index, 0, 0], hessians[index, 0, 1], hessians[index, 1, 0], hessians[index, 1, 1] = xx, yx, yx, yy
    return hessians, gradients


@kernel
def _pull(matrix: Floats, xy: Floats, noise: Floats, i: int) -> tuple[float, float, float, float, float, float]:
    """Point `i`'s Hessian and gradient, and by what factor its squared misfits exceed what the noise predicts."""
    x, y, own = xy[0, i], xy[1, i], noise[i]
    xx = yx = yy = gx = gy = found = expected = 0.0
    for j in range(len(matrix)):
        dx, dy, variance = x - xy[0, j], y - xy[1, j], own + noise[j]
        length = np.sqrt(dx * dx + dy * dy) + 1e-150
        # A distance of zero is one that noise took below zero, and this is about the misfit to expect of those.
        clipped = (length + np.sqrt(length * length + 8 / np.pi * variance)) / 2
        misfit = clipped if matrix[i, j] == 0 else length - matrix[i, j]
        precision = 1 / variance if misfit == misfit else 0.0
        misfit = misfit if misfit == misfit else 0.0
        weight = precision * (_TAILS + 1) / (_TAILS + precision * misfit * misfit)
        dx, dy = dx / length, dy / length
        xx, yx, yy = xx + weight * dx * dx, yx + weight * dx * dy, yy + weight * dy * dy
        gx, gy = gx + weight * misfit * dx, gy + weight * misfit * dy
        found, expected = found + weight * precision * misfit * misfit, expected + precision
    return xx, yx, yy, gx, gy, found / expected


@kernel
def _largest_misfit(matrix: Floats, xy: Floats) -> float:
    largest = 0.0
    for i in range(len(matrix)):
        for j in range(i):
            misfit = abs(np.sqrt((xy[0, i] - xy[0, j]) ** 2 + (xy[1, i] - xy[1, j]) ** 2) - matrix[i, j])
            largest = misfit if misfit > largest else largest
    return largest
