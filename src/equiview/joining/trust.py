"""What the photos say of the network, and of each view's pose."""

from collections.abc import Sequence

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.geometry import angle_between, invert_poses, rotation_angles
from equiview.matching.linking import FIRM, Pair
from equiview.sfm.averaging import components
from equiview.sfm.mapping import agreeing_matches
from equiview.sfm.maps import Maps
from equiview.sfm.model import Model
from equiview.sfm.resection import borne_out
from equiview.tracks import Tracks

_TYING = 12  # Points that two views must share to be in one group.
_WRONG_TURN, _WRONG_HEADING = np.radians(10), np.radians(30)
_LEAST_STEP = 0.05  # Of the depth. The heading of a shorter step is not judged.


def photo_groups(model: Model) -> Ints:
    """For each view, the group that tracks hold it in: 0 for the largest, and so on; -1 for none."""
    sound = borne_out(model)
    shared = model.tracks[model.used & sound[model.tracks.view]].shared_points(model.view_count)
    labels = components(np.column_stack((shared >= _TYING).nonzero()), model.view_count)
    sizes = np.bincount(labels)
    return np.where(sizes[labels] > 1, np.argsort(np.argsort(-sizes, kind="stable"))[labels], -1)


def explains(model: Model, keypoints: Tracks, pairs: Sequence[Pair]) -> bool:
    """Whether the poses fit every pair that has many matches."""
    return all(map(len, agreeing_matches(model, keypoints, [pair for pair in pairs if len(pair.inliers) >= FIRM])))


def believed_windows(windows: Maps, world_from_camera: Floats, groups: Ints) -> Maps:
    """The windows that the photos' own poses, within each of their `groups`, mostly bear out or cannot judge.

    If the network is wrong for most of the views that can be judged, it is believed nowhere.
    """
    same = np.where(groups[windows.view] < 0, -1 - np.arange(len(windows)), groups[windows.view])
    agreement = np.full(len(windows), np.nan)
    for window in np.unique(windows.window):
        rows = np.flatnonzero(windows.window == window)
        a, b = (rows[each] for each in np.nonzero((same[rows, None] == same[rows]) & (rows[:, None] != rows)))
        told = invert_poses(windows.pose[a]) @ windows.pose[b]
        seen = invert_poses(world_from_camera[windows.view[a]]) @ world_from_camera[windows.view[b]]
        short = np.linalg.norm(told[:, :3, 3], axis=1) < _LEAST_STEP * windows[a].typical_depth
        right = short | (angle_between(told[:, :3, 3], seen[:, :3, 3]) < _WRONG_HEADING)
        right &= rotation_angles(told[:, :3, :3].mT @ seen[:, :3, :3]) < _WRONG_TURN
        agreement[a] = np.bincount(a, right)[a] / np.bincount(a)[a]
    votes = (agreement >= 0.5).astype(int) - (agreement < 0.5)
    return windows[(np.bincount(windows.window, votes)[windows.window] >= 0) & (votes.sum() >= 0)]
