"""Which files the user means, and what to call them."""

import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from pathlib import Path

from equiview.errors import InputError

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".heic", ".heif", ".hif", ".tif", ".tiff", ".webp", ".avif", ".bmp"}
    | {".ppm", ".pgm", ".pnm", ".jp2"}
)
VIDEO_SUFFIXES = frozenset({".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".mts", ".m2ts", ".mpg", ".mpeg", ".3gp"})
RAW_SUFFIXES = frozenset({".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw"})


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def media_files(path: Path) -> list[Path]:
    """A file itself, or a folder's photos and videos in natural order.

    A folder stands for the photos directly in it. Only when it has none does it stand for its `images` folder, or
    else for its videos, or else for its subfolders, so that masks, depth maps and results are not taken for photos.
    """
    if path.is_file():
        return [path]
    if not path.is_dir():
        raise InputError(f"{path} is not a file or folder")
    entries = _visible(path)
    files = [entry for entry in entries if entry.suffix.lower() in PHOTO_SUFFIXES | VIDEO_SUFFIXES | RAW_SUFFIXES]
    files = [file for file in files if not file.is_dir()]
    stills = {file.stem for file in files if file.suffix.lower() in PHOTO_SUFFIXES}
    if len(stills) < 2 and (path / "images").is_dir():  # A data set or a result, perhaps with a preview picture.
        return media_files(path / "images")
    # A live photo's clip and a RAW original repeat the photo of the same name.
    files = [file for file in files if file.suffix.lower() in PHOTO_SUFFIXES or file.stem not in stills]
    folders = [entry for entry in entries if entry.is_dir() and not entry.is_symlink()]
    return files or [file for folder in folders for file in media_files(folder)]


def files_below(folder: Path) -> Iterator[Path]:
    """Every file in a folder and its subfolders."""
    return (Path(parent, name) for parent, _, names in os.walk(folder) for name in names)


def short_names(paths: Sequence[Path]) -> list[str]:
    """File names, each with as many parent folders as tell it from the others."""
    parts = [Path(os.path.abspath(path)).parts[1:] for path in paths]  # noqa: PTH100  # Links keep their names.
    names = [part[-1] for part in parts]
    for depth in range(2, max(map(len, parts), default=0) + 1):
        counts = Counter(names)
        names = [
            name if counts[name] == 1 else "/".join(part[-depth:]) for name, part in zip(names, parts, strict=True)
        ]
    return names


def natural_order(name: str) -> list[str]:
    """A sorting key that puts `2.jpg` before `10.jpg`."""
    return [re.sub(r"[0-9]+", lambda digits: digits[0].zfill(24), name.casefold()), name]


def _visible(folder: Path) -> list[Path]:
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith((".", "__MACOSX", "@eaDir"))]
    except OSError as error:
        raise InputError(f"cannot read the folder {folder}: {error.strerror}") from error
    return sorted(entries, key=lambda entry: natural_order(entry.name))
