"""Image files of any usual format, bit depth and orientation, as upright 8-bit pixels."""

import io
from functools import cache
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
from PIL import ExifTags, Image, ImageCms

from equiview.arrays import Pixels
from equiview.capture.profiles import to_srgb

Content: TypeAlias = Path | bytes | Pixels  # A file, the bytes of one, or upright pixels (height, width[, 3 or 4]).

_FORMATS = ("JPEG", "PNG", "HEIF", "TIFF", "WEBP", "AVIF", "BMP", "PPM", "JPEG2000")
_UPRIGHT_FROM_STORED = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}


def open_image(content: Content) -> Image.Image:
    """Read the header only. The format is told by the bytes, whatever the suffix."""
    if isinstance(content, np.ndarray):
        return Image.fromarray(content)
    _register_heif()
    return Image.open(io.BytesIO(content) if isinstance(content, bytes) else content, formats=_FORMATS)


def read_tags(image: Image.Image) -> Image.Exif:
    """The tags in the header. The PNG plugin's own method would decode the whole image in search of more."""
    return Image.Image.getexif(image)


def orientation(image: Image.Image) -> int:
    """The EXIF orientation, 1 to 8, that is still to be applied. Pillow itself turns TIFF and HEIC files."""
    tag = 1 if image.format == "TIFF" else read_tags(image).get(ExifTags.Base.Orientation)
    return int(tag) if tag in _UPRIGHT_FROM_STORED else 1


def upright_size(image: Image.Image) -> tuple[int, int]:
    return (image.height, image.width) if orientation(image) > 4 else image.size


def decode(
    content: Content, channel: Literal["RGB", "L", "A"], size: tuple[int, int], turn: int | None = None
) -> Pixels:
    """The sRGB colours, stored brightness or opacity of the whole upright image, on a grid of `size` (width, height).

    `turn` stands in for the file's own EXIF orientation.
    """
    with open_image(content) as stored:
        turn = turn or orientation(stored)
        size = (size[1], size[0]) if turn > 4 else size
        # A JPEG decodes straight to a half, quarter or eighth; the box leaves out the padding of odd sizes.
        _, box = stored.draft(channel, size) or (None, (0, 0, *stored.size))
        image = _narrowed(content) if _is_deep(stored) else stored
        profile = _profile(stored) if channel == "RGB" else None
        mode = profile.input_mode if profile else channel
        if channel == "A":
            image = image.convert("RGBA").getchannel("A")
        elif image.mode != mode:
            image = (image.convert("RGBA") if image.mode == "P" else image).convert(mode)
        if box[2:] != size:
            image = image.resize(size, Image.Resampling.BICUBIC, box)
        return upright(profile.apply(image) if profile else image, turn)


def upright(image: Image.Image, turn: int) -> np.ndarray:
    """The pixels of `image` after the EXIF orientation `turn`."""
    return np.array(image if turn == 1 else image.transpose(_UPRIGHT_FROM_STORED[turn]))


def encode(pixels: Pixels, name: str) -> bytes:
    """RGB or grey pixels as a PNG file if `name` ends so, and else as a JPEG of high quality. Neither has tags."""
    import cv2

    stored = cv2.cvtColor(pixels, cv2.COLOR_RGB2BGR) if pixels.ndim == 3 else pixels
    if name.lower().endswith(".png"):
        return cv2.imencode(".png", stored)[1].tobytes()
    return cv2.imencode(".jpg", stored, (cv2.IMWRITE_JPEG_QUALITY, 95))[1].tobytes()


def plain_jpeg(content: Content) -> bytes | None:
    """The file's bytes, if they are an upright sRGB JPEG, which every reader decodes alike."""
    with open_image(content) as image:
        plain = image.format in ("JPEG", "MPO") and image.mode == "RGB" and orientation(image) == 1
        return _bytes(content) if plain and not _profile(image) else None


def is_slow(content: Content) -> bool:
    """Whether it is a still of a video codec, which takes five to ten times as long as a JPEG at any size."""
    with open_image(content) as image:
        return image.format in ("HEIF", "AVIF")


def to_eight_bits(samples: np.ndarray) -> Pixels:
    """Scale floats from [0, 1], and integers from the fewest of 8, 10, ... 16 bits that hold their colours."""
    if samples.dtype == np.uint8:
        return samples
    has_alpha = samples.ndim == 3 and samples.shape[2] == 4
    values = np.nan_to_num(samples.astype(np.float32))
    peak = (values[..., :3] if has_alpha else values).max()
    if samples.dtype.kind == "f" and peak <= 2:  # Resampling overshoots 1 a little.
        white = 1
    else:
        white = next((2**bits - 1 for bits in range(8, 17, 2) if peak < 2**bits), peak)
    values *= 255 / white
    return np.rint(values.clip(0, 255, out=values), out=values).astype(np.uint8)


def _profile(image: Image.Image) -> ImageCms.ImageCmsTransform | None:
    mode = "CMYK" if image.mode == "CMYK" else "L" if Image.getmodebase(image.mode) == "L" else "RGB"
    return to_srgb(profile, mode) if isinstance(profile := image.info.get("icc_profile"), bytes) else None


def _is_deep(image: Image.Image) -> bool:
    """Whether samples have more than 8 bits. Pillow would clip grey ones, and keep only the top byte of colours."""
    return image.mode[0] in "IF" or any(";16" in str(tile.args) for tile in getattr(image, "tile", ()))


def _narrowed(content: Content) -> Image.Image:
    import cv2

    encoded = np.frombuffer(_bytes(content), np.uint8)
    samples = cv2.imdecode(encoded, cv2.IMREAD_UNCHANGED)
    if samples is None:
        raise OSError("its pixels cannot be decoded")
    if samples.ndim == 3:
        samples[..., :3] = samples[..., 2::-1]
    return Image.fromarray(to_eight_bits(samples))


def _bytes(content: Content) -> bytes:
    return content.read_bytes() if isinstance(content, Path) else bytes(content)


@cache
def _register_heif() -> None:
    import pi_heif

    pi_heif.register_heif_opener()
