"""Points from affine cameras, each placed by the largest set of its observations that agree.

Coordinates here are scaled so that a picture has a size of about 1, and tracks are sorted by point.
"""

from dataclasses import dataclass

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.embedding.overlap import point_starts
from equiview.parallel import kernel, run_ranges
from equiview.tracks import Tracks

LEAST_NOISE = 1e-6  # No observation of weight 1 is held to be more precise, which allows for single precision.
REJECT = 5.0  # Standard deviations beyond which an observation is a wrong match.
_EXACT = 1e-11
_MOST_PAIRS = 45


@dataclass(frozen=True, eq=False)
class Consensus:
    cameras: Floats  # (views, 2, 4); NaN for a view that is not placed.
    points: Floats  # (points, 3). Where no observation is kept: a compromise between all, or NaN.
    spread: Floats  # (points,) total variance of each point, for noise of variance 1.
    kept: Bools  # Per observation.
    squares: Floats  # Per observation: squared error times weight, or NaN.
    noise: float  # The standard deviation of a coordinate of weight 1, at least LEAST_NOISE.

    @property
    def placed(self) -> Bools:
        return np.isfinite(self.cameras[:, 0, 0])

    @property
    def exact(self) -> bool:
        """Whether the observations that are kept fit to rounding, so that there is nothing left to refine."""
        return self.noise == LEAST_NOISE and bool(self.squares.max(where=self.kept, initial=0) < _EXACT**2)


def find_consensus(tracks: Tracks, cameras: Floats, points: int, noise: float = LEAST_NOISE) -> Consensus:
    """Triangulate, and repeat until the `noise` that decides what is kept matches the errors that result."""
    starts, cameras = point_starts(tracks, points), np.ascontiguousarray(cameras)
    found = np.empty((points, 3)), np.empty(points), np.empty(len(tracks), bool), np.empty(len(tracks))
    for _ in range(10):
        limit = (REJECT * noise) ** 2
        run_ranges(
            _triangulate, points, starts, tracks.view, tracks.xy, tracks.weight, cameras, limit, *found, grain=8192
        )
        assumed, noise = noise, max(estimate_noise(tracks, found[3]), LEAST_NOISE)
        if 0.8 < noise / assumed < 1.25:
            break
    return Consensus(cameras, *found, noise)


