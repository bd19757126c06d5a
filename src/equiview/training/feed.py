"""The batch of each step. It depends on the seed and the step alone, so neither a restart nor more ranks change it."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np
import torch
from numpy.random import Generator
from torch.utils.data import DataLoader, Dataset

from equiview.errors import InputError
from equiview.pi3 import Ranks
from equiview.training.augment import degrade
from equiview.training.batch import Batch
from equiview.training.recipes import Recipe
from equiview.training.sources import Source

_SPARE_VIEWS = 1.5  # A scene that is reused has this many times the views that a step takes.
_SPACING = 5  # Between two uses of a scene, this many groups of new ones are drawn.


class Stream(IntEnum):
    """Every use of chance has its own seeds, so that no scene that is held out is ever trained on."""

    SHAPE = 0
    SCENE = 1
    STEP = 2
    HELD_OUT = 3
    CALIBRATION = 4

    def rng(self, *keys: int) -> Generator:
        return np.random.default_rng([self, *keys])


@dataclass(frozen=True, eq=False)
class Step:
    """This rank's part of one step."""

    batch: Batch
    rngs: list[Generator]  # One for each of its scenes.
    scenes: int  # Over all ranks.
    waited: float  # The seconds that went into rendering or reading and augmenting, while the network stood still.


@dataclass(frozen=True, eq=False)
class Feed(Dataset[Batch | InputError]):
    """Numbered groups of scenes, each with one size and number of views. `recipe.images` counts all ranks' here."""

    source: Source
    recipe: Recipe
    ranks: Ranks

    def steps(self, start: int, encode: Callable[[Batch], Batch], workers: int) -> Iterator[Step]:
        """The steps after the first `start`. A group goes through `encode` once, and is kept until its last use."""
        groups = [self.group_of(step) for step in range(start, self.recipe.steps)]
        last_use = {group: step for step, group in enumerate(groups, start)}
        context = "spawn" if workers else None  # A forked child could not use the threads of Numba and OpenCV.
        loader = DataLoader(self, None, sampler=list(last_use), num_workers=workers, multiprocessing_context=context)
        fresh, pool = iter(loader), dict[int, Batch]()
        for step, group in enumerate(groups, start):
            waited = 0.0
            if group not in pool:
                began, drawn = time.perf_counter(), next(fresh)
                if isinstance(drawn, InputError):
                    raise drawn
                waited, pool[group] = time.perf_counter() - began, encode(drawn)
            batch = pool.pop(group) if last_use[group] == step else pool[group]
            views, scenes, _ = self._shape(group)
            rngs = [Stream.STEP.rng(self.recipe.seed, step, scene) for scene in self._share(scenes)]
            chosen = np.stack([rng.permutation(batch.depth.shape[1])[:views] for rng in rngs])
            yield Step(batch.of_views(torch.from_numpy(chosen)), rngs, scenes, waited)

    def group_of(self, step: int) -> int:
        """One step in `reuse` takes a new group. The others go back to older ones, by ever longer strides."""
        if self.recipe.fixed:
            return 0
        newest, age = divmod(step, self.recipe.reuse)
        return (newest - _SPACING * age) % (newest + 1)

    def __getitem__(self, group: int) -> Batch | InputError:
        """An error is returned, since a loader's worker would wrap its message in a traceback."""
        views, scenes, size = self._shape(group)
        views = round(_SPARE_VIEWS * views) if self.recipe.reuse > 1 else views
        clips = []
        for scene in self._share(scenes):
            rng = Stream.SCENE.rng(self.recipe.seed, group, scene)
            try:
                clip = self.source(rng, views, *size)
            except InputError as error:
                return error
            clips.append(replace(clip, images=np.stack([degrade(rng, i, self.recipe.augment) for i in clip.images])))
        return Batch.of(clips)

    def _shape(self, group: int) -> tuple[int, int, tuple[int, int]]:
        """The views that a step takes of each scene, the number of scenes, and the size of the images."""
        recipe, rng = self.recipe, Stream.SHAPE.rng(self.recipe.seed, group)
        views = min(int(rng.integers(recipe.views[0], recipe.views[1] + 1)), recipe.images)
        return views, max(self.ranks.count, recipe.images // views), recipe.sizes[rng.integers(len(recipe.sizes))]

    def _share(self, scenes: int) -> range:
        return range(scenes)[self.ranks.share(scenes)]
