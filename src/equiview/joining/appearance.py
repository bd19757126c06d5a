"""Whole pictures compared through their depth maps: a check that needs no matches, and a check on matches."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import compress

import numpy as np
import poselib

from equiview.arrays import Bools, Floats
from equiview.geometry import invert_poses, make_poses
from equiview.geometry.two_view import IDEAL_CAMERA
from equiview.joining.guidance import is_foreseen, overlaps
from equiview.matching.linking import FIRM, Pair
from equiview.parallel import thread_map
from equiview.sfm.maps import SIDE, Maps, cell_centres, cells_at

_CELLS = cell_centres(np.arange(SIDE**2))
_HIDDEN = 0.15  # A surface that lies this much behind another, in the logarithm of depth, is not seen.
_LEAST_SHARED = 0.12  # Of the cells of two pictures.
_LEAST_CONTRAST = 8.0  # Grey levels. Plainer pictures may agree or not by their exposure alone.
_LEAST_CORRELATION = 0.3
_PARTNERS = 3
_PLAIN_OVERLAP = 0.35  # Of both pictures. Views that share less differ too much in angle and vignetting to be judged.
_RESECTION = {"max_reproj_error": 0.03, "min_iterations": 50, "max_iterations": 200}
_LEAST_FITTING = 0.3  # With a smaller share of matches, it is the depth map that is at fault.


def without_look_alikes(pairs: Sequence[Pair], places: Floats, own: Maps, greys: Floats) -> list[Pair]:
    """Drop the pairs that matched only a repeated thing, such as wallpaper. `places` are those of the keypoints.

    Their matches put two views where the network does not, and they are few, or the rest of the pictures disagree.
    """

    def is_true(pair: Pair) -> bool:
        if is_foreseen(pair, places, own):
            return True
        if len(pair.inliers) < FIRM:
            return False
        views = np.array([pair.first, pair.second])
        first, second = own.local_points(views[:, None], places[pair.inliers.T])
        pose, fit = poselib.estimate_absolute_pose(second[:, :2] / second[:, 2:], first, IDEAL_CAMERA, _RESECTION, {})
        if fit["num_inliers"] < _LEAST_FITTING * len(first):
            return True
        scale = np.median(np.abs(first @ pose.R[2] + pose.t[2]) / second[:, 2])
        poses = np.array([np.eye(4), invert_poses(make_poses(pose.R, pose.t))])
        matched = replace(own[views], pose=poses, depth=own.depth[views] * [[1], [scale]])
        return not _correlation(matched, greys[views]) < _LEAST_CORRELATION

    return list(compress(pairs, thread_map(is_true, pairs)))


def look_wrong(own: Maps, greys: Floats, views: Bools) -> Bools:
    """Which of `views` look unlike all the views that their maps say they overlap most."""
    wrong, shares = np.zeros_like(views), overlaps(own) if views.any() else np.empty(0)
    for view in np.flatnonzero(views):
        partners = np.argsort(-shares[view], kind="stable")[:_PARTNERS]
        couples = [np.array([view, partner]) for partner in partners[shares[view, partners] > _PLAIN_OVERLAP]]
        correlations = np.array([_correlation(own[couple], greys[couple]) for couple in couples])
        wrong[view] = len(couples) and (correlations < _LEAST_CORRELATION).all()
    return wrong


def _correlation(two: Maps, greys: Floats) -> float:
    """Between two pictures (2, cells), wherever either sees the other's surface. NaN if that says too little."""
    found, gaps = two.transfer(np.array([0, 1]), np.array([1, 0]), _CELLS)
    theirs, seen = np.take_along_axis(greys[::-1], cells_at(found), axis=1), (gaps < _HIDDEN) & (two.confidence > 0.1)
    both = np.hstack([np.array([greys[0], theirs[0]])[:, seen[0]], np.array([theirs[1], greys[1]])[:, seen[1]]])
    telling = seen.mean() > _LEAST_SHARED and both.std(1).min() > _LEAST_CONTRAST
    return float(np.corrcoef(both)[0, 1]) if telling else np.nan
