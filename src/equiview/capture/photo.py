"""One picture and what is known about it. Its pixels are decoded only when asked for, and never kept."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np

from equiview.arrays import Bools, Floats, Pixels
from equiview.capture.pixels import DECODING_ERRORS, Content, decode, to_eight_bits
from equiview.errors import InputError
from equiview.geometry import Camera


class Gps(NamedTuple):
    latitude: float  # Degrees north.
    longitude: float  # Degrees east.
    altitude: float | None  # Metres.


@dataclass(frozen=True, eq=False)
class Photo:
    """A photo, video frame or array. Sizes and pixel positions are those of the upright picture."""

    name: str  # Its file name, with as many parent folders as make it unique in the capture.
    width: int
    height: int
    content: Content = field(repr=False)
    source: Path | None = None  # The photo or video file.
    time: float | None = None  # Seconds into the video.
    gps: Gps | None = None
    orientation: int = 1  # The EXIF orientation that turned the sensor's picture upright.
    focal: float | None = None  # In pixels, from EXIF: a first guess, good to a few percent.
    lens: Hashable = None  # Equal for photos that seem to share a camera and zoom, whichever way it was held.
    lens_named: bool = False  # Whether metadata vouches for that, and not just equal sizes.
    transparent: bool = False

    # What the user already knows.
    camera: Camera | None = None
    world_from_camera: Floats | None = field(default=None, repr=False)
    mask_file: Path | None = None
    depth_file: Path | None = None

    @classmethod
    def from_array(cls, name: str, array: np.ndarray) -> "Photo":
        """Wrap grey, RGB or RGBA pixels (height, width[, channels]): integers, or floats in [0, 1]."""
        array = array[..., 0] if array.shape[2:] == (1,) else array
        if array.ndim < 2 or array.shape[2:] not in ((), (3,), (4,)) or not array.size or array.dtype.kind not in "uif":
            raise InputError(
                f"{name}: an image must be an array of numbers shaped (height, width), (height, width, 3) or "
                f"(height, width, 4), but this one is {array.dtype} {array.shape}"
            )
        pixels = to_eight_bits(array)
        height, width = pixels.shape[:2]
        transparent = pixels.shape[2:] == (4,) and bool(pixels[..., 3].min() < 128)
        return cls(name, width, height, pixels, lens=(max(width, height), min(width, height)), transparent=transparent)

    @property
    def masked(self) -> bool:
        return self.transparent or self.mask_file is not None

    def size(self, max_side: int | None = None) -> tuple[int, int]:
        """Width and height after shrinking to at most `max_side`. The field of view stays the same."""
        scale = min(1.0, max_side / max(self.width, self.height)) if max_side else 1.0
        return max(1, round(self.width * scale)), max(1, round(self.height * scale))

    def rgb(self, max_side: int | None = None) -> Pixels:
        """Colours (height, width, 3)."""
        return self._decode(self.content, "RGB", max_side)

    def gray(self, max_side: int | None = None) -> Pixels:
        """Brightness (height, width)."""
        return self._decode(self.content, "L", max_side)

    def mask(self, max_side: int | None = None) -> Bools | None:
        """True (height, width) where pixels are to be used, or None when all are."""
        layers = [self._decode(self.content, "A", max_side) >= 128] if self.transparent else []
        if self.mask_file is not None:
            levels = self._decode(self.mask_file, "L", max_side)
            layers += [levels > levels.max() // 2, self._decode(self.mask_file, "A", max_side) >= 128]
        return np.logical_and.reduce(layers) if layers else None

    def _decode(self, content: Content, channel: Literal["RGB", "L", "A"], max_side: int | None) -> Pixels:
        try:
            return decode(content, channel, self.size(max_side))
        except DECODING_ERRORS as error:
            raise InputError(f"cannot read {content if isinstance(content, Path) else self.name}: {error}") from error
