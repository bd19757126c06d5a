"""Semi-global matching: the layer of a cost volume that suits each pixel, given that surfaces are mostly smooth."""

import cv2
import numpy as np
from numpy import float32, int16

from equiview.arrays import Floats, Ints, Pixels
from equiview.parallel import kernel

_EDGE = 10  # The change of brightness across which a jump costs about half.
_NEVER = 30_000


def best_layers(costs: Ints, gray: Floats, step: int, jump: int) -> tuple[Floats, Pixels, Floats]:
    """Each pixel's fractional layer in uint8 `costs` (height, layers, width), its cost, and the dip in cost there.

    Paths from four sides pay `step` to move one layer and `jump` to move more, less across edges of `gray`.
    The layer is NaN where it is the first or the last, since the true one may then lie beyond.
    """
    sideways = np.zeros(costs.shape[::-1], int16)
    _add_paths(_transposed(costs), _jumps(np.ascontiguousarray(gray.T), step, jump), step, sideways)
    totals = _transposed(sideways)
    _add_paths(costs, _jumps(gray, step, jump), step, totals)
    return _lowest(totals, costs)


def _transposed(volume: Ints) -> Ints:
    """`volume.T`, copied several times faster than NumPy does it."""
    result = np.empty(volume.shape[::-1], volume.dtype)
    for layer in range(volume.shape[1]):
        cv2.transpose(volume[:, layer], result[:, layer])
    return result


def _jumps(gray: Floats, step: int, jump: int) -> Ints:
    """The price of a jump into each row from the one above, and out of the last."""
    change = np.abs(np.diff(gray, axis=0, prepend=gray[:1], append=gray[-1:]))
    return (step + (jump - step) / (1 + (change / _EDGE) ** 2)).astype(int16)


@kernel
def _add_paths(costs: Ints, jumps: Ints, step: int, totals: Ints) -> None:
    """Add to each cell the costs of the cheapest paths that reach it from the top and from the bottom."""
    height, layers, width = costs.shape
    lowest, paths = np.empty(width, int16), np.empty((layers + 2, width), int16)
    arrivals = np.empty((layers, width), int16)
    for upward in range(2):
        arrivals[:], paths[:] = 0, _NEVER
        for count in range(height):
            row = height - 1 - count if upward else count
            lowest[:] = _NEVER
            for layer in range(layers):
                for i in range(width):
                    path = int16(costs[row, layer, i] + arrivals[layer, i])
                    paths[layer + 1, i], lowest[i] = path, min(lowest[i], path)
                    totals[row, layer, i] += path
            for layer in range(layers):
                for i in range(width):
                    moved = int16(min(paths[layer, i], paths[layer + 2, i]) + int16(step))
                    smooth = int16(min(paths[layer + 1, i], moved) - lowest[i])
                    arrivals[layer, i] = min(smooth, jumps[row + 1 - upward, i])


@kernel
def _lowest(totals: Ints, costs: Ints) -> tuple[Floats, Pixels, Floats]:
    height, layers, width = totals.shape
    position, cost = np.empty((height, width), float32), np.empty((height, width), np.uint8)
    dip = np.empty((height, width), float32)
    least, winner = np.empty(width, int16), np.empty(width, int16)
    for row in range(height):
        least[:] = _NEVER
        for layer in range(layers):
            for i in range(width):
                total, best, label = totals[row, layer, i], least[i], winner[i]
                least[i], winner[i] = min(total, best), int16(layer) if total < best else label
        for i in range(width):
            layer = winner[i]
            position[row, i], cost[row, i] = np.nan, costs[row, layer, i]
            beside = costs[row, max(0, layer - 2), i] / 2 + costs[row, min(layers - 1, layer + 2), i] / 2
            dip[row, i] = beside - cost[row, i]
            if 0 < layer < layers - 1:
                below, above = totals[row, layer - 1, i] - least[i], totals[row, layer + 1, i] - least[i]
                position[row, i] = layer + 0.5 * (below - above) / (below + above)
    return position, cost, dip
