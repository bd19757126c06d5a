"""From a real lens to an ideal one that looks the same way."""

import math
from dataclasses import replace
from functools import lru_cache

import numpy as np

from equiview.arrays import Floats
from equiview.geometry import Camera

_BORDER_SAMPLES = 65
_MAX_GROWTH = 1.5  # Undoing barrel distortion stretches the picture, without bound for very wide lenses.
_BAND_PIXELS = 3_000_000  # Larger pictures are warped in bands, as their maps would outweigh them.


def ideal_camera(lens: Camera) -> Camera:
    """The largest centred pinhole camera, with the lens's focal lengths, all of whose pixels the lens sees."""
    along = np.linspace(0, 1, _BORDER_SAMPLES)
    size = []
    for axis, (focal, side) in enumerate([(lens.fx, lens.width), (lens.fy, lens.height)]):
        borders = np.concatenate([np.column_stack([np.full_like(along, end), along]) for end in (0, 1)])
        pixels = np.roll(borders, axis, axis=1) * (lens.width, lens.height)
        rays = lens.rays(pixels)
        invertible = np.linalg.norm(lens.project(rays) - pixels, axis=1) < 0.01
        reach = np.abs(rays[invertible, axis]).min() * focal if invertible.any() else side / 2
        size.append(max(1, math.floor(min(2 * reach, _MAX_GROWTH * side) + 1e-6)))
    return replace(Camera.centred(size[0], size[1], lens.fx), fy=lens.fy)


def warp(picture: np.ndarray, lens: Camera, camera: Camera, *, nearest: bool = False) -> np.ndarray:
    """What `camera` sees of a picture of any size that covers the field of view of `lens`."""
    lens = lens.resized(picture.shape[1], picture.shape[0])
    if lens == camera:
        return picture
    import cv2

    warped, rows = (
        np.empty((camera.height, camera.width, *picture.shape[2:]), picture.dtype),
        _BAND_PIXELS // camera.width,
    )
    for top in range(0, camera.height, rows):
        band = warped[top : top + rows]
        x, y = _maps(lens, replace(camera, height=len(band), cy=camera.cy - top))
        cv2.remap(picture, x, y, cv2.INTER_NEAREST if nearest else cv2.INTER_CUBIC, band, cv2.BORDER_REPLICATE)
    return warped


@lru_cache(maxsize=2)
def _maps(lens: Camera, camera: Camera) -> tuple[np.ndarray, np.ndarray]:
    import cv2

    size, no_turn = (camera.width, camera.height), np.eye(3)
    return cv2.initUndistortRectifyMap(_opencv(lens), lens.distortion, no_turn, _opencv(camera), size, cv2.CV_32FC1)


def _opencv(camera: Camera) -> Floats:
    """OpenCV puts the first pixel's centre at (0, 0)."""
    return replace(camera, cx=camera.cx - 0.5, cy=camera.cy - 0.5).matrix
