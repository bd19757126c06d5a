"""A lens and the image that it forms."""

from dataclasses import dataclass, replace

import numpy as np

from equiview.arrays import Floats


@dataclass(frozen=True)
class Camera:
    """A pinhole camera with OpenCV's radial and tangential distortion. Lengths are in pixels."""

    width: int
    height: int
    fx: float
    fy: float
    cx: float
    cy: float
    k1: float = 0.0
    k2: float = 0.0
    p1: float = 0.0
    p2: float = 0.0

    @classmethod
    def centred(cls, width: int, height: int, focal: float) -> "Camera":
        """An ideal camera: square pixels, no distortion, and the principal point in the middle."""
        return cls(width, height, focal, focal, width / 2, height / 2)

    @property
    def matrix(self) -> Floats:
        return np.array([[self.fx, 0, self.cx], [0, self.fy, self.cy], [0, 0, 1]], np.float64)

    @property
    def distortion(self) -> Floats:
        return np.array([self.k1, self.k2, self.p1, self.p2], np.float64)

    def resized(self, width: int, height: int) -> "Camera":
        """The same field of view on another grid of pixels."""
        x, y = width / self.width, height / self.height
        return replace(self, width=width, height=height, fx=self.fx * x, fy=self.fy * y, cx=self.cx * x, cy=self.cy * y)

    def project(self, points_camera: Floats) -> Floats:
        """The pixels (..., 2) at which points (..., 3) in the camera's frame appear."""
        flat = np.asarray(points_camera, np.float64).reshape(-1, 3)
        x, y = flat[:, 0] / flat[:, 2], flat[:, 1] / flat[:, 2]
        if self.distortion.any():
            r2, xy = x * x + y * y, 2 * x * y
            radial = 1 + r2 * (self.k1 + r2 * self.k2)
            x, y = (
                x * radial + self.p1 * xy + self.p2 * (r2 + 2 * x * x),
                y * radial + self.p2 * xy + self.p1 * (r2 + 2 * y * y),
            )
        return np.stack([self.fx * x + self.cx, self.fy * y + self.cy], -1).reshape(*points_camera.shape[:-1], 2)

    def rays(self, pixels: Floats) -> Floats:
        """The points (..., 3) at depth 1 that appear at `pixels` (..., 2)."""
        plane = (np.asarray(pixels, np.float64) - (self.cx, self.cy)) / (self.fx, self.fy)
        if plane.size and self.distortion.any():
            import cv2

            criteria = (cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 50, 1e-10)
            found = cv2.undistortPoints(plane.reshape(-1, 1, 2), np.eye(3), self.distortion, criteria=criteria)
            plane = np.reshape(found, plane.shape).astype(np.float64)
        return np.concatenate([plane, np.ones_like(plane[..., :1])], -1)

    def pixel_centres(self) -> Floats:
        """The centre of every pixel, (height, width, 2)."""
        return np.stack(np.meshgrid(np.arange(self.width) + 0.5, np.arange(self.height) + 0.5), -1)
