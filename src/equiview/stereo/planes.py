"""Local planes through trusted depths, which carry those depths across plain parts of a picture."""

import cv2
import numpy as np

from equiview.arrays import Floats, Pixels
from equiview.parallel import kernel

_REACH = 0.03  # The share of the picture's side over which a depth's say falls to 1/e in even colour.
_EDGE = 10  # The change of colour, summed over the channels, that takes as much from it.
_TERMS = 9


def fit_planes(nearness: Floats, weight: Floats, image: Pixels, tolerance: float) -> Floats:
    """At each pixel, the inverse depth of the least-squares plane through the nearby pixels of its colour.

    Pixels that lie more than `tolerance` off their own plane lose their say.
    """
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.7)
    changes = [np.abs(np.diff(smooth, axis=axis)) @ np.ones(3, np.float32) for axis in (0, 1)]
    down, across = (np.exp(-1 / (_REACH * weight.size**0.5) - np.minimum(change / _EDGE, 5) ** 2) for change in changes)
    fitted = _solve(_spread(_moments(nearness, weight), down, across))
    for limit in (2 * tolerance, tolerance):
        say = weight / (1 + ((fitted - nearness) / limit) ** 2) ** 2
        fitted = _solve(_spread(_moments(nearness, say), down, across))
    return fitted


@kernel
def _moments(values: Floats, weight: Floats) -> Floats:
    moments = np.empty((values.shape[0], values.shape[1], _TERMS))
    for row in range(values.shape[0]):
        for column in range(values.shape[1]):
            x, y, q = float(column), float(row), np.float64(values[row, column])
            for k, term in enumerate((1.0, x, y, q, x * x, x * y, y * y, q * x, q * y)):
                moments[row, column, k] = weight[row, column] * term
    return moments


@kernel
def _spread(moments: Floats, down: Floats, across: Floats) -> Floats:
    """Add to each pixel all the others, weakened by each link between pixels on the way. Works in place."""
    height, width, _ = moments.shape
    for y in range(height):
        for x in range(1, width):
            for k in range(_TERMS):
                moments[y, x, k] += across[y, x - 1] * moments[y, x - 1, k]
        for x in range(width - 2, -1, -1):
            for k in range(_TERMS):
                moments[y, x, k] += across[y, x] * moments[y, x + 1, k]
    for y in range(1, height):
        for x in range(width):
            for k in range(_TERMS):
                moments[y, x, k] += down[y - 1, x] * moments[y - 1, x, k]
    for y in range(height - 2, -1, -1):
        for x in range(width):
            for k in range(_TERMS):
                moments[y, x, k] += down[y, x] * moments[y + 1, x, k]
    return moments


@kernel
def _solve(moments: Floats) -> Floats:
    fitted = np.empty(moments.shape[:2], np.float32)
    for y in range(moments.shape[0]):
        for x in range(moments.shape[1]):
            m = moments[y, x]
            share = 1 / (m[0] + 1e-200)
            mx, my, mq = m[1] * share, m[2] * share, m[3] * share
            xx, xy, yy = m[4] * share - mx * mx + 0.1, m[5] * share - mx * my, m[6] * share - my * my + 0.1
            qx, qy = m[7] * share - mq * mx, m[8] * share - mq * my
            fitted[y, x] = mq + ((qx * yy - qy * xy) * (x - mx) + (qy * xx - qx * xy) * (y - my)) / (xx * yy - xy * xy)
    return fitted
