"""Small rendered captures with known poses."""

from functools import cache

import numpy as np

from equiview import Camera, synthetic
from equiview.capture import Photo
from equiview.geometry import angle_between, invert_poses, rotation_angles

CAMERA = Camera.centred(400, 300, 380)


def render(world, poses, camera=CAMERA):
    return [world.render(camera, pose)[0] for pose in poses]


def photos(images):
    return [Photo.from_array(f"{index}", image) for index, image in enumerate(images)]


@cache
def arc(seed=0, count=8):
    """Images and poses on part of an orbit."""
    poses = synthetic.orbit(count, arc=12 * count, seed=seed)
    return render(synthetic.clutter(seed), poses), poses


def worst_error(found, true):
    """In degrees, over all pairs of views, of relative rotation and of the direction between them."""
    first, second = np.triu_indices(len(true), 1)
    a, b = (invert_poses(poses[first]) @ poses[second] for poses in (found, true))
    turn = rotation_angles(a[:, :3, :3].swapaxes(1, 2) @ b[:, :3, :3])
    return np.degrees(np.maximum(turn, angle_between(a[:, :3, 3], b[:, :3, 3]))).max()
