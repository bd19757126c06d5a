"""A network's depth map, bent to pass through the points that the photos have measured.

Its errors are smooth, so the correction is: a factor, a power of the depth, and broad bumps across the picture.
"""

import numpy as np

from equiview.arrays import Floats

_LEAST_POINTS = 12
_BUMPS = np.linspace(0, 1, 6)  # Their centres along each side.
_NOISE = 0.02  # Of the logarithm of depth at a point, once corrected.
_SPREADS = np.r_[1.0, 0.1, np.full(len(_BUMPS) ** 2, 0.03)]  # Expected of each term. Far from points, bumps vanish.
_LARGEST_MISS = 0.04  # Of the typical point. A map that misses by more has the wrong shape.


def rescaled(depth: Floats, places: Floats, measured: Floats) -> Floats | None:
    """`depth`, corrected by the depths `measured` at `places` (M, 2) from 0 to 1; None if no correction fits them."""
    height, width = depth.shape
    column, row = (places * (width, height)).astype(int).T
    known = (depth[row, column] > 0) & (measured > 0)
    if known.sum() < _LEAST_POINTS:
        return depth
    logs = np.log(depth[row, column][known])
    middle, wanted = np.median(logs), np.log(measured[known]) - logs
    bumps = np.einsum("my,mx->myx", _bumps(places[known, 1]), _bumps(places[known, 0])).reshape(len(logs), -1)
    design, misses = np.column_stack([np.ones(len(logs)), logs - middle, bumps]), wanted - np.median(wanted)
    for _ in range(5):
        weighted = design.T / (_NOISE**2 + misses**2)
        terms = np.linalg.solve(weighted @ design + np.diag(_SPREADS**-2), weighted @ wanted)
        misses = wanted - design @ terms
    if np.median(np.abs(misses)) > _LARGEST_MISS:
        return None
    down, across = (_bumps((np.arange(side) + 0.5) / side) for side in (height, width))
    beyond = np.log(np.clip(depth, np.exp(logs.min()), np.exp(logs.max()))) - middle
    correction = terms[0] + terms[1] * beyond + down @ terms[2:].reshape(len(_BUMPS), -1) @ across.T
    return (depth * np.exp(correction)).astype(np.float32)


def _bumps(along: Floats) -> Floats:
    return np.exp(-(((along[:, None] - _BUMPS) / _BUMPS[1]) ** 2) / 2)
