"""What one view's depth map says about the points of another."""

from collections.abc import Iterable

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.parallel import kernel


def seeds_where(chosen: Bools, *maps: Floats) -> Floats:
    """Rows of float32: the chosen pixels' columns, rows, and values in each map. The first holds inverse depths."""
    height, width = chosen.shape
    grids = np.meshgrid(np.arange(width, dtype=np.float32), np.arange(height, dtype=np.float32), copy=False)
    return np.stack([values[chosen] for values in (*grids, *maps)])


def cross_check(nearness: Floats, others: Iterable[tuple[Floats, Floats]], tolerance: float) -> tuple[Floats, Floats]:
    """How many of the `others` agree with each inverse depth to within `tolerance`, and their mean with it.

    Each is a matrix from `Frame.into` and a depth map.
    """
    known = nearness > 0
    seeds = seeds_where(known, nearness)
    tally = np.zeros((2, seeds.shape[1]), np.float32)
    for transfer, depth in others:
        _count(seeds[2], meet(seeds, seeds.shape[1], transfer, depth)[1], tolerance, tally)
    agreeing, mean = np.zeros_like(nearness), np.zeros_like(nearness)
    agreeing[known], mean[known] = tally[0], seeds[2] + tally[1] / (tally[0] + 1)
    return agreeing, mean


@kernel
def meet(seeds: Floats, count: int, m: Floats, depth: Floats) -> tuple[Ints, Floats]:
    """The flat pixel at which another view sees each seed, and by what fraction its surface lies beyond (-1: none)."""
    pixels, gaps, flat = np.empty(count, np.uint32), np.empty(count, np.float32), depth.ravel()
    stride, width, height = np.int32(depth.shape[1]), np.float32(depth.shape[1]), np.float32(depth.shape[0])
    zero, half = np.float32(0), np.float32(0.5)
    for i in range(count):
        x, y, nearness = seeds[0, i], seeds[1, i], seeds[2, i]
        scale = np.float32(1) / (m[2, 0] * x + m[2, 1] * y + m[2, 2] + m[2, 3] * nearness)
        u = (m[0, 0] * x + m[0, 1] * y + m[0, 2] + m[0, 3] * nearness) * scale + half
        v = (m[1, 0] * x + m[1, 1] * y + m[1, 2] + m[1, 3] * nearness) * scale + half
        inside = (scale > 0) & (u >= 0) & (u < width) & (v >= 0) & (v < height)
        pixels[i] = np.int32(v if inside else zero) * stride + np.int32(u if inside else zero)
        gaps[i] = nearness * scale if inside else zero
    for i in range(count):
        gaps[i] = gaps[i] * flat[pixels[i]] - np.float32(1)
    return pixels, gaps


@kernel
def _count(nearness: Floats, gaps: Floats, tolerance: float, tally: Floats) -> None:
    for i in range(len(gaps)):
        change = nearness[i] / (gaps[i] + np.float32(1)) - nearness[i]
        agrees = abs(change) < tolerance
        tally[0, i] += np.float32(agrees)
        tally[1, i] += change if agrees else np.float32(0)
