"""Points where rays meet, with the rays that miss left out."""

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.parallel import kernel, run_ranges

_TRIALS = 16  # Couples of rays tried for a point whose rays do not all agree.


def triangulate(origins: Floats, directions: Floats, tolerance: Floats, starts: Ints) -> tuple[Floats, Bools]:
    """The points (P, 3), NaN where fewer than two rays agree, and which rays do.

    Point `p` has the unit rays `starts[p] : starts[p + 1]`; each may miss it by its `tolerance` in radians.
    """
    points, agrees = np.empty((len(starts) - 1, 3)), np.zeros(len(origins), bool)
    run_ranges(_triangulate, len(points), origins, directions, tolerance, starts, points, agrees)
    return points, agrees


@kernel
def _triangulate(
    start: int,
    stop: int,
    origins: Floats,
    directions: Floats,
    tolerance: Floats,
    starts: Ints,
    points: Floats,
    agrees: Bools,
) -> None:
    for p in range(start, stop):
        a, b = starts[p], starts[p + 1]
        rays, chosen, count = (origins[a:b], directions[a:b], tolerance[a:b]), agrees[a:b], b - a
        chosen[:] = True
        point = _meet(rays, chosen)
        cost, agreeing = _judge(rays, point, chosen)
        if count > 2 and agreeing < count:
            for trial in range(min(_TRIALS, count * (count - 1) // 2)):
                first = trial * max(1, count // _TRIALS) % count
                chosen[:] = False
                chosen[first] = chosen[(first + count // 2 - trial // count) % count] = True
                rival = _meet(rays, chosen)
                rival_cost = _judge(rays, rival, chosen)[0]
                if rival_cost < cost:
                    point, cost = rival, rival_cost
            _judge(rays, point, chosen)
            point = _meet(rays, chosen)
            agreeing = _judge(rays, point, chosen)[1]
        if agreeing < 2:
            chosen[:] = False
            point = (np.nan, np.nan, np.nan)
        points[p, 0], points[p, 1], points[p, 2] = point


@kernel
def _meet(rays: tuple[Floats, Floats, Floats], chosen: Bools) -> tuple[float, float, float]:
    """The point that the chosen rays miss by the least angles: the nearest one, found again weighted by distance."""
    origins, directions, tolerance = rays
    x = y = z = 0.0
    for again in range(2):
        xx = xy = xz = yy = yz = zz = bx = by = bz = 0.0
        for i in range(len(chosen)):
            if chosen[i]:
                ox, oy, oz = origins[i, 0], origins[i, 1], origins[i, 2]
                u, v, w = directions[i, 0], directions[i, 1], directions[i, 2]
                weight = 1 / (tolerance[i] ** 2 * ((x - ox) ** 2 + (y - oy) ** 2 + (z - oz) ** 2 if again else 1.0))
                along = u * ox + v * oy + w * oz
                xx, yy, zz = xx + weight * (1 - u * u), yy + weight * (1 - v * v), zz + weight * (1 - w * w)
                xy, xz, yz = xy - weight * u * v, xz - weight * u * w, yz - weight * v * w
                bx, by, bz = (
                    bx + weight * (ox - along * u),
                    by + weight * (oy - along * v),
                    bz + weight * (oz - along * w),
                )
        a, b, c = yy * zz - yz * yz, xz * yz - xy * zz, xy * yz - xz * yy
        d, e, f = xx * zz - xz * xz, xy * xz - xx * yz, xx * yy - xy * xy
        determinant = xx * a + xy * b + xz * c
        x = (a * bx + b * by + c * bz) / determinant
        y = (b * bx + d * by + e * bz) / determinant
        z = (c * bx + e * by + f * bz) / determinant
    return x, y, z


@kernel
def _judge(rays: tuple[Floats, Floats, Floats], point: tuple[float, float, float], agrees: Bools) -> tuple[float, int]:
    """Mark the rays that pass close to `point`. Returns the truncated squared misses, and how many agree."""
    origins, directions, tolerance = rays
    cost, count = 0.0, 0
    for i in range(len(agrees)):
        x, y, z = point[0] - origins[i, 0], point[1] - origins[i, 1], point[2] - origins[i, 2]
        along = x * directions[i, 0] + y * directions[i, 1] + z * directions[i, 2]
        miss = (x * x + y * y + z * z - along * along) / (along * tolerance[i]) ** 2
        agrees[i] = along > 0 and miss < 1
        cost += miss if agrees[i] else 1.0
        count += agrees[i]
    return cost, count
