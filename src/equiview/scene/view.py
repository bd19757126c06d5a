"""One placed photo, as an ideal pinhole camera would have taken it."""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from equiview.arrays import Bools, Floats, Pixels
from equiview.capture import Photo
from equiview.geometry import Camera
from equiview.scene.undistort import warp


class _Map:
    """A field that holds an array or None, or else a function that reads the array whenever it is asked for."""

    def __set_name__(self, owner: type, name: str) -> None:
        self._key = f"_{name}"

    def __get__(self, view: Any, owner: type | None = None) -> Floats | None:
        held = None if view is None else view.__dict__[self._key]  # On the class, this is the field's default.
        return held() if callable(held) else held

    def __set__(self, view: Any, value: Floats | Callable[[], Floats] | None) -> None:
        view.__dict__[self._key] = value


@dataclass(frozen=True, eq=False, repr=False)
class View:
    """A camera, its pose and its pictures. Pictures that live in files are decoded anew on each access."""

    name: str  # Of its file in `images/`.
    camera: Camera  # Without distortion; describes `image`.
    world_from_camera: Floats  # (4, 4)
    photo: Photo = field(kw_only=True)  # Where the pixels come from,
    lens: Camera = field(kw_only=True)  # and the camera that describes them there.
    depth: _Map = _Map()  # float32 z in world units, 0 where unknown; any size, same field of view.
    confidence: _Map = _Map()  # float32 in [0, 1], sized like `depth`.

    @classmethod
    def from_image(cls, name: str, camera: Camera, world_from_camera: Floats, image: np.ndarray) -> "View":
        """A view of pixels (height, width, 3 or 4) that `camera` already describes. Transparency becomes the mask."""
        return cls(name, camera, world_from_camera, photo=Photo.from_array(name, image), lens=camera)

    def __repr__(self) -> str:
        return f"View({self.name!r}, {self.camera})"

    @property
    def time(self) -> float | None:
        """Seconds into the video, for a video frame."""
        return self.photo.time

    @property
    def image(self) -> Pixels:
        """Upright, undistorted RGB (height, width, 3)."""
        return self.image_at(self.camera.width, self.camera.height)

    @property
    def mask(self) -> Bools | None:
        """True (height, width) where `image` is to be used, or None when all of it is."""
        return self.mask_at(self.camera.width, self.camera.height)

    def image_at(self, width: int, height: int) -> Pixels:
        """`image` as `camera.resized(width, height)` sees it. Small sizes are much faster."""
        return warp(self.photo.rgb(self._photo_side(width)), self.lens, self.camera.resized(width, height))

    def mask_at(self, width: int, height: int) -> Bools | None:
        mask = self.photo.mask(self._photo_side(width))
        return None if mask is None else self.resample(mask.view(np.uint8), width, height).view(bool)

    def resample(self, values: np.ndarray, width: int, height: int) -> np.ndarray:
        """Bring a map of any size that covers the original photo into this view, by nearest neighbours."""
        return warp(values, self.lens, self.camera.resized(width, height), nearest=True)

    def _photo_side(self, width: int) -> int:
        """The photo's longer side at which its pixels are as fine as those of an image `width` wide."""
        return math.ceil(max(self.photo.width, self.photo.height) * width / self.camera.width)
