"""Which view of a result is which frame of the truth."""

import re
from typing import NamedTuple

import numpy as np

from equiview.arrays import Floats
from equiview.datasets import Frame, scene_frames
from equiview.errors import InputError, some_of
from equiview.pipeline.lookup import Lookup
from equiview.scene import Scene

_SIMULTANEOUS = 0.02  # Seconds, as in the TUM benchmark.


class Entry(NamedTuple):
    """A photo that went into a result. Its frame has no pose if it was not placed."""

    source: str
    frame: Frame


class Pairing(NamedTuple):
    pairs: list[tuple[Frame, Frame]]  # Found and true, in the truth's order.
    notes: list[str]


def entries_of(scene: Scene) -> list[Entry]:
    """All that the scene's report lists, or without one its views."""
    frames = {frame.name: frame for frame in scene_frames(scene)}
    rows = scene.report.photos
    listed = [Entry(row.source, frames.pop(row.name or "", Frame(row.source, time=row.time))) for row in rows]
    return listed + [Entry(name, frame) for name, frame in frames.items()]


def pair_up(entries: list[Entry], truth: list[Frame], *, complete: bool) -> Pairing:
    """Pair by name, or with a trajectory by time. A true frame with no partner counts as a view that was not placed.

    It is left out instead if the entries are known to be `complete`, or if the truth is a trajectory, which may hold
    many more poses than there are photos.
    """
    if not entries or not truth:
        raise InputError(f"the {'truth' if entries else 'result'} has no views")
    named = bool(entries[0].source and truth[0].name)
    places, notes = (_by_name(entries, truth), []) if named else _by_time(entries, truth)
    found: dict[int, Entry] = {}
    for entry, place in zip(entries, places, strict=True):
        if place is not None and found.setdefault(place, entry) is not entry:
            twins = f"{found[place].source or found[place].frame.time} and {entry.source or entry.frame.time}"
            raise InputError(f"the result's {twins} both match the truth's {truth[place].name or truth[place].time}")
    if extra := [
        entry.source or f"{entry.frame.time}" for entry, at in zip(entries, places, strict=True) if at is None
    ]:
        notes.append(f"The truth has nothing for {some_of(extra)}.")
    judged = sorted(found) if complete or not truth[0].name else range(len(truth))
    if complete and named and len(judged) < len(truth):
        notes.append(f"The run was not given {len(truth) - len(judged):,} of the truth's views, so they do not count.")
    return Pairing([(found[place].frame if place in found else Frame(""), truth[place]) for place in judged], notes)


def _by_name(entries: list[Entry], truth: list[Frame]) -> list[int | None]:
    """The truth may know a photo by its own name, or by the one that the result exported it under."""
    lookup = Lookup((frame.name, place) for place, frame in enumerate(truth))
    places = [lookup.find(frame.name) if (at := lookup.find(source)) is None else at for source, frame in entries]
    if all(place is None for place in places):
        raise InputError(
            f"no view of the result is named like one of the truth: the first are {entries[0].source} "
            f"and {truth[0].name}"
        )
    return places


def _by_time(entries: list[Entry], truth: list[Frame]) -> tuple[list[int | None], list[str]]:
    from scipy.spatial import KDTree

    ours, theirs = _times([entry.frame for entry in entries]), _times(truth)
    places: list[int | None] = [None] * len(entries)
    if ours is not None and theirs is not None:
        gaps, nearest = KDTree(theirs[:, None]).query(ours[:, None])
        close = np.flatnonzero(gaps <= _SIMULTANEOUS)
        for place, index in {nearest[index]: index for index in close[np.argsort(-gaps[close])]}.items():
            places[index] = int(place)  # Of several that want one true frame, the nearest has it.
    if None in places and len(entries) == len(truth):
        return list(range(len(truth))), ["The times do not all agree, so views were paired by their order."]
    if 2 * (len(places) - places.count(None)) < min(len(entries), len(truth)):
        raise InputError(
            f"cannot pair the result's {len(entries):,} views with the truth's {len(truth):,}: a trajectory needs "
            "one pose for each photo, or timestamps that are the video's times or the numbers in the photos' names"
        )
    return places, []


def _times(frames: list[Frame]) -> Floats | None:
    """Each frame's time, or else the one number in its name."""
    found = [
        re.findall(r"\d+(?:\.\d+)?", frame.name.rpartition("/")[2], re.ASCII) if frame.time is None else [frame.time]
        for frame in frames
    ]
    return np.array(found, float).ravel() if all(len(numbers) == 1 for numbers in found) else None
