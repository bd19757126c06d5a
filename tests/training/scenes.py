"""Small generated batches, and predictions made from their truth."""

from functools import cache

import numpy as np
import torch

from equiview.pi3 import Prediction
from equiview.training.batch import Batch
from equiview.training.sources import generated


@cache
def batch(scenes=2, views=4, width=84, height=56):
    return Batch.of([generated(np.random.default_rng(seed), views, width, height) for seed in range(scenes)])


def prediction(truth, noise=0.0):
    """The truth, with each depth, turn and centre off by about `noise`."""
    generator = torch.Generator().manual_seed(0)

    def draw(*shape):
        return noise * torch.randn(shape, generator=generator)

    depth = torch.where(truth.depth > 0, truth.depth, 1) * draw(*truth.depth.shape).exp()
    poses, turns = truth.world_from_camera.clone(), draw(*truth.depth.shape[:2], 3, 3)
    poses[..., :3, :3] = poses[..., :3, :3] @ torch.matrix_exp(turns - turns.mT)
    poses[..., :3, 3] += draw(*poses.shape[:2], 3)
    return Prediction(truth.rays * depth[..., None], draw(*depth.shape), poses, torch.ones(len(depth)))
