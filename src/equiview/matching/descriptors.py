"""Descriptors as short unit vectors, and the matches between two photos."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from equiview.arrays import Bools, Floats, Ints, Pixels
from equiview.matching.features import Features
from equiview.parallel import kernel

DIMENSIONS = 64
_RATIO = 0.85  # Of the distances to the nearest and the second nearest. Generous, as `_supported` follows.
_TILE = 128  # Rows of the similarity matrix made at a time, so that they are scanned while still in cache.
_SUPPORT = 2
_CHANCE = 0.5  # The similarity that some unrelated descriptor of a whole photo reaches.


class Expectation(NamedTuple):
    """Where each keypoint of one photo should be in another, to within `radius`."""

    xy: Floats
    radius: float


class Compressor:
    """RootSIFT on the principal axes of these very photos: half the arithmetic, and nearly the same matches."""

    def __init__(self, features: Sequence[Features]) -> None:
        stride = max(1, sum(map(len, features)) // 20_000)
        sample = _root(np.concatenate([each.descriptors[::stride] for each in features])).astype(np.float64)
        mean = sample.sum(0) / max(1, len(sample))
        axes = np.linalg.eigh((sample - mean).T @ (sample - mean))[1][:, -DIMENSIONS:]
        self._mean, self._axes = mean.astype(np.float32), axes.astype(np.float32)

    def __call__(self, descriptors: Pixels) -> Floats:
        vectors = (_root(descriptors) - self._mean) @ self._axes
        return vectors / (np.linalg.norm(vectors, axis=1, keepdims=True) + np.float32(1e-12))


def match(
    first: Features, second: Features, first_vectors: Floats, second_vectors: Floats, guide: Expectation | None = None
) -> Ints:
    """Keypoints (M, 2) that are each other's most similar, distinctly so, and that move like their neighbours.

    With a `guide`, only keypoints near the expected place compete, so that a repeated pattern can still be matched.
    """
    if min(len(first), len(second)) < 2:
        return np.empty((0, 2), np.int64)
    nearest, similarities = np.empty(len(first), np.int64), np.empty((len(first), 2), np.int32)
    best_of_second = np.zeros(len(second), np.int32)
    tile, columns = np.empty((_TILE, len(second)), np.float32), np.ascontiguousarray(second_vectors.T)
    for start in range(0, len(first), _TILE):
        rows = slice(start, start + _TILE)
        products = np.matmul(first_vectors[rows], columns, out=tile[: len(nearest[rows])])
        if guide:
            _keep_near(products, guide.xy[first.keypoint[rows]], second.xy[second.keypoint].T.copy(), guide.radius)
        _scan(products.view(np.int32), nearest[rows], similarities[rows], best_of_second)

    squared_distances = 1 - similarities.view(np.float32)
    distinct = squared_distances[:, 0] < _RATIO**2 * np.minimum(squared_distances[:, 1], 1 - _CHANCE * bool(guide))
    a = np.flatnonzero(distinct & (similarities[:, 0] == best_of_second[nearest]))
    a = a[np.unique(first.keypoint[a], return_index=True)[1]]  # A keypoint may match in several orientations.
    a = a[np.unique(second.keypoint[nearest[a]], return_index=True)[1]]
    turn = second.frame[nearest[a]] / first.frame[a]
    matches = np.column_stack([first.keypoint[a], second.keypoint[nearest[a]]])
    source, target = first.xy[matches[:, 0]] @ (1, 1j), second.xy[matches[:, 1]] @ (1, 1j)
    reach = 0.2 * float(np.ptp(first.xy, axis=0).max())
    return matches[_supported(source, target, turn, 2 * first.pixel, reach)]


def _root(descriptors: Pixels) -> Floats:
    values = descriptors.astype(np.float32)
    return np.sqrt(values / np.maximum(values.sum(1, keepdims=True), 1))


@kernel
def _keep_near(products: Floats, expected: Floats, xy: Floats, radius: float) -> None:
    for i in range(len(products)):
        for j in range(products.shape[1]):
            near = (xy[0, j] - expected[i, 0]) ** 2 + (xy[1, j] - expected[i, 1]) ** 2 < radius**2
            products[i, j] = products[i, j] if near else 0


@kernel
def _scan(products: Ints, nearest: Ints, similarities: Ints, best_of_column: Ints) -> None:
    """Each row's two largest entries, and each column's largest so far.

    The entries are the bits of floats: positive floats sort like their bits, and integer maxima vectorise.
    """
    for i in range(len(products)):
        row = products[i]
        best = np.int32(0)
        for j in range(len(row)):
            best = max(best, row[j])
            best_of_column[j] = max(best_of_column[j], row[j])
        second, column = np.int32(0), np.int32(0)
        for j in range(len(row)):
            second = max(second, row[j] if row[j] != best else np.int32(0))
            column = max(column, np.int32(j) if row[j] == best else np.int32(0))
        nearest[i], similarities[i, 0], similarities[i, 1] = column, best, second


@kernel
def _supported(source: np.ndarray, target: np.ndarray, turn: np.ndarray, near: float, far: float) -> Bools:
    """Whether other matches between `near` and `far` away go where each match's own turn and zoom would take them.

    Positions are complex numbers, so that a turn and zoom is one product.
    """
    supported = np.zeros(len(source), np.bool_)
    for i in range(len(source)):
        votes = 0
        for j in range(len(source)):
            offset = source[j] - source[i]
            if not near**2 < offset.real**2 + offset.imag**2 < far**2:
                continue
            expected = turn[i] * offset
            if abs(target[j] - target[i] - expected) < 0.5 * abs(expected) and abs(turn[j] - turn[i]) < 0.6 * abs(
                turn[i]
            ):
                votes += 1
                if votes == _SUPPORT:
                    supported[i] = True
                    break
    return supported
