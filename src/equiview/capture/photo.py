"""One picture and what is known about it. Its pixels are decoded only when asked for, and never kept."""

from collections.abc import Hashable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
from PIL import Image

from equiview.arrays import Bools, Floats, Pixels
from equiview.capture.pixels import Content, decode, open_image, to_eight_bits, upright, upright_size
from equiview.errors import InputError, reading
from equiview.formats.depth import read_depth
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
    as_stored: bool = False  # Ignore its orientation tag, as COLMAP does, unless only the turned picture has its shape.

    # What the user already knows.
    focal_known: bool = False  # Then `focal` is exact, and only the rest of the lens is to be found.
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
        return self._decode("RGB", max_side)

    def gray(self, max_side: int | None = None) -> Pixels:
        """Brightness (height, width)."""
        return self._decode("L", max_side)

    def mask(self, max_side: int | None = None) -> Bools | None:
        """True (height, width) where pixels are to be used, or None when all are."""
        layers = [self._decode("A", max_side) >= 128] if self.transparent else []
        if self.mask_file is not None:
            layers.append(self._read_mask(self.mask_file, max_side))
        return np.logical_and.reduce(layers) if layers else None

    def depth(self) -> Floats | None:
        """The given depth map at its own size: z in the user's units, 0 where unknown."""
        if self.depth_file is None:
            return None
        depth = Image.fromarray(read_depth(self.depth_file))
        return upright(depth, self.turn_of(self.depth_file, *depth.size))

    def turn_of(self, label: object, width: int, height: int) -> int:
        """The EXIF orientation that lays a map of this size over the photo: none, unless it lies on its side."""
        if self.has_shape(width, height):
            return 1
        if self.orientation > 4 and self.has_shape(height, width):
            return self.orientation
        raise InputError(f"{label} is {width}×{height}, but {self.name} has another shape: {self.width}×{self.height}")

    def has_shape(self, width: int, height: int) -> bool:
        """Whether the photo can be scaled to this size without stretching, give or take the rounding of a pixel."""
        return abs(width * self.height - height * self.width) <= max(self.width, self.height, width, height)

    def _read_mask(self, path: Path, max_side: int | None) -> Bools:
        """A cut-out masks by its transparency, and any other picture by its black, so labels of 0 and 1 work too."""
        with reading(path), open_image(path) as image:
            turn = self.turn_of(path, *upright_size(image))
            size = upright_size(image)[:: -1 if turn > 4 else 1]
            read = partial(decode, path, size=(size[0], size[1]), turn=turn if turn > 1 else None)
            if not image.has_transparency_data or (levels := read("A")).min() >= 128:
                levels = read("L")
        kept = levels > (127 if image.format in ("JPEG", "WEBP") else 0)  # Compression leaves ripples in the black.
        return np.array(Image.fromarray(kept).resize(self.size(max_side), Image.Resampling.NEAREST))

    def _decode(self, channel: Literal["RGB", "L", "A"], max_side: int | None) -> Pixels:
        with reading(self.source or self.name):
            return decode(self.content, channel, self.size(max_side), 1 if self._stays_as_stored() else None)

    def _stays_as_stored(self) -> bool:
        if not self.as_stored:
            return False
        with open_image(self.content) as image:
            return self.has_shape(*image.size)
