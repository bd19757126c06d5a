"""Which files the user means, and what to call them."""

import os
import re
from collections import Counter
from collections.abc import Collection, Sequence
from pathlib import Path

from equiview.errors import InputError

PHOTO_SUFFIXES = frozenset(
    {".jpg", ".jpeg", ".jpe", ".jfif", ".png", ".heic", ".heif", ".hif", ".tif", ".tiff", ".webp", ".avif", ".bmp"}
    | {".ppm", ".pgm", ".pnm", ".jp2"}
)
VIDEO_SUFFIXES = frozenset(
    {".mp4", ".mov", ".m4v", ".avi", ".mkv", ".webm", ".3gp", ".wmv", ".flv", ".mxf"}
    | {".mts", ".m2ts", ".m2t", ".ts", ".mpg", ".mpeg"}
)
RAW_SUFFIXES = frozenset({".dng", ".cr2", ".cr3", ".nef", ".arw", ".raf", ".orf", ".rw2", ".pef", ".srw"})
_HIDDEN = (".", "__MACOSX", "@eaDir", "$RECYCLE.BIN", "System Volume Information", "lost+found")
_DERIVED_FOLDERS = re.compile(r"(masks?|depths?)(_\d+)?|images_[248]", re.IGNORECASE)


def is_video(path: Path) -> bool:
    return path.suffix.lower() in VIDEO_SUFFIXES


def media_files(path: Path, ignored: Collection[Path] = ()) -> list[Path]:
    """A file itself, or the photos and videos in a folder and its subfolders, in natural order.

    Subfolders are passed over when they are `ignored`, are results, or are named as holding masks or depth maps.
    One that may not be read stands for itself, so that it can be named.
    """
    if path.is_file():
        return [path]
    files, folders = folder_contents(path, PHOTO_SUFFIXES | VIDEO_SUFFIXES | RAW_SUFFIXES)
    stills = {file.stem for file in files if file.suffix.lower() in PHOTO_SUFFIXES}
    # A data set or a result, perhaps with a preview picture or the video that its images come from.
    if len(stills) < 2 and (path / "images").is_dir():
        return media_files(path / "images", ignored)
    # A live photo's clip and a RAW original repeat the photo of the same name.
    files = [file for file in files if file.suffix.lower() in PHOTO_SUFFIXES or file.stem not in stills]
    for folder in folders:
        if not os.access(folder, os.R_OK | os.X_OK):
            files.append(folder)
        elif not (_DERIVED_FOLDERS.fullmatch(folder.name) or _is_result(folder) or folder.resolve() in ignored):
            files += media_files(folder, ignored)
    return files


def _is_result(folder: Path) -> bool:
    return (folder / "report.json").exists() and (folder / "preview.png").exists()


def files_below(folder: Path, suffixes: Collection[str]) -> list[Path]:
    files, folders = folder_contents(folder, suffixes)
    return files + [file for inner in folders for file in files_below(inner, suffixes)]


def folder_contents(folder: Path, suffixes: Collection[str]) -> tuple[list[Path], list[Path]]:
    """The files with one of `suffixes`, and the subfolders; neither hidden ones nor links back up the tree."""
    try:
        entries = [entry for entry in folder.iterdir() if not entry.name.startswith(_HIDDEN)]
    except OSError as error:
        raise InputError(f"cannot read {folder}: {error.strerror}") from error
    entries.sort(key=lambda entry: natural_order(entry.name))
    above = {parent.resolve() for parent in (folder, *folder.absolute().parents)}
    folders = [entry for entry in entries if entry.is_dir() and entry.resolve() not in above]
    return [entry for entry in entries if entry.suffix.lower() in suffixes and not entry.is_dir()], folders


def natural_order(name: str) -> tuple[str, str]:
    """A sort key that puts 2 before 10, whatever the case."""
    return re.sub(r"[0-9]+", lambda number: number[0].zfill(24), name.casefold()), name


def short_names(paths: Sequence[Path]) -> list[str]:
    """File names, each with as many parent folders as tell it from the others."""
    parts = [Path(os.path.normpath(path.absolute())).parts[1:] for path in paths]
    names = [part[-1] for part in parts]
    for depth in range(2, max(map(len, parts), default=0) + 1):
        counts = Counter(names)
        names = [
            name if counts[name] == 1 else "/".join(part[-depth:]) for name, part in zip(names, parts, strict=True)
        ]
    return names
