"""A lens and a pose from another tool, laid onto the upright photo."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from equiview.arrays import Floats
from equiview.capture.photo import Photo
from equiview.geometry import Camera

_QUARTER_TURNS = {1: 0, 6: 1, 3: 2, 8: 3}  # Clockwise, by EXIF orientation.
_CAMERA_FROM_TURNED = np.array([[0, 1, 0, 0], [-1, 0, 0, 0], [0, 0, 1, 0], [0, 0, 0, 1.0]])


@dataclass(frozen=True, eq=False)
class GivenCamera:
    lens: Camera | Callable[[int, int], Camera | None]  # The function takes the size of the stored photo.
    world_from_camera: Floats | None = None
    upright: bool = False  # Known to describe the upright photo. Other tools describe its pixels as they are stored.

    def apply(self, photo: Photo) -> Photo:
        """The photo with this lens and pose, turned and scaled to suit it. Raises `ValueError`."""
        stored_size = (photo.height, photo.width) if photo.orientation > 4 else (photo.width, photo.height)
        lens, pose = self.lens(*stored_size) if callable(self.lens) else self.lens, self.world_from_camera
        turn = 1 if self.upright else photo.orientation
        if lens:
            by_shape = photo.turn_of("the camera", lens.width, lens.height)
            turn = by_shape if lens.width != lens.height and (by_shape > 4) != (turn > 4) else turn
        if turn not in _QUARTER_TURNS:
            raise ValueError(f"{photo.name} is stored mirrored, so no camera can describe it; save it upright first")
        for _ in range(_QUARTER_TURNS[turn]):
            lens, pose = lens and _turned(lens), None if pose is None else pose @ _CAMERA_FROM_TURNED
        return replace(photo, camera=lens and lens.resized(photo.width, photo.height), world_from_camera=pose)


def _turned(c: Camera) -> Camera:
    """The camera whose picture is that of `c` turned a quarter clockwise."""
    return Camera(c.height, c.width, c.fy, c.fx, c.height - c.cy, c.cx, c.k1, c.k2, p1=c.p2, p2=-c.p1)
