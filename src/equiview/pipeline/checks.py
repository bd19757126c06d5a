"""Refusals that come before the work."""

import logging
from numbers import Integral

from equiview.capture import Capture, Photo
from equiview.errors import InputError, ReconstructionError, some_of
from equiview.memory import require_memory

logger = logging.getLogger(__name__)

_LEAST_WINDOW = 4
_DEPTH_PIXELS = range(1_000, 20_000_001)
_BYTES_PER_DEPTH_PIXEL = 17  # At the least: every picture, unchecked depth, depth and confidence is held at once.


def check_choices(
    sparse: bool,
    depth_pixels: int | None,
    model: object,
    fast: bool,
    device: str | None,
    window: int | None,
    refine: bool,
) -> None:
    for option, chosen in {"fast": fast, "device": device, "window": window, "no-refine": not refine}.items():
        if chosen and model is None:
            raise InputError(f"--{option} applies only to a network; add --model, or leave it out")
    if window is not None and not (isinstance(window, Integral) and window >= _LEAST_WINDOW):
        raise InputError(
            f"--window counts the views of one pass, {_LEAST_WINDOW} or more, and {window} is out of range"
        )
    if depth_pixels is not None and sparse:
        raise InputError("--depth-pixels sizes the depth maps, which --sparse skips; leave one of them out")
    if depth_pixels is not None and not _DEPTH_PIXELS[0] <= depth_pixels <= _DEPTH_PIXELS[-1]:
        raise InputError(
            f"--depth-pixels counts all pixels of a depth map, from {_DEPTH_PIXELS[0]:,} to {_DEPTH_PIXELS[-1]:,}; "
            f"1000000 is about 1155×866, and {depth_pixels:,} is out of range"
        )


def check_capture(capture: Capture) -> None:
    for name, reason in capture.skipped:
        logger.warning("skipped %s: %s", name, reason)
    photos = capture.photos
    if len(photos) == 1 and photos[0].time is not None:
        raise ReconstructionError("the camera does not move in this video; walk around the subject while filming")
    if len(photos) < 2:
        found = f"only {photos[0].name} is usable" if photos else "none was found"
        unusable = f" ({some_of([name for name, _ in capture.skipped])} could not be read)" if capture.skipped else ""
        raise InputError(f"at least two photos are needed, but {found}{unusable}; give overlapping photos or a video")


def check_memory(photos: list[Photo], depth_pixels: int | None) -> None:
    from equiview.stereo import DEPTH_PIXELS

    pixels = sum(min(depth_pixels or DEPTH_PIXELS, photo.width * photo.height) for photo in photos)
    subject = f"depth maps for {len(photos):,} photos"
    require_memory(_BYTES_PER_DEPTH_PIXEL * pixels, subject, "lower --depth-pixels, or use --sparse")
