"""How well a view's neighbours agree with it when the scene is taken to be each of a stack of surfaces.

The loops run along rows, free of branches and in single precision, so that they compile to vector instructions.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np
from numpy import float32, int32, uint32

from equiview.arrays import Floats, Ints
from equiview.parallel import kernel

WORST = 255  # The cost of a surface that no neighbour supports.
_NOISE = 0.2, 1.2  # Bounds on the variance of brightness below which a window counts as plain.
_PLAIN = 0.6  # The correlation of two plain windows: no proof of a match, but likelier than plain against busy.
_UNSEEN = 0.75  # The cost in a neighbour whose picture ends before the point.
_ALL = 0.25  # The share of the cost that comes from all neighbours.


@dataclass(frozen=True, eq=False)
class Source:
    """A neighbour's picture, and the matrix from `Frame.into` that finds our pixels in it."""

    pairs: Ints  # Each pixel's brightness in 256ths, and above those 16 bits that of the pixel below it.
    transfer: Floats

    @classmethod
    def of(cls, gray: Floats, transfer: Floats) -> "Source":
        fixed = (gray * 256).astype(uint32)
        fixed[:-1] |= fixed[1:] << 16
        return cls(fixed, transfer)


def sweep(gray: Floats, sources: Sequence[Source], base: Floats, offsets: Floats, blur: int) -> Ints:
    """Costs (height, offsets, width), up to `WORST`, of the inverse depths `base + offset`, in boxes `blur` wide.

    A neighbour is warped through the whole surface before windows are compared, so windows follow its slant.
    """
    gray = gray - 128  # Smaller squares lose less to rounding.
    mean: np.ndarray = cv2.blur(gray, (3, 3), borderType=cv2.BORDER_REPLICATE)
    variance = np.abs(cv2.blur(gray * gray, (3, 3), borderType=cv2.BORDER_REPLICATE) - mean * mean)
    noise = float32(np.clip(2 * np.quantile(variance[::4, ::4], 0.1), *_NOISE))  # The plainest windows show only noise.
    padded, base = np.pad(gray, 1, mode="edge"), np.pad(base, 1, mode="edge")
    warped, inside = np.empty_like(padded), np.empty(padded.shape, np.uint8)
    ranked, cost = np.empty((3, *gray.shape), float32), np.empty(gray.shape, np.uint8)
    costs = np.empty((gray.shape[0], len(offsets), gray.shape[1]), np.uint8)
    for layer, offset in enumerate(offsets.astype(float32)):
        ranked[:2], ranked[2] = 1, 0
        for source in sources:
            _warp(source.pairs, source.transfer, base, offset, warped, inside)
            _compare(padded, mean, variance, noise, warped, inside, ranked)
        _blend(ranked.reshape(3, -1), len(sources), cost.ravel())
        costs[:, layer] = cv2.blur(cost, (blur, blur))
    return costs


@kernel
def _warp(pairs: Ints, m: Floats, base: Floats, offset: float, warped: Floats, inside: Ints) -> None:
    """Sample a neighbour where it sees the surface `base + offset`, which has a border of one pixel."""
    width, stride, flat = base.shape[1], int32(pairs.shape[1]), pairs.ravel()
    right, bottom = float32(pairs.shape[1] - 1.01), float32(pairs.shape[0] - 1.01)
    index, across, down = np.empty(width, uint32), np.empty(width, float32), np.empty(width, float32)
    first, second = np.empty(width, uint32), np.empty(width, uint32)
    ux, uq, vx, vq, wx, wq = m[0, 0], m[0, 3], m[1, 0], m[1, 3], m[2, 0], m[2, 3]
    for row in range(base.shape[0]):
        y = float32(row - 1)
        u0, v0, w0 = m[0, 1] * y + m[0, 2], m[1, 1] * y + m[1, 2], m[2, 1] * y + m[2, 2]
        for i in range(width):
            x, q = float32(int32(i - 1)), base[row, i] + offset
            w = wx * x + wq * q + w0
            scale = float32(1) / (w if w > float32(1e-6) else float32(1e-6))
            u, v = (ux * x + uq * q + u0) * scale, (vx * x + vq * q + v0) * scale
            inside[row, i] = (u > 0) & (u < right) & (v > 0) & (v < bottom) & (w > 0)
            u, v = u if u > 0 else float32(0), v if v > 0 else float32(0)
            u, v = u if u < right else right, v if v < bottom else bottom
            index[i], across[i], down[i] = int32(v) * stride + int32(u), u - float32(int32(u)), v - float32(int32(v))
        for i in range(width):  # Only this loop's loads are scattered.
            first[i], second[i] = flat[index[i]], flat[index[i] + uint32(1)]
        for i in range(width):
            a, b = float32(int32(first[i] & 0xFFFF)), float32(int32(second[i] & 0xFFFF))
            c, d = float32(int32(first[i] >> 16)), float32(int32(second[i] >> 16))
            upper, lower = a + (b - a) * across[i], c + (d - c) * across[i]
            warped[row, i] = (upper + (lower - upper) * down[i]) * float32(1 / 256) - float32(128)


@kernel
def _compare(
    gray: Floats, mean: Floats, variance: Floats, noise: float32, warped: Floats, inside: Ints, ranked: Floats
) -> None:
    """Add one neighbour's cost, from correlation in 3 × 3 windows, to each pixel's lowest, second lowest and sum."""
    span, width = gray.shape[1], mean.shape[1]
    sums, squares, products = np.empty(span, float32), np.empty(span, float32), np.empty(span, float32)
    costs, ninth = np.empty(width, float32), float32(1 / 9)
    for y in range(mean.shape[0]):
        for i in range(span):
            a, b, c = warped[y, i], warped[y + 1, i], warped[y + 2, i]
            sums[i], squares[i] = a + b + c, a * a + b * b + c * c
            products[i] = a * gray[y, i] + b * gray[y + 1, i] + c * gray[y + 2, i]
        for i in range(width):
            level = (sums[i] + sums[i + 1] + sums[i + 2]) * ninth
            spread = abs((squares[i] + squares[i + 1] + squares[i + 2]) * ninth - level * level)
            covariance = (products[i] + products[i + 1] + products[i + 2]) * ninth - level * mean[y, i]
            correlation = (covariance + float32(_PLAIN) * noise) / math.sqrt(
                (spread + noise) * (variance[y, i] + noise)
            )
            cost = float32(1) - (correlation if correlation > 0 else float32(0))
            costs[i] = cost if inside[y + 1, i + 1] else float32(_UNSEEN)
        for i in range(width):
            cost, lowest, second = costs[i], ranked[0, y, i], ranked[1, y, i]
            higher = cost if cost > lowest else lowest
            ranked[0, y, i], ranked[1, y, i] = cost if cost < lowest else lowest, higher if higher < second else second
            ranked[2, y, i] += cost


@kernel
def _blend(ranked: Floats, count: int, costs: Ints) -> None:
    """The two best neighbours count most, since the others may not see the point at all."""
    best, rest, second = float32(WORST * (1 - _ALL) / 2), float32(WORST * _ALL / count), min(1, count - 1)
    for i in range(len(costs)):
        costs[i] = int32(best * (ranked[0, i] + ranked[second, i]) + rest * ranked[2, i])
