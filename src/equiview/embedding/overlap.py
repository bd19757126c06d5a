"""Which views see the same points."""

from dataclasses import dataclass

import numpy as np
from scipy.sparse.csgraph import connected_components

from equiview.arrays import Bools, Ints
from equiview.parallel import kernel
from equiview.tracks import Tracks

LEAST_SHARED = 4  # Points that two views must share to say anything about each other.
_SAMPLED_PER_PAIR = 200


@dataclass(frozen=True, eq=False)
class Overlap:
    shared: Ints  # (views, views) counts of common points, zero on the diagonal.
    sampled: Bools  # Per point. Enough of them to find the cameras: a few hundred for each pair of views.

    def groups(self, among: Bools) -> list[Ints]:
        """The chosen views, split into groups that hang together; the one with the most views is first."""
        views = np.flatnonzero(among)
        shared = self.shared[np.ix_(views, views)]
        if not len(views):
            return []
        _, group = connected_components(shared >= LEAST_SHARED, directed=False)
        ranking = np.lexsort((-np.bincount(group, shared.sum(1)), -np.bincount(group)))
        return [views[group == each] for each in ranking]


def find_overlap(tracks: Tracks, views: int, points: int) -> Overlap:
    shared, sampled = np.zeros((views, views), np.int32), np.zeros(points, bool)
    _count_pairs(point_starts(tracks, points), tracks.view, shared, sampled)
    return Overlap(shared + shared.T, sampled)


def point_starts(tracks: Tracks, points: int) -> Ints:
    """Where each point's rows start, in tracks that are sorted by point."""
    return np.concatenate([[0], np.cumsum(np.bincount(tracks.point, minlength=points))])


@kernel
def _count_pairs(starts: Ints, view: Ints, shared: Ints, sampled: Bools) -> None:
    for point in range(len(sampled)):
        for a in range(starts[point], starts[point + 1]):
            for b in range(starts[point], a):
                shared[view[a], view[b]] += 1
                if shared[view[a], view[b]] <= _SAMPLED_PER_PAIR:
                    sampled[point] = True
