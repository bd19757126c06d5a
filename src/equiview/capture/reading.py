"""From whatever the user points at to a list of photos."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, NamedTuple, TypeAlias, cast

import numpy as np
from PIL import Image, UnidentifiedImageError

from equiview.capture import exif, limits
from equiview.capture.files import RAW_SUFFIXES, is_video, media_files, short_names
from equiview.capture.photo import Photo
from equiview.capture.pixels import DECODING_ERRORS, decode, open_image, orientation, read_tags, upright_size
from equiview.parallel import thread_map

Input: TypeAlias = str | os.PathLike[str] | np.ndarray | Photo
Inputs: TypeAlias = Input | Iterable[Input]


class Skipped(NamedTuple):
    name: str
    reason: str


@dataclass(frozen=True, eq=False)
class Capture:
    photos: list[Photo]  # In input order.
    skipped: list[Skipped]  # Files that could not be used.


def read_capture(inputs: Inputs, ignored_folders: Iterable[Path] = ()) -> Capture:
    """Read folders, photo files, videos, image arrays and `Photo`s. A damaged file is skipped; the rest go on."""
    items = _expand(inputs, {folder.resolve() for folder in ignored_folders})
    limits.check_count(len(items))
    file_names = iter(short_names([item for item in items if isinstance(item, Path)]))
    names = [next(file_names) if isinstance(item, Path) else f"{index:04d}" for index, item in enumerate(items)]

    # All headers come first, so that input past a limit is refused before any pixel is decoded.
    opened = [_open(name, item) for name, item in zip(names, items, strict=True)]
    checked = thread_map(_check_pixels, opened, "Reading photos") if any(opened) else opened
    found: list[Photo | Skipped] = []
    for name, item, entry in zip(names, items, checked, strict=True):
        found += [entry] if entry else _frames(name, cast(Path, item))
    photos = [entry for entry in found if isinstance(entry, Photo)]
    limits.check_count(len(photos))
    return Capture(photos, [entry for entry in found if isinstance(entry, Skipped)])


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
    entries: Any = [inputs] if one_image or isinstance(inputs, str | os.PathLike | Photo) else inputs
    items: dict[object, Path | np.ndarray | Photo] = {}
    for entry in entries:
        if isinstance(entry, str | os.PathLike):
            items |= {path.resolve(): path.absolute() for path in media_files(Path(entry).expanduser(), ignored)}
        else:
            items[len(items)] = entry if isinstance(entry, Photo) else np.asarray(entry)
    return list(items.values())


def _open(name: str, item: Path | np.ndarray | Photo) -> Photo | Skipped | None:
    """A photo, or why it is none. Videos are left for later."""
    if isinstance(item, Photo):
        photo = item
    elif isinstance(item, np.ndarray):
        photo = Photo.from_array(name, item)
    elif is_video(item):
        return None
    elif item.suffix.lower() in RAW_SUFFIXES:
        return Skipped(name, "RAW files are not read; develop it to JPEG or TIFF first")
    else:
        try:
            photo = read_photo(name, item)
        except Image.DecompressionBombError as error:
            raise limits.too_large(item) from error
        except DECODING_ERRORS as error:
            return _unreadable(name, error)
    limits.check_size(name, photo.width, photo.height)
    if min(photo.width, photo.height) < limits.MIN_SIDE:
        return Skipped(name, f"too small: {photo.width}×{photo.height} pixels, and a side needs {limits.MIN_SIDE}")
    return photo


def _check_pixels(photo: Photo | Skipped | None) -> Photo | Skipped | None:
    """Decode a file once, as cheaply as it allows: damage and real transparency show only in the pixels."""
    if not isinstance(photo, Photo) or photo.source is None:
        return photo
    try:
        if photo.transparent:
            return replace(photo, transparent=bool(decode(photo.content, "A", photo.size()).min() < 128))
        decode(photo.content, "L", (photo.width // 8, photo.height // 8))
    except DECODING_ERRORS as error:
        return _unreadable(photo.name, error)
    return photo


def _frames(name: str, path: Path) -> list[Photo | Skipped]:
    from equiview.capture.video import read_video

    frames, damage = read_video(name, path)
    return [*frames, *([Skipped(name, damage)] if damage else [])]


def _unreadable(name: str, error: Exception) -> Skipped:
    if isinstance(error, UnidentifiedImageError):
        return Skipped(name, "damaged, or not a photo in a known format")
    return Skipped(name, getattr(error, "strerror", None) or f"damaged: {error}")
