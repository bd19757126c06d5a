"""File names for exported images that every loader accepts."""

import re
import unicodedata
from collections.abc import Sequence
from itertools import chain, count
from os.path import splitext

_KEPT_SUFFIXES = (".jpg", ".jpeg", ".png")
_LOSSY_SUFFIXES = (".jpe", ".jfif", ".heic", ".heif", ".hif", ".webp", ".avif")
_MAX_STEM = 200


def export_names(names: Sequence[str]) -> list[str]:
    """ASCII JPEG or PNG names without spaces or folders, whose stems differ even when case is ignored.

    A name that is already so is kept. Lossless formats and arrays become PNG.
    """
    wishes = [_wish(name) for name in names]
    exported, taken = [""] * len(names), set()
    for index in sorted(range(len(names)), key=lambda index: ("".join(wishes[index]) != names[index], names[index])):
        stem, suffix = wishes[index]
        stem = next(s for s in chain([stem], (f"{stem}-{n}" for n in count(2))) if s.lower() not in taken)
        taken.add(stem.lower())
        exported[index] = stem + suffix
    return exported


def _wish(name: str) -> tuple[str, str]:
    stem, suffix = splitext(name)  # noqa: PTH122  # Folders stay in the stem.
    if suffix.lower() not in _KEPT_SUFFIXES:
        suffix = ".jpg" if suffix.lower() in _LOSSY_SUFFIXES else ".png"
    plain = "".join(letter for letter in unicodedata.normalize("NFKD", stem) if not unicodedata.combining(letter))
    return re.sub(r"^\.|[^A-Za-z0-9_.()+,=@~-]+", "_", plain[-_MAX_STEM:]) or "_", suffix
