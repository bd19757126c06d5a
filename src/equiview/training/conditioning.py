"""Random hints for Pi3X, so that it learns to use whichever of lenses, depths and poses it is given."""

import numpy as np
import torch
from numpy.random import Generator
from scipy.spatial.transform import Rotation

from equiview.arrays import Bools, Floats
from equiview.geometry import make_poses
from equiview.pi3.conditions import Hints
from equiview.training.batch import Batch

_CHANCES = (0.3, 0.5, 0.2)  # That a view is given its depth, its rays and its pose.
_SPARSEST = 0.002  # Of a view's pixels.
_POSE_NOISE = 0.02  # In radians, and in the spread of the cameras.


def random_hints(batch: Batch, rngs: list[Generator]) -> Hints:
    """Hints on the CPU, drawn for each scene with its own generator."""
    depths, poses = batch.depth.cpu().numpy(), batch.world_from_camera.cpu().double().numpy()
    masks = np.stack([rng.uniform(size=(depths.shape[1], 3)) < _CHANCES for rng in rngs])
    depth_mask, ray_mask, pose_mask = torch.from_numpy(masks).unbind(-1)
    kept = np.stack([_kept_pixels(rng, depths.shape[1:]) for rng in rngs]) & masks[..., 0, None, None]
    return Hints(
        intrinsics=batch.intrinsics,
        ray_mask=ray_mask,
        depths=torch.from_numpy(depths * kept),
        depth_mask=depth_mask,
        poses=torch.from_numpy(np.stack([_shaken(rng, scene) for rng, scene in zip(rngs, poses, strict=True)])),
        pose_mask=pose_mask,
        unit_factor=torch.tensor([rng.uniform(0.8, 1.2) for rng in rngs]),
    )


def _kept_pixels(rng: Generator, shape: tuple[int, ...]) -> Bools:
    """Half of the views keep every pixel, and the others anything down to a sparse cloud's few."""
    shares = _SPARSEST ** rng.uniform(-1, 1, (shape[0], 1, 1))
    return rng.random(shape, np.float32) < shares


def _shaken(rng: Generator, poses: Floats) -> Floats:
    """In half of the scenes, every pose a little off."""
    turns, shifts = rng.normal(0, _POSE_NOISE * rng.integers(2), (2, len(poses), 3))
    spread = np.linalg.norm(poses[:, :3, 3].std(0))
    return poses @ make_poses(Rotation.from_rotvec(turns).as_matrix(), spread * shifts)
