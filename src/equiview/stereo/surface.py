"""The slope of a map of inverse depths, and what follows from it."""

import math

import cv2
import numpy as np

from equiview.arrays import Floats
from equiview.parallel import kernel
from equiview.stereo.frames import Frame

_STEEPEST = math.tan(math.radians(86))  # Anything that seems steeper to a camera is a jump between two surfaces.
_WINDOW = 7, 7


def invert(values: Floats) -> Floats:
    """Inverse depths from depths, or the reverse, as float32. Whatever is not a positive number becomes 0."""
    return np.divide(1, values, out=np.zeros(values.shape, np.float32), where=values > 1e-30, casting="same_kind")


def surface_normals(frame: Frame, nearness: Floats) -> tuple[Floats, Floats]:
    """Unit normals (3, height, width) in the camera's frame, and how many pixels fall on a unit of area there.

    That density is 0 where the depth is unknown or hangs between two surfaces.
    """
    c = frame.camera
    slopes = _slopes(np.pad(nearness, 1), _STEEPEST / c.fx)
    smooth: np.ndarray = cv2.blur(slopes, _WINDOW)
    return _normals(nearness, slopes[..., 2], smooth, c.fx, c.fy, c.cx - 0.5, c.cy - 0.5)


@kernel
def _slopes(padded: Floats, limit: float) -> Floats:
    """The change of inverse depth per column and row, and a 1, for each pixel that joins a neighbour along both."""
    slopes = np.zeros((padded.shape[0] - 2, padded.shape[1] - 2, 3), np.float32)
    for row in range(slopes.shape[0]):
        for column in range(slopes.shape[1]):
            here = padded[row + 1, column + 1]
            left, right = here - padded[row + 1, column], padded[row + 1, column + 2] - here
            up, down = here - padded[row, column + 1], padded[row + 2, column + 1] - here
            step = limit * here
            has_left, has_right, has_up, has_down = (
                abs(left) < step,
                abs(right) < step,
                abs(up) < step,
                abs(down) < step,
            )
            if (has_left | has_right) & (has_up | has_down):
                slopes[row, column, 0] = (left * has_left + right * has_right) / (has_left + has_right)
                slopes[row, column, 1] = (up * has_up + down * has_down) / (has_up + has_down)
                slopes[row, column, 2] = 1
    return slopes


@kernel
def _normals(
    nearness: Floats, joined: Floats, slopes: Floats, fx: float, fy: float, cx: float, cy: float
) -> tuple[Floats, Floats]:
    height, width = nearness.shape
    normals, density = np.zeros((3, height, width), np.float32), np.zeros((height, width), np.float32)
    for row in range(height):
        for column in range(width):
            if joined[row, column]:
                here, share = nearness[row, column], 1 / slopes[row, column, 2]
                across, down = slopes[row, column, 0] * share, slopes[row, column, 1] * share
                x, y, z = across * fx, down * fy, here - across * (column - cx) - down * (row - cy)
                scale = -1 / math.sqrt(x * x + y * y + z * z)
                normals[0, row, column], normals[1, row, column] = x * scale, y * scale
                normals[2, row, column], density[row, column] = z * scale, -fx * fy * here**3 * scale
    return normals, density
