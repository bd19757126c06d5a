"""What a result or a network says about one frame, in a form that can be laid over the truth."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.datasets import Frame
from equiview.errors import InputError
from equiview.geometry import Camera


class Samples(NamedTuple):
    """Some pixels of a grid that covers a true frame's field of view."""

    width: int
    height: int
    columns: Ints
    rows: Ints

    def rays(self, camera: Camera) -> Floats:
        """Their points at depth 1, for a camera of any size with that field of view."""
        return camera.resized(self.width, self.height).rays(np.column_stack([self.columns, self.rows]) + 0.5)


class Estimate(NamedTuple):
    world_from_camera: Floats
    points: Callable[[Samples], Floats] | None  # (samples, 3) in the camera's frame; NaN where there is none.


def estimate_of(found: Frame, true: Frame) -> Estimate | None:
    """A result's view as an estimate of a true frame; None if it was not placed."""
    if found.world_from_camera is None:
        return None
    return Estimate(found.world_from_camera, partial(_points, found, true) if found.read_depth else None)


def _points(found: Frame, true: Frame, samples: Samples) -> Floats:
    """The points of the found depth map's pixels that show what the samples do.

    A result's image is undistorted and cropped. The truth describes the original photo, or else is a result too.
    """
    points = np.full((len(samples.rows), 3), np.nan, np.float32)
    if (depth := found.depth) is None or (camera := found.camera) is None:
        return points
    lens = true.camera if true.camera and true.original not in (None, true.camera) else found.original or camera
    if abs(np.log(lens.width / lens.height * samples.height / samples.width)) > 0.1:
        raise InputError(
            f"the truth of {true.name} is {samples.width}×{samples.height}, but the result was made from a photo "
            f"of another shape, {lens.width}×{lens.height}"
        )
    grid = camera.resized(*depth.shape[::-1])
    pixels = np.floor(grid.project(samples.rays(lens))).astype(int)
    inside = np.flatnonzero(np.all((pixels >= 0) & (pixels < depth.shape[::-1]), axis=1))
    z = depth[pixels[inside, 1], pixels[inside, 0], None]
    points[inside] = grid.rays(pixels[inside] + 0.5) * np.where(z > 0, z, np.nan)
    return points
