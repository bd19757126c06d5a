"""From whatever the user points at to a list of photos."""

import os
import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from PIL import Image, ImageOps, UnidentifiedImageError

from equiview.capture import exif, limits
from equiview.capture.files import RAW_SUFFIXES, is_video, media_files, short_names
from equiview.capture.photo import Photo
from equiview.capture.pixels import decode, encode, is_slow, open_image, orientation, read_tags, upright_size
from equiview.parallel import thread_map
from equiview.paths import user_path

Input: TypeAlias = str | os.PathLike[str] | np.ndarray | Image.Image | Photo
Inputs: TypeAlias = Input | Iterable[Input]

# What Pillow raises on files that are cut short or corrupt.
_DECODING_ERRORS = (OSError, SyntaxError, ValueError, EOFError, RuntimeError)
_HELD_PIXELS = 4e9  # About 1.5 GB as JPEG.


class Skipped(NamedTuple):
    name: str
    reason: str


class _Video(NamedTuple):
    name: str
    path: Path


@dataclass(frozen=True, eq=False)
class Capture:
    photos: list[Photo]  # In input order.
    skipped: list[Skipped]  # Files that could not be used.


def read_capture(
    inputs: Inputs, ignored_folders: Iterable[Path] = (), vet: Callable[[list[Photo]], None] = lambda _: None
) -> Capture:
    """Read folders, photo files, videos, images and `Photo`s. A damaged file is skipped; the rest go on.

    `vet` may refuse the photos, video frames aside, as soon as their headers are read.
    """
    items = _expand(inputs, {folder.resolve() for folder in ignored_folders})
    limits.check_count(len(items))
    file_names = iter(short_names([item for item in items if isinstance(item, Path)]))
    names = [next(file_names) if isinstance(item, Path) else f"{index:04d}" for index, item in enumerate(items)]

    # All headers come first, so that input past a limit is refused before any pixel is decoded.
    entries = [_open(name, item) for name, item in zip(names, items, strict=True)]
    stills = [entry for entry in entries if isinstance(entry, Photo)]
    vet(stills)
    if pixels := sum(photo.width * photo.height for photo in stills):
        entries = thread_map(partial(_check_pixels, hold=pixels <= _HELD_PIXELS), entries, "Reading photos")
    most = limits.frames_per_video(sum(isinstance(entry, _Video) for entry in entries), len(stills))
    found: list[Photo | Skipped] = []
    for entry in entries:
        found += _frames(entry, most) if isinstance(entry, _Video) else [entry]
    return Capture([e for e in found if isinstance(e, Photo)], [e for e in found if isinstance(e, Skipped)])


def read_photo(name: str, path: Path) -> Photo:
    """A photo file's size and tags."""
    with open_image(path) as image:
        (width, height), tags = upright_size(image), read_tags(image)
        identity = exif.lens_identity(tags)
        return Photo(
            name,
            width,
            height,
            content=path,
            source=path,
            gps=exif.position(tags),
            orientation=image.info.get("original_orientation") or orientation(image),  # The former is HEIC's.
            focal=exif.focal_length(tags, image.size),
            lens=(max(width, height), min(width, height), *identity),
            lens_named=bool(identity),
            transparent=image.has_transparency_data,
        )


def _expand(inputs: Inputs, ignored: set[Path]) -> list[Path | np.ndarray | Photo]:
    """Files and single images, in order. A file that is named twice counts once."""
    one_image = isinstance(inputs, np.ndarray) and (inputs.ndim < 3 or (inputs.ndim == 3 and inputs.shape[2] <= 4))
    entries: Any = [inputs] if one_image or isinstance(inputs, str | os.PathLike | Image.Image | Photo) else inputs
    items: dict[object, Path | np.ndarray | Photo] = {}
    for entry in entries:
        if isinstance(entry, str | os.PathLike):
            items |= {os.path.realpath(path): path.absolute() for path in media_files(user_path(entry), ignored)}
        elif isinstance(entry, Image.Image):  # As a plain array, a palette's indices or inks would pass for colours.
            image = ImageOps.exif_transpose(entry)
            items[len(items)] = np.asarray(image if image.mode[0] in "IF" else image.convert("RGBA"))
        else:
            items[len(items)] = entry if isinstance(entry, Photo) else np.asarray(entry)
    return list(items.values())


def _open(name: str, item: Path | np.ndarray | Photo) -> Photo | Skipped | _Video:
    """All that the header tells."""
    if isinstance(item, Photo):
        photo = item
    elif isinstance(item, np.ndarray):
        photo = Photo.from_array(name, item)
    elif item.is_dir():
        return Skipped(name, "this folder cannot be read")
    elif is_video(item):
        from equiview.capture.video import check_video

        check_video(name, item)
        return _Video(name, item)
    elif item.suffix.lower() in RAW_SUFFIXES:
        return Skipped(name, "RAW files are not read; develop it to JPEG or TIFF first")
    else:
        try:
            photo = read_photo(name, item)
        except Image.DecompressionBombError as error:  # Only its message has the count of pixels.
            raise limits.too_large(name, int(re.findall(r"\d+", str(error))[0])) from error
        except _DECODING_ERRORS as error:
            return _unreadable(name, error)
    limits.check_size(name, photo.width, photo.height)
    return Skipped(name, small) if (small := limits.too_small(photo.width, photo.height)) else photo


def _check_pixels(photo: Photo | Skipped | _Video, hold: bool) -> Photo | Skipped | _Video:
    """Decode a file once, as cheaply as it allows: damage and real transparency show only in the pixels.

    With `hold`, a format that is slow to decode is kept as a JPEG, which the result would make of it anyway.
    """
    if not isinstance(photo, Photo) or photo.source is None:
        return photo
    try:
        if photo.transparent:
            return replace(photo, transparent=bool(decode(photo.content, "A", photo.size()).min() < 128))
        if hold and is_slow(photo.content):
            return replace(photo, content=encode(decode(photo.content, "RGB", photo.size()), ".jpg"))
        decode(photo.content, "L", (photo.width // 8, photo.height // 8))
    except _DECODING_ERRORS as error:
        return _unreadable(photo.name, error)
    return photo


def _frames(video: _Video, most: int) -> list[Photo | Skipped]:
    from equiview.capture.video import read_video

    frames, damage = read_video(*video, most)
    return [*frames, *([Skipped(video.name, damage)] if damage else [])]


def _unreadable(name: str, error: Exception) -> Skipped:
    if isinstance(error, UnidentifiedImageError):
        return Skipped(name, "damaged, or not a photo in a known format")
    return Skipped(name, getattr(error, "strerror", None) or f"damaged: {error}")
