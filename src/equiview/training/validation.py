"""Scores on scenes that no step has seen."""

from collections.abc import Iterable, Iterator

import numpy as np
import torch

from equiview.evaluation import auc, depth_errors, pair_errors
from equiview.pi3.conditions import Hints
from equiview.training.batch import Batch
from equiview.training.feed import Stream
from equiview.training.objective import Objective
from equiview.training.recipes import Size
from equiview.training.sources import Source

_VIEWS = 8


def held_out(source: Source, scenes: range, size: Size) -> Iterator[Batch]:
    """Scenes of eight views in random order, one to a batch, and the same whatever the run's seed."""
    for scene in scenes:
        rng = Stream.HELD_OUT.rng(scene)
        yield Batch.of([source(rng, _VIEWS, *size)]).of_views(torch.from_numpy(rng.permutation(_VIEWS))[None])


@torch.no_grad()
def scores(objective: Objective, batches: Iterable[Batch]) -> dict[str, float]:
    """AUC@30° over all pairs, and the mean relative error of depth after one scale for each scene."""
    pairs, depths = [], []
    for batch in batches:
        found = objective.predict(batch, Hints())
        tensors = (found.world_from_camera, batch.world_from_camera, found.local_points[..., 2], batch.depth)
        for poses, true_poses, depth, true_depth in zip(*(t.cpu().double().numpy() for t in tensors), strict=True):
            pairs.append(pair_errors(poses, true_poses).worst)
            depths.append(depth_errors(depth, true_depth, "median")["abs_rel"])
    return {"auc": float(auc(np.concatenate(pairs), 30)), "depth_error": float(np.mean(depths))}
