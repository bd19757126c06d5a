"""From matches between pairs of views to tracks across all of them."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from equiview.arrays import Ints
from equiview.geometry.two_view import Epipolar
from equiview.parallel import kernel
from equiview.tracks import Tracks

FIRM = 40  # Verified matches from which two views surely overlap. Repeated patterns alone seldom give as many.


@dataclass(frozen=True, eq=False)
class Pair:
    """Two views that overlap."""

    first: int
    second: int
    matches: Ints  # (M, 2) rows of a keypoint table, whether they fit `epipolar` or not
    epipolar: Epipolar

    @cached_property
    def inliers(self) -> Ints:
        return self.matches[self.epipolar.inliers]


def link(keypoints: Tracks, matches: Sequence[Ints]) -> Tracks:
    """Chain matches (M, 2) into tracks, sorted by point.

    A match that would put two keypoints of one view in a track is dropped; pairs with more matches go first.
    """
    ordered = np.concatenate([np.empty((0, 2), np.int64), *sorted(matches, key=len, reverse=True)])
    leader = _join(ordered, keypoints.view, keypoints.view_count)
    rows = np.flatnonzero(np.bincount(leader)[leader] >= 2)
    rows = rows[np.argsort(leader[rows], kind="stable")]
    point = np.cumsum(np.diff(leader[rows], prepend=-1) != 0) - 1
    return Tracks(keypoints.view[rows], point, keypoints.xy[rows], keypoints.weight[rows])


@kernel
def _join(matches: Ints, view: Ints, view_count: int) -> Ints:
    """Each keypoint's track, named by one of its members. The members of a track form a ring through `following`."""
    leader, following, marks = np.arange(len(view)), np.arange(len(view)), np.full(view_count, -1)
    for index in range(len(matches)):
        a, b = leader[matches[index, 0]], leader[matches[index, 1]]
        if a == b:
            continue
        marks[view[a]], member = index, following[a]
        while member != a:
            marks[view[member]], member = index, following[member]
        member = following[b]
        while member != b and marks[view[member]] != index:
            member = following[member]
        if marks[view[member]] == index:
            continue
        while leader[member] != a:
            leader[member], member = a, following[member]
        following[a], following[b] = following[b], following[a]
    return leader
