"""Whether a model has laid two places that look alike onto each other.

The alike parts fit perfectly, so no reprojection error shows it. What lies around them does: two views from about the
same spot then show different things in the same places, and each has points there that other views confirm.
"""

import cv2
import numpy as np
from scipy.spatial import KDTree

from equiview.arrays import Floats, Ints
from equiview.geometry import invert_poses, transform_points, unit
from equiview.parallel import thread_map
from equiview.sfm.model import Model
from equiview.sfm.pictures import Pictures
from equiview.tracks import Tracks, group_rows

_NEAR_STEP, _NEAR_TURN = 0.3, np.radians(30)  # Between two views of a pair; the step is a share of their depth.
_PAIRS, _POINTS, _LEAST_POINTS = 32, 200, 30
_SIDE, _RADIUS = 256, 3  # Patches are cut from pictures about this long.
_FLAT = 4.0  # Grey levels. A patch with less contrast says nothing.
_UNLIKE = 0.3  # A correlation.
_CONFLICT = 0.4  # The share of patches that must be unlike, in two pairs or more.


def fold_warnings(model: Model, pictures: Pictures) -> list[str]:
    seen = model.tracks[model.used]
    rows, starts = group_rows(seen.view, model.view_count)
    own = [seen[part] for part in np.split(rows, starts[1:-1])]
    pairs = _near_pairs(model, own)
    shares = np.array(thread_map(lambda pair: _unlike_share(model, pictures, own, *pair), pairs))
    if np.count_nonzero(shares > _CONFLICT) < 2:
        return []
    first, second = (pictures.views[view].name for view in pairs[shares.argmax()])
    return [
        f"{first} and {second} were placed at about the same spot, but show different things. Unless the scene changed "
        "between them, two places that look alike were taken for one. Mask one of the two, or reconstruct them apart."
    ]


def _near_pairs(model: Model, own: list[Tracks]) -> Ints:
    """For each view, the near view with which it shares the fewest points, though some."""
    views = np.flatnonzero([len(each) >= _LEAST_POINTS for each in own])
    poses = model.world_from_camera[views]
    centres, axes = poses[:, :3, 3], poses[:, :3, 2]
    visibility = model.tracks[model.used].visibility(model.view_count, len(model.points))[views]
    pairs = []
    for index in range(0, len(views), len(views) // _PAIRS + 1):
        depth = np.median(np.linalg.norm(model.points[own[views[index]].point] - centres[index], axis=1))
        shared = visibility @ visibility[[index]].toarray()[0]
        near = np.linalg.norm(centres - centres[index], axis=1) < _NEAR_STEP * depth
        near &= (axes @ axes[index] > np.cos(_NEAR_TURN)) & (shared >= _LEAST_POINTS) & (views != views[index])
        if near.any():
            pairs.append((views[index], views[near][shared[near].argmin()]))
    return np.array(pairs, np.int64).reshape(-1, 2)


def _unlike_share(model: Model, pictures: Pictures, own: list[Tracks], first: int, second: int) -> float:
    """Of the first view's points that the second ought to show, the share that look otherwise there."""
    tracks = own[first][:: len(own[first]) // _POINTS + 1]
    a, b = model.lenses[first].camera, model.lenses[second].camera
    from_world = invert_poses(model.world_from_camera[[first, second]])
    centres = transform_points(from_world[0], model.points[tracks.point])
    offsets = np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1, :1].reshape(3, -1).T
    in_first = centres[:, None] + offsets * centres[:, None, 2:] * max(a.width, a.height) / (_SIDE * a.fx)
    in_second = transform_points(from_world[1] @ model.world_from_camera[first], in_first)

    # The second view must have a point of its own there, and no nearer one, which might hide this.
    gaps, nearest = KDTree(own[second].xy).query(b.project(in_second.mean(1)), 3)
    depths = transform_points(from_world[1], model.points[own[second].point])[nearest, 2]
    judged = (gaps[:, 0] < 0.04 * max(b.width, b.height)) & (depths.min(1) > 0.9 * in_second[:, 0, 2])
    judged &= in_second[:, 0, 2] > 0
    patches = np.stack([_patches(model, pictures, *each) for each in ((first, in_first), (second, in_second))])
    judged &= (patches > 0).all((0, 2)) & (patches.std(2).max(0) > _FLAT)
    patches = unit(patches - patches.mean(2, keepdims=True))
    unlike = np.sum(patches[0] * patches[1], axis=1)[judged] < _UNLIKE
    return float(unlike.sum() / max(len(unlike), _LEAST_POINTS))


def _patches(model: Model, pictures: Pictures, view: int, points: Floats) -> Floats:
    """The brightness at points (patches, samples, 3) in the view's frame; 0 outside its picture or its mask."""
    picture, camera = pictures.album[pictures.photo_of_view[view]], model.lenses[view].camera
    scale = 1 / max(1, round(max(picture.shape) / _SIDE))  # Shrinking by a whole factor is many times faster.
    x, y = (scale * camera.resized(*picture.shape[::-1]).project(points) - 0.5).astype(np.float32).transpose(2, 0, 1)
    small = cv2.resize(picture, None, fx=scale, fy=scale, interpolation=cv2.INTER_AREA)
    return cv2.remap(small, x, y, cv2.INTER_LINEAR).astype(np.float64)
