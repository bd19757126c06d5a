"""Where views come from: generated scenes, or sequences on disk. A draw depends on nothing but its generator."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import TypeAlias

import numpy as np
from numpy.random import Generator

from equiview.arrays import Floats, Ints, Pixels
from equiview.datasets import Sequence, open_sequences, poses_of
from equiview.errors import InputError
from equiview.synthetic import random_shoot
from equiview.training.augment import Crop

_ATTEMPTS = 10
_SHARES = {"TartanAir": 8, "ScanNet": 20, "CO3Dv2": 10}  # The authors' mixture.
_OTHER_SHARE = 10


@dataclass(frozen=True, eq=False)
class Clip:
    """N views of one scene, through ideal cameras."""

    images: Pixels  # (N, H, W, 3)
    depth: Floats  # (N, H, W), 0 where unknown
    intrinsics: Floats  # (N, 3, 3)
    world_from_camera: Floats  # (N, 4, 4)
    metric: bool
    clean: bool  # Whether the depth is smooth enough to give normals.
    complete: bool  # Whether a pixel without depth shows no surface.


Source: TypeAlias = Callable[[Generator, int, int, int], Clip]  # Given the number of views, their width and height.


def open_sources(paths: list[Path]) -> tuple[Source, Source | None]:
    """What to train on, and what to validate on: test sequences, unless they are named by themselves."""
    if not paths:
        return generated, generated
    seen: list[Sequence] = []
    unseen: list[Sequence] = []
    for path in paths:
        sequences = open_sequences(path)
        for sequence in sequences:
            (unseen if sequence.split == "test" and len(sequences) > 1 else seen).append(sequence)
    if not seen:
        raise InputError("all of these sequences are kept for testing by their data sets; name them one by one")
    return Recorded(seen), Recorded(unseen) if unseen else None


def generated(rng: Generator, views: int, width: int, height: int) -> Clip:
    shoot = random_shoot(rng, views, width, height)
    images, depth = zip(*(shoot.world.render(shoot.camera, pose) for pose in shoot.world_from_camera), strict=True)
    intrinsics = np.tile(shoot.camera.matrix, (views, 1, 1))
    poses = shoot.world_from_camera  # Nothing in these scenes has a telling size, so they teach no metres.
    return Clip(np.stack(images), np.stack(depth), intrinsics, poses, metric=False, clean=True, complete=True)


class Recorded:
    """Draws a data set by its share, one of its sequences, and frames that overlap."""

    def __init__(self, sequences: Iterable[Sequence]) -> None:
        self.datasets: dict[str, list[Sequence]] = {}
        for sequence in sequences:
            self.datasets.setdefault(sequence.dataset, []).append(sequence)

    def __call__(self, rng: Generator, views: int, width: int, height: int) -> Clip:
        names = sorted(self.datasets)
        shares = np.array([_SHARES.get(name, _OTHER_SHARE) for name in names])
        sequences = self.datasets[rng.choice(names, p=shares / shares.sum())]
        for _ in range(_ATTEMPTS):
            sequence = sequences[rng.integers(len(sequences))]
            try:
                return _clip(rng, sequence, views, width, height)
            except InputError as error:
                failure = f"{sequence.name}: {error}"
        raise InputError(f"{_ATTEMPTS} draws in a row were of no use for training. The last was from {failure}")


def choose_frames(rng: Generator, count: int, views: int, reach: int | None) -> Ints:
    """Places among `count` frames, within `reach` × `views` of one of them. None repeats unless there are too few."""
    if count < views:
        return np.resize(rng.permutation(count), views)
    if reach is None or (views > 16 and rng.uniform() < 0.1):
        return rng.choice(count, views, replace=False)
    length = min(count, 2 * reach * views + 1)
    window = np.arange(length) + np.clip(rng.integers(count) - reach * views, 0, count - length)
    if rng.uniform() < 0.5:
        return rng.choice(window, views, replace=False)
    return np.array([rng.choice(part) for part in np.array_split(window, views)])


def _clip(rng: Generator, sequence: Sequence, views: int, width: int, height: int) -> Clip:
    if len(sequence.frames) < 2:
        raise InputError("it has fewer than two frames")
    frames = [sequence.frames[index] for index in choose_frames(rng, len(sequence.frames), views, sequence.reach)]
    poses, subject_only = poses_of(frames), rng.uniform() < 0.5
    if not np.isfinite(poses).all():
        raise InputError("a frame has no pose")
    images, depths, intrinsics = [], [], []
    for frame in frames:
        if (depth := frame.depth) is None or frame.camera is None:
            raise InputError(f"{frame.name} lacks depth or a lens; a result made with --sparse has no depth")
        crop = Crop(rng, frame.camera, width, height)
        depth = np.nan_to_num(crop.values(depth), nan=0, posinf=0, neginf=0).clip(0)
        if subject_only and (mask := frame.mask) is not None:
            depth *= crop.values(mask)
        if not depth.any():
            raise InputError(f"{frame.name} has no pixel with a depth")
        images.append(crop.image(frame.photo.rgb(crop.side)))
        depths.append(depth)
        intrinsics.append(crop.camera.matrix)
    poses[:, :3, 3] -= poses[:, :3, 3].mean(0)  # Far from the origin, float32 would blur the baselines.
    return Clip(
        np.stack(images), np.stack(depths), np.stack(intrinsics), poses, sequence.metric, sequence.clean_depth, False
    )
