"""A view's camera on the pixel grid of one of its maps."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from equiview.arrays import Bools, Floats
from equiview.geometry import Camera, invert_poses, transform_points
from equiview.scene import View

_MIN_SIDE = 8


@dataclass(frozen=True, eq=False)
class Frame:
    """Kernels name a point by its column, row and inverse depth, in which planes and projections are both linear."""

    camera: Camera
    world_from_camera: Floats

    @property
    def size(self) -> tuple[int, int]:
        return self.camera.width, self.camera.height

    @property
    def pixels(self) -> int:
        return self.camera.width * self.camera.height

    @property
    def centre(self) -> Floats:
        return self.world_from_camera[:3, 3]

    @property
    def world_from_pixel(self) -> Floats:
        """The matrix (4, 4) that takes (column, row, 1, inverse depth) to homogeneous world coordinates."""
        c = self.camera
        rays = np.eye(4)
        rays[:2, :3] = [[1 / c.fx, 0, (0.5 - c.cx) / c.fx], [0, 1 / c.fy, (0.5 - c.cy) / c.fy]]
        return self.world_from_camera @ rays

    @cached_property
    def pixel_from_world(self) -> Floats:
        c = self.camera
        lens = np.eye(4)
        lens[:2, :3] = [[c.fx, 0, c.cx - 0.5], [0, c.fy, c.cy - 0.5]]
        return lens @ invert_poses(self.world_from_camera)

    def shrunk(self, pixels: float) -> "Frame":
        """The same view with about that many pixels, if it has clearly more."""
        scale = np.sqrt(pixels / self.pixels)
        if scale > 0.95:
            return self
        width, height = (max(_MIN_SIDE, round(scale * side)) for side in self.size)
        return Frame(self.camera.resized(width, height), self.world_from_camera)

    def sampled(self, values: np.ndarray) -> np.ndarray:
        """A map of any size that covers the same field of view, on our grid and never blended."""
        if values.dtype == bool:
            return self.sampled(values.view(np.uint8)).view(bool)
        return cv2.resize(values, self.size, interpolation=cv2.INTER_NEAREST_EXACT)

    def contains(self, points_world: Floats) -> Bools:
        projected = transform_points(self.pixel_from_world, points_world)
        return np.all((projected[:, :2] > 0) & (projected[:, :2] < projected[:, 2:] * self.size), axis=1)

    def into(self, other: "Frame") -> Floats:
        """The matrix (3, 4) from (column, row, 1, inverse depth) to `other`'s (column, row, 1) × its depth / ours."""
        return (other.pixel_from_world @ self.world_from_pixel)[:3].astype(np.float32)


def content_order(views: Sequence[View]) -> list[int]:
    """The views' numbers in an order that their names and their order in the input do not affect."""
    centres = np.array([view.world_from_camera[:3, 3] for view in views])
    spread = np.linalg.norm(centres - centres.mean(axis=0), axis=1)
    return sorted(range(len(views)), key=lambda i: (np.float32(spread[i]), views[i].world_from_camera.tobytes()))