def estimate_noise(tracks: Tracks, squares: Floats) -> float:
    """A coordinate's standard deviation, from the median of weighted squared errors that the fit has shrunk."""
    known = np.isfinite(squares)
    if not known.any():
        return 0.0
    point = tracks.point[known]
    lengths = np.bincount(point)
    freedom = 2 * len(point) - 3 * int(np.count_nonzero(lengths))
    spare = max(freedom - 6 * int(np.count_nonzero(np.bincount(tracks.view[known]))) + 7, 1)
    unshrunk = squares[known] / (1 - 1.5 / np.maximum(lengths, 2))[point]
    unshrunk = np.sort(unshrunk) * max(freedom / spare, 1)
    # Work up from the smallest errors, since the wrong ones may be most of all. They follow χ² with two degrees.
    variance = unshrunk[len(unshrunk) // 4] / (2 * np.log(4 / 3))
    for _ in range(4):
        variance = unshrunk[np.searchsorted(unshrunk, REJECT**2 * variance, "right") // 2] / (2 * np.log(2))
    return float(np.sqrt(variance))


@kernel
def _triangulate(
    start: int,
    stop: int,
    starts: Ints,
    view: Ints,
    xy: Floats,
    weight: Floats,
    cameras: Floats,
    limit: float,
    points: Floats,
    spread: Floats,
    kept: Bools,
    squares: Floats,
) -> None:
    usable, chosen = np.empty(len(cameras), np.int64), np.empty(len(cameras), np.int64)
    two = min(len(cameras), 2)  # For the literal, Numba would compile `_intersect` once more.
    for p in range(start, stop):
        count = 0
        for row in range(starts[p], starts[p + 1]):
            kept[row], squares[row] = False, np.nan
            if cameras[view[row], 0, 0] == cameras[view[row], 0, 0]:
                usable[count] = row
                count += 1
        if count < 2:
            points[p, 0] = points[p, 1] = points[p, 2] = spread[p] = np.nan
            continue
        best = _intersect(usable, count, view, xy, weight, cameras)
        support = _agreeing(best, usable, count, view, xy, weight, cameras, limit, squares, chosen)
        if support < count:
            compromise, support, contested = best, 1, False
            for attempt in range(min(count * (count - 1) // 2, _MOST_PAIRS)):
                # Round the list at each gap in turn. A long track gets one pair for each of many gaps instead.
                first, gap = attempt % count, 1 + attempt // count
                if count * (count - 1) // 2 > _MOST_PAIRS:
                    first, gap = attempt * count // _MOST_PAIRS, 1 + attempt * 7919 % (count - 1)
                chosen[0], chosen[1] = usable[first], usable[(first + gap) % count]
                trial = _intersect(chosen, two, view, xy, weight, cameras)
                votes = _agreeing(trial, usable, count, view, xy, weight, cameras, limit, squares, chosen)
                if votes > support:
                    best = _intersect(chosen, votes, view, xy, weight, cameras)
                    support, contested = votes, False
                elif votes == support > 1:
                    apart = (trial[0] - best[0]) ** 2 + (trial[1] - best[1]) ** 2 + (trial[2] - best[2]) ** 2
                    contested |= apart > 4 * limit * min(trial[3], best[3])
                if support == count - 1 > 2:
                    break
            if support < 2 or contested:
                best, support = compromise, 0
            votes = _agreeing(best, usable, count, view, xy, weight, cameras, limit, squares, chosen)
            support = votes if support and votes > 1 else 0
        for index in range(support):
            kept[chosen[index]] = True
        points[p, 0], points[p, 1], points[p, 2], spread[p] = best


@kernel
def _intersect(
    rows: Ints, count: int, view: Ints, xy: Floats, weight: Floats, cameras: Floats
) -> tuple[float, float, float, float]:
    """The least-squares point of the first `count` rows, and the trace of its covariance."""
    xx = yx = zx = yy = zy = zz = bx = by = bz = 0.0
    for index in range(count):
        row = rows[index]
        n, w = view[row], weight[row]
        for axis in range(2):
            x, y, z = cameras[n, axis, 0], cameras[n, axis, 1], cameras[n, axis, 2]
            seen = w * (xy[row, axis] - cameras[n, axis, 3])
            xx, yx, zx = xx + w * x * x, yx + w * y * x, zx + w * z * x
            yy, zy, zz = yy + w * y * y, zy + w * z * y, zz + w * z * z
            bx, by, bz = bx + seen * x, by + seen * y, bz + seen * z
    # LDLᵀ, with pivots kept from zero: along a direction that no view sees, the point stays near the origin.
    least = 1e-14 * (xx + yy + zz)
    d0 = max(xx, least)
    l10, l20 = yx / d0, zx / d0
    d1 = max(yy - l10 * yx, least)
    l21 = (zy - l20 * yx) / d1
    d2 = max(zz - l20 * zx - l21 * l21 * d1, least)
    by -= l10 * bx
    z = (bz - l20 * bx - l21 * by) / d2
    y = by / d1 - l21 * z
    trace = 1 / d0 + (1 + l10 * l10) / d1 + (1 + l21 * l21 + (l10 * l21 - l20) ** 2) / d2
    return bx / d0 - l10 * y - l20 * z, y, z, trace


@kernel
def _agreeing(
    at: tuple[float, float, float, float],
    rows: Ints,
    count: int,
    view: Ints,
    xy: Floats,
    weight: Floats,
    cameras: Floats,
    limit: float,
    squares: Floats,
    chosen: Ints,
) -> int:
    """How many of the first `count` rows see the point `at`. Writes them to `chosen`, and all errors to `squares`."""
    votes = 0
    for index in range(count):
        row = rows[index]
        n, square = view[row], 0.0
        for axis in range(2):
            image = cameras[n, axis, 0] * at[0] + cameras[n, axis, 1] * at[1] + cameras[n, axis, 2] * at[2]
            square += weight[row] * (image + cameras[n, axis, 3] - xy[row, axis]) ** 2
        squares[row] = square
        if square <= limit:
            chosen[votes] = row
            votes += 1
    return votes
