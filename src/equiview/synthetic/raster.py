"""Which triangle each ray of a camera meets first.

A camera's rays share an origin and lie on a nearly regular grid, even through a distorting lens. So each triangle is
tried only against the rows and columns that can reach it, which is many times faster than casting the rays one by one.
"""

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.parallel import kernel, run_ranges

_NEAR = 1e-4


def first_hits(triangles_camera: Floats, grids: Floats) -> tuple[Ints, Floats]:
    """The nearest front-facing triangle (-1 for none) and its inverse depth, for each ray of each grid.

    `grids` (grids, 2, height, width) holds the float32 x and y at which rays cross depth 1.
    """
    edges = np.cross(triangles_camera, np.roll(triangles_camera, -1, axis=1))
    volume = np.sum(edges[:, 0] * triangles_camera[:, 2], axis=1)
    (seen,) = np.nonzero((volume < 0) & (triangles_camera[..., 2].max(axis=1) > _NEAR))
    # With `ray = (x, y, 1)`, the three `edges @ ray` are positive inside, and the fourth is the inverse depth.
    edges = edges[seen] / volume[seen, None, None]
    planes = np.concatenate([edges, edges.sum(axis=1, keepdims=True)], axis=1)
    planes[:, :3] /= np.linalg.norm(edges, axis=2, keepdims=True)

    low, high = _bounds(triangles_camera[seen])
    columns = _span(grids[:, 0].min(axis=(0, 1)), grids[:, 0].max(axis=(0, 1)), low[:, 0], high[:, 0])
    rows = _span(grids[:, 1].min(axis=(0, 2)), grids[:, 1].max(axis=(0, 2)), low[:, 1], high[:, 1])
    hits = np.full(grids[:, 0].shape, -1, np.int32)
    nearness = np.zeros(hits.shape, np.float32)
    arguments = seen.astype(np.int32), planes.astype(np.float32), rows, columns, grids, hits, nearness
    run_ranges(_draw, grids.shape[2], *arguments, grain=32)
    return hits, nearness


def _bounds(triangles: Floats) -> tuple[Floats, Floats]:
    """The least and greatest (x, y) at depth 1 of the part of each triangle that is ahead of the camera."""
    following = np.roll(triangles, -1, axis=1)
    z, next_z = triangles[..., 2:], following[..., 2:]
    crosses = (z > _NEAR) != (next_z > _NEAR)
    crossings = triangles + (following - triangles) * (_NEAR - z) / np.where(crosses, next_z - z, np.nan)
    outline = np.concatenate([np.where(z > _NEAR, triangles, np.nan), crossings], axis=1)
    projected = outline[..., :2] / outline[..., 2:]
    return np.fmin.reduce(projected, axis=1), np.fmax.reduce(projected, axis=1)


def _span(least: Floats, greatest: Floats, low: Floats, high: Floats) -> Ints:
    """The range of rows or columns, each reaching from `least` to `greatest`, that each interval may touch."""
    first = np.searchsorted(np.maximum.accumulate(greatest), low)
    return np.c_[first, np.searchsorted(np.minimum.accumulate(least[::-1])[::-1], high, side="right")]


@kernel
def _draw(
    start: int, stop: int, ids: Ints, planes: Floats, rows: Ints, columns: Ints, grids: Floats, hits: Ints, near: Floats
) -> None:
    overlap = np.float32(-2e-7)  # Rounding must not open cracks between neighbours.
    for t in range(len(ids)):
        left, right, index, p = columns[t, 0], columns[t, 1], ids[t], planes[t]
        ax, ay, a, bx, by, b = p[0, 0], p[0, 1], p[0, 2], p[1, 0], p[1, 1], p[1, 2]
        cx, cy, c, wx, wy, w = p[2, 0], p[2, 1], p[2, 2], p[3, 0], p[3, 1], p[3, 2]
        for row in range(max(start, rows[t, 0]), min(stop, rows[t, 1])):
            for grid in range(len(grids)):
                xs, ys, hit, best = grids[grid, 0, row], grids[grid, 1, row], hits[grid, row], near[grid, row]
                for i in range(np.uint64(left), np.uint64(right)):
                    x, y = xs[i], ys[i]
                    value = wx * x + wy * y + w
                    inside = (ax * x + ay * y + a > overlap) & (bx * x + by * y + b > overlap)
                    if inside & (cx * x + cy * y + c > overlap) & (value > best[i]):
                        best[i], hit[i] = value, index
