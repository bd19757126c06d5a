"""Which photo a name in the user's files or options stands for."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable
from itertools import takewhile
from typing import Generic, TypeVar

from equiview.capture import Photo
from equiview.capture.files import PHOTO_SUFFIXES, VIDEO_SUFFIXES
from equiview.errors import InputError

Value = TypeVar("Value")

_SUFFIXES = PHOTO_SUFFIXES | VIDEO_SUFFIXES | {".npy"}


class Lookup(Generic[Value]):
    """Values filed under paths, found again by stem. Folders, suffixes and case only settle ties."""

    def __init__(self, entries: Iterable[tuple[str, Value]]) -> None:
        self._by_stem: dict[str, list[tuple[str, Value]]] = defaultdict(list)
        for name, value in entries:
            self._by_stem[_stem(name)].append((name, value))

    def find(self, name: str) -> Value | None:
        entries = self._by_stem.get(_stem(name), [])
        closeness = [_closeness(name, other) for other, _ in entries]
        closest = max(closeness, default=None)
        best = [entry for entry, score in zip(entries, closeness, strict=True) if score == closest]
        if len(best) > 1:
            raise InputError(f"{_parts(name)[-1]} could mean {best[0][0]} or {best[1][0]}; tell them apart by folder")
        return best[0][1] if best else None


def path_of(photo: Photo) -> str:
    """The fullest name that a photo has. A video's frames lie beside it, as it were."""
    return photo.name if photo.source is None else (photo.source.parent / _parts(photo.name)[-1]).as_posix()


def _parts(name: str) -> list[str]:
    return unicodedata.normalize("NFC", name).replace("\\", "/").split("/")


def _stem(name: str) -> str:
    """Without any suffixes of images, so that `a.jpg.png` belongs to `a.jpg`."""
    stem = _parts(name)[-1].strip().casefold()
    while (dot := stem.rfind(".")) > 0 and stem[dot:] in _SUFFIXES:
        stem = stem[:dot]
    return stem


def _closeness(a: str, b: str) -> tuple[int, int]:
    """How many folders two paths share from the end, and how many letters their file names share from the start."""
    (*folders_a, file_a), (*folders_b, file_b) = _parts(a), _parts(b)
    pairs = zip(folders_a[::-1], folders_b[::-1], strict=False), zip(file_a, file_b, strict=False)
    folders, letters = (len(list(takewhile(lambda pair: pair[0] == pair[1], each))) for each in pairs)
    return folders, letters
