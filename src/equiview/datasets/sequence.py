"""Frames with what is known to be true of them. Nothing is read before it is asked for, and all of it pickles."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np

from equiview.arrays import Bools, Floats, Pixels
from equiview.capture import Photo, read_photo
from equiview.errors import InputError, reading
from equiview.geometry import Camera

Split: TypeAlias = Literal["train", "test"]


@dataclass(frozen=True, eq=False)
class Frame:
    """One picture, in our conventions. What its data set lacks is None. Pixels are decoded anew on each access."""

    name: str
    file: Path | None = None  # Of the image.
    world_from_camera: Floats | None = field(default=None, repr=False)  # (4, 4)
    lens: Camera | Callable[[int, int], Camera | None] | None = None  # The function takes the image's size.
    read_depth: Callable[[], Floats | None] | None = None
    read_mask: Callable[[], Bools | None] | None = None
    time: float | None = None  # In seconds.
    original: Camera | None = None  # The lens of the photo that a result's image was undistorted and cut from.

    @property
    def photo(self) -> Photo:
        """The image file, which can also be decoded at a smaller size. Masks and priors are not attached."""
        if self.file is None:
            raise InputError(f"{self.name} has no image")
        with reading(self.file):
            return read_photo(self.name, self.file)

    @property
    def image(self) -> Pixels:
        """RGB (height, width, 3)."""
        return self.photo.rgb()

    @cached_property
    def camera(self) -> Camera | None:
        """Describes `image`."""
        if not callable(self.lens):
            return self.lens
        with reading(f"the camera of {self.file}"):
            return self.lens(*self.photo.size())

    @property
    def depth(self) -> Floats | None:
        """float32 z in the unit of the poses, 0 where unknown; any size, same field of view."""
        return self.read_depth() if self.read_depth else None

    @property
    def mask(self) -> Bools | None:
        """True on the subject; any size, same field of view. Neither `image` nor `depth` is cut to it."""
        return self.read_mask() if self.read_mask else None


@dataclass(frozen=True, eq=False)
class Sequence:
    """Frames of one scene in one world frame, in the order in which they were taken."""

    dataset: str  # The name of its layout, such as "ScanNet".
    name: str
    read_frames: Callable[[], list[Frame]] = field(repr=False)
    metric: bool = False  # Whether lengths are metres.
    clean_depth: bool = False  # Whether depth is good enough to take normals from.
    # N frames overlap well within `reach` × N places of one of them. None: any frames do, as round an object.
    reach: int | None = None
    split: Split | None = None  # Where its data set has splits.

    @cached_property
    def frames(self) -> list[Frame]:
        return self.read_frames()


def poses_of(frames: list[Frame]) -> Floats:
    """`world_from_camera` (frames, 4, 4), NaN for a frame without a pose."""
    missing = np.full((4, 4), np.nan)
    poses = [missing if frame.world_from_camera is None else frame.world_from_camera for frame in frames]
    return np.reshape(poses, (-1, 4, 4))
