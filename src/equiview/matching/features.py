"""SIFT features. They only have to connect the photos: precision comes later, from `patches`."""

from dataclasses import dataclass

import cv2
import numpy as np

from equiview.arrays import Bools, Floats, Ints, Pixels
from equiview.tracks import rank_within

_CONTRAST = 0.006  # A seventh of OpenCV's default, for bare walls; busy photos are held back by `most`.
# SIFT's usual blur of 1.6 samples a picture more finely than matching needs. Less of it, on a picture that is smaller
# by as much, covers the same scales in 60% of the time.
_BLUR = 1.3
_COARSER = 1.6 / _BLUR
_SPARE = 1.3  # Times as many features are found as kept, so that there is a choice in spreading them.
_GRID = 8  # Cells along each side, among which the features are spread.


@dataclass(frozen=True, eq=False)
class Features:
    """One photo's keypoints, in its pixels at full size, and their descriptors: one for each clear orientation."""

    xy: Floats  # (keypoints, 2)
    noise: Floats  # (keypoints,) how far off each may well be
    keypoint: Ints  # (N,)
    frame: np.ndarray  # (N,) size and orientation as a complex number
    descriptors: Pixels  # (N, 128)
    pixel: float  # The finest detail that was searched, in the photo's pixels, and so the scale of their errors.

    def __len__(self) -> int:
        return len(self.keypoint)


def detect(gray: Pixels, mask: Bools | None, photo_size: tuple[int, int], pixels: float, most: int) -> Features:
    """Up to `most` features of `gray`, as fine as about `pixels` pixels show. None lies on or next to `~mask`."""
    scale = np.sqrt(pixels / gray.size) / _COARSER
    size = max(16, round(gray.shape[1] * scale)), max(16, round(gray.shape[0] * scale))
    small = cv2.resize(gray, size, interpolation=cv2.INTER_AREA if scale <= 1 else cv2.INTER_CUBIC)
    small = cv2.normalize(small, small.copy(), 0, 255, cv2.NORM_MINMAX)
    sift = cv2.SIFT.create(int(_SPARE * most), 3, _CONTRAST, 10, _BLUR, cv2.CV_8U, True)
    keypoints, descriptors = sift.detectAndCompute(small, None if mask is None else _usable(mask, size))
    table = np.array([(*each.pt, each.size, each.angle, each.response) for each in keypoints]).reshape(-1, 5)
    descriptors = np.empty((0, 128), np.uint8) if descriptors is None else descriptors

    order = np.lexsort((*table[:, :4].T, -table[:, 4]))  # OpenCV's own order may depend on its threads.
    order = order[_spread(table[order, :2] / size)[:most]]
    stretch = np.divide(photo_size, size)
    xy, pixel = (table[order, :2] + 0.5) * stretch, float(stretch.mean()) / _COARSER
    frame = table[order, 2] * stretch.mean() * np.exp(1j * np.radians(table[order, 3]))
    _, first, keypoint = np.unique(xy @ (1, 1j), return_index=True, return_inverse=True)
    noise = np.hypot(pixel, np.abs(frame[first]) / 8)
    return Features(xy[first], noise, keypoint, frame, descriptors[order].astype(np.uint8), pixel)


def _usable(mask: Bools, size: tuple[int, int]) -> Pixels:
    """The mask at `size`, less a margin, because the outline of a hole makes features of its own."""
    whole = cv2.resize(mask.astype(np.uint8) * 255, size, interpolation=cv2.INTER_AREA) == 255
    return np.asarray(cv2.erode(whole.astype(np.uint8), np.ones((7, 7), np.uint8)), np.uint8)


def _spread(positions: Floats) -> Ints:
    """An order for positions in the unit square, given strongest first, in which the cells of a grid take turns."""
    cell = (positions * _GRID).astype(int) @ (1, _GRID)
    return np.argsort(rank_within(cell, np.arange(len(cell))), kind="stable")
