"""Local planes through trusted depths, which carry those depths across plain parts of a picture."""

import cv2
import numpy as np

from equiview.arrays import Floats, Pixels
from equiview.parallel import kernel

_REACH = 0.1  # How far a depth carries over even colour, as a share of the picture's side.
_EDGE = 60  # The change of colour, summed over the channels, that takes as much out of it.


def fit_planes(nearness: Floats, weight: Floats, image: Pixels, tolerance: float) -> tuple[Floats, Floats]:
    """At each pixel, the inverse depth of the plane through nearby pixels of its colour, and their misfit to it.

    Pixels that lie more than `tolerance` off their own plane lose their say.
    """
    smooth = cv2.GaussianBlur(image.astype(np.float32), (0, 0), 0.7)
    links = [
        np.exp(-1 / (_REACH * np.sqrt(weight.size)) - np.abs(np.diff(smooth, axis=axis)).sum(axis=2) / _EDGE)
        for axis in (0, 1)
    ]
    values, say = nearness / tolerance, weight
    for _ in range(2):
        fitted, misfit = _solve(_spread(_moments(values, say), *links))
        say = weight / (1 + (fitted - values) ** 2) ** 2
    return fitted * tolerance, misfit


@kernel
def _moments(values: Floats, weight: Floats) -> Floats:
    moments = np.empty((values.shape[0], values.shape[1], 10))
    for y in range(values.shape[0]):
        for x in range(values.shape[1]):
            w, q = np.float64(weight[y, x]), np.float64(values[y, x])
            for k, term in enumerate(
                (1.0, 1.0 * x, 1.0 * y, q, 1.0 * x * x, 1.0 * x * y, 1.0 * y * y, q * x, q * y, q * q)
            ):
                moments[y, x, k] = w * term
    return moments


@kernel
def _spread(moments: Floats, down: Floats, across: Floats) -> Floats:
    """Blur in place, letting through each boundary between pixels only the share that its link allows."""
    height, width, _ = moments.shape
    for _ in range(2):
        for y in range(height):
            for x in range(1, width):
                for k in range(10):
                    moments[y, x, k] += across[y, x - 1] * (moments[y, x - 1, k] - moments[y, x, k])
            for x in range(width - 2, -1, -1):
                for k in range(10):
                    moments[y, x, k] += across[y, x] * (moments[y, x + 1, k] - moments[y, x, k])
        for y in range(1, height):
            for x in range(width):
                for k in range(10):
                    moments[y, x, k] += down[y - 1, x] * (moments[y - 1, x, k] - moments[y, x, k])
        for y in range(height - 2, -1, -1):
            for x in range(width):
                for k in range(10):
                    moments[y, x, k] += down[y, x] * (moments[y + 1, x, k] - moments[y, x, k])
    return moments


@kernel
def _solve(moments: Floats) -> tuple[Floats, Floats]:
    height, width, _ = moments.shape
    fitted, misfit = np.empty((height, width), np.float32), np.empty((height, width), np.float32)
    for y in range(height):
        for x in range(width):
            m = moments[y, x]
            share = 1 / (m[0] + 1e-200)
            mx, my, mq = m[1] * share, m[2] * share, m[3] * share
            xx, xy, yy = m[4] * share - mx * mx + 0.1, m[5] * share - mx * my, m[6] * share - my * my + 0.1
            qx, qy, qq = m[7] * share - mq * mx, m[8] * share - mq * my, m[9] * share - mq * mq
            a, b = (qx * yy - qy * xy) / (xx * yy - xy * xy), (qy * xx - qx * xy) / (xx * yy - xy * xy)
            fitted[y, x], misfit[y, x] = mq + a * (x - mx) + b * (y - my), np.sqrt(abs(qq - a * qx - b * qy))
    return fitted, misfit
