"""Photos of any shapes on the one canvas that a pass needs, without stretching any."""

import math
from dataclasses import dataclass, replace
from statistics import median_high, median_low

import numpy as np

from equiview.arrays import Bools, Floats, Pixels
from equiview.capture import Photo
from equiview.geometry import Camera
from equiview.scene import View
from equiview.scene.undistort import ideal_camera

_LARGEST_CROP = 1.1  # A photo that would overhang the canvas by more than this is shown whole, between bars.
_BARS = (124, 116, 104)  # The colour that the network's input normalisation turns into zero.


@dataclass(frozen=True, eq=False)
class Framing:
    """One photo, undistorted if its lens was given, and where it lies on the canvas."""

    view: View  # Not yet placed. Unless its lens was given, its focal length is only a guess.
    camera: Camera  # The view's, on the canvas's grid of pixels.
    canvas: tuple[int, int]  # Width and height.

    @property
    def lens_known(self) -> bool:
        return self.view.photo.camera is not None or self.view.photo.focal_known

    @property
    def intrinsics(self) -> Floats:
        """The camera matrix of the whole canvas."""
        left, top = self._corner
        return replace(self.camera, cx=self.camera.cx + left, cy=self.camera.cy + top).matrix

    def image(self) -> Pixels:
        return self.to_canvas(self.view.image_at(*self._size), _BARS)

    def given_depth(self) -> Floats:
        """The user's depth map on the canvas; 0 where there is none."""
        depth = self.view.photo.depth()
        if depth is None:
            return np.zeros(self.canvas[::-1], np.float32)
        return self.to_canvas(self.view.resample(depth, *self._size), 0)

    def mask(self) -> Bools | None:
        return self.view.mask_at(*self._size)

    def from_canvas(self, values: np.ndarray, fill: float) -> np.ndarray:
        """A map over the canvas as one over the view's whole field, with `fill` where that was cropped."""
        left, top = self._corner
        return _paste(values, self._size, (-left, -top), fill)

    def to_canvas(self, values: np.ndarray, fill: object) -> np.ndarray:
        return _paste(values, self.canvas, self._corner, fill)

    @property
    def _size(self) -> tuple[int, int]:
        return self.camera.width, self.camera.height

    @property
    def _corner(self) -> tuple[int, int]:
        return (self.canvas[0] - self.camera.width) // 2, (self.canvas[1] - self.camera.height) // 2


def frame_photos(photos: list[Photo], pixels: int, patch: int) -> list[Framing]:
    """Centre every photo on a canvas of the photos' median shape."""
    views = [_unplaced_view(photo) for photo in photos]
    aspects = [view.camera.width / view.camera.height for view in views]
    canvas = canvas_size(math.sqrt(median_low(aspects) * median_high(aspects)), pixels, patch)
    framings = []
    for view in views:
        camera = view.camera
        inside, covering = sorted((canvas[0] / camera.width, canvas[1] / camera.height))
        scale = covering if covering <= _LARGEST_CROP * inside else inside
        width, height = (max(1, round(scale * side)) for side in (camera.width, camera.height))
        framings.append(Framing(view, camera.resized(width, height), canvas))
    return framings


def canvas_size(aspect: float, pixels: int, patch: int) -> tuple[int, int]:
    """The width and height in whole patches, of about this shape and at most `pixels`, that the authors would use."""
    columns, rows = (max(1, round(math.sqrt(pixels * ratio) / patch)) for ratio in (aspect, 1 / aspect))
    while columns * rows > max(1, pixels / patch**2):
        if rows == 1 or (columns > 1 and columns / rows > aspect):
            columns -= 1
        else:
            rows -= 1
    return patch * columns, patch * rows


def _unplaced_view(photo: Photo) -> View:
    focal = photo.focal or float(max(photo.width, photo.height))
    lens = photo.camera or Camera.centred(photo.width, photo.height, focal)
    return View(photo.name, ideal_camera(lens), np.eye(4), photo=photo, lens=lens)


def _paste(values: np.ndarray, size: tuple[int, int], corner: tuple[int, int], fill: object) -> np.ndarray:
    """A map of `size` that holds `values` from `corner` on. What overhangs is cut off."""
    pasted = np.full((size[1], size[0], *values.shape[2:]), fill, values.dtype)
    left, top = corner
    shown = values[max(0, -top) : size[1] - top, max(0, -left) : size[0] - left]
    pasted[max(0, top) :, max(0, left) :][: shown.shape[0], : shown.shape[1]] = shown
    return pasted
