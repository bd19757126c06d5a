"""Which frames of a data set are used, and what is measured on them, as in the π³ paper."""

import json
import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal, NamedTuple, TypeAlias

import numpy as np

from equiview.datasets import Frame, Sequence, poses_of
from equiview.errors import InputError, reading
from equiview.evaluation.depth import Alignment
from equiview.geometry import invert_poses

Measure: TypeAlias = Literal["angles", "trajectory", "depth", "cloud"]


@dataclass(frozen=True)
class Protocol:
    """The defaults serve any truth: all of its frames, and every measure that it has the data for."""

    measures: tuple[Measure, ...] = ("angles", "trajectory", "depth", "cloud")
    every: int = 1  # Frames 0, every, 2 × every, ...
    first: int | None = None  # and only so many of those,
    views: int | None = None  # or so many of them drawn at random.
    usable: Callable[[list[Frame]], bool] = bool  # Whether a sequence takes part.
    single: bool = False  # Each image is run and aligned on its own.
    alignment: Alignment = "scale"
    cap: float = math.inf  # On aligned depth.
    grid: int | None = None  # The width at which point maps are compared; None is each true depth map's own.
    icp_distance: float | None = None  # None is a twentieth of the median true depth.

    @property
    def dense(self) -> bool:
        """Whether any of the measures needs depth."""
        return "depth" in self.measures or "cloud" in self.measures

    def without_depth(self) -> "Protocol":
        return replace(self, measures=tuple(kind for kind in self.measures if kind in ("angles", "trajectory")))


class Trial(NamedTuple):
    """The frames of one sequence that a route is put to."""

    name: str
    frames: list[Frame]
    protocol: Protocol


def _co3d_usable(frames: list[Frame]) -> bool:
    """Long enough, and without the huge translations of a failed calibration, summed in PyTorch3D's axes."""
    return len(frames) >= 50 and bool(np.all(invert_poses(poses_of(frames))[:, :3, 3] @ (-1, -1, 1) <= 1e5))


_PAIRS = Protocol(("angles",), views=10)
_PATH = Protocol(("angles", "trajectory"))
_VIDEO_DEPTH = Protocol(("depth",), alignment="scale-shift")
_POINT_MAPS = Protocol(("angles", "cloud"), every=5, grid=518, icp_distance=0.1)

PROTOCOLS = {
    "RealEstate10K": _PAIRS,
    "CO3Dv2": replace(_PAIRS, usable=_co3d_usable),
    "Sintel": replace(_VIDEO_DEPTH, measures=("angles", "trajectory", "depth"), cap=70),
    "TUM-dynamics": _PATH,
    "ScanNet-90": _PATH,
    "ScanNet": Protocol(every=3, first=90),
    "DTU": replace(_POINT_MAPS, icp_distance=100),
    "ETH3D": _POINT_MAPS,
    "7-Scenes": replace(_POINT_MAPS, every=200),
    "NRGBD": replace(_POINT_MAPS, every=500),
    "KITTI": _VIDEO_DEPTH,
    "Bonn": _VIDEO_DEPTH,
    "NYU-v2": Protocol(("depth",), single=True),
}


def choose_protocol(
    dataset: str,
    alignment: Alignment | None = None,
    every: int | None = None,
    views: int | None = None,
    single: bool = False,
) -> Protocol:
    """A data set's protocol, with whatever the user has set in place of its own."""
    protocol = PROTOCOLS.get(dataset, Protocol())
    if single:
        protocol = replace(protocol, measures=("depth",), single=True, alignment="scale", grid=None)
    if every or views:
        protocol = replace(protocol, every=every or 1, first=None, views=views)
    if alignment and "depth" not in protocol.measures:
        protocol = replace(protocol, measures=(*protocol.measures, "depth"))
    return replace(protocol, alignment=alignment or protocol.alignment)


def choose_frames(plans: Iterable[tuple[Sequence, Protocol]], listing: Path | None) -> Iterator[Trial]:
    """The sequences that take part, each with its frames. `listing` is a JSON file of frame numbers by sequence."""
    listed = None if listing is None else _read_listing(listing)
    draws = np.random.RandomState(42)  # The paper's generator and seed.
    for sequence, protocol in plans:
        if listed is None:
            if not protocol.usable(frames := sequence.read_frames()):
                continue
            frames = frames[:: protocol.every][: protocol.first]
            if protocol.views and protocol.views <= len(frames):
                drawn = draws.choice(len(frames), protocol.views, replace=False)
                frames = [frames[n] for n in (np.sort(drawn) if "trajectory" in protocol.measures else drawn)]
            yield Trial(sequence.name, frames, protocol)
        elif numbers := listed.get(sequence.name) or listed.get(sequence.name.rpartition("/")[2]):
            frames = sequence.read_frames()
            if wrong := [number for number in numbers if not 0 <= number < len(frames)]:
                raise InputError(f"{listing} asks for frame {wrong[0]} of {sequence.name}, which has {len(frames)}")
            yield Trial(sequence.name, [frames[number] for number in numbers], protocol)


def _read_listing(path: Path) -> dict[str, list[int]]:
    with reading(path):
        listed = json.loads(path.read_bytes())
        lists = listed.values() if isinstance(listed, dict) else [None]
        if not all(isinstance(numbers, list) and all(type(n) is int for n in numbers) for numbers in lists):
            raise ValueError('expected frame numbers by sequence, as in {"name": [0, 12, 7]}')
    return listed
