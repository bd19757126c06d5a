"""What the joined maps tell matching: which views overlap, and where to look for each keypoint."""

import numpy as np
from scipy.spatial import KDTree

from equiview.arrays import Floats, Ints
from equiview.geometry import transform_points
from equiview.matching.descriptors import Expectation
from equiview.matching.graph import MatchGraph
from equiview.matching.linking import FIRM, Pair
from equiview.parallel import thread_map
from equiview.sfm.maps import Maps, cell_centres, lattice
from equiview.sfm.pictures import Pictures

_CANDIDATES = 32
_PROBES = cell_centres(lattice(12))
_SAME_SURFACE = 0.25  # Of the logarithm of depth. Generous, as windows drift.
_LEAST_OVERLAP = 0.03
_REACH = 0.12  # How far from its expected place a keypoint is sought, in focal lengths.


def guide(graph: MatchGraph, pictures: Pictures, own: Maps) -> None:
    """Add the pairs that `own`, with one row per view, suggests. Weakly tied views get a closer look first."""
    strengths = graph.strengths()
    if (lonely := strengths.any(1) & (np.sum(strengths >= FIRM, axis=1) < min(2, len(own) - 1))).any():
        graph.retry(lonely, pictures.finer_features(np.flatnonzero(lonely | graph.partners(lonely, 2))))
    sizes = np.array([(photo.width, photo.height) for photo in pictures.views])

    def expect(a: int, b: int, xy: Floats) -> Expectation:
        places = own.transfer(np.array([a]), np.array([b]), xy / sizes[a])[0][0]
        return Expectation(places * sizes[b], _REACH * own.lens[b, 0, 0] * sizes[b, 0])

    graph.follow(overlaps(own), expect)


def is_foreseen(pair: Pair, places: Floats, own: Maps) -> bool:
    """Whether a pair's matches, among keypoints at `places`, are about where the maps expect them."""
    first, second = places[pair.inliers.T]
    expected = own.transfer(np.array([pair.first]), np.array([pair.second]), first)[0][0]
    return bool(np.median(np.linalg.norm((expected - second) / own.lens[pair.second, 0], axis=1)) < _REACH)


def overlaps(own: Maps) -> Floats:
    """For each two views, the share of their pictures that shows the same surface."""
    ahead = transform_points(own.pose, own.typical_depth[:, None] * np.array([0, 0, 1]))
    looks = np.hstack([own.pose[:, :3, 3], ahead])
    nearest: Ints = KDTree(looks).query(looks, min(_CANDIDATES, len(own)))[1]

    def of_view(view: int) -> Floats:
        gaps = own.transfer(np.full_like(nearest[view], view), nearest[view], _PROBES)[1]
        return np.mean(np.abs(gaps) < _SAME_SURFACE, axis=1) * (nearest[view] != view)

    shares = np.zeros((len(own), len(own)))
    np.put_along_axis(shares, nearest, thread_map(of_view, range(len(own))), axis=1)
    shares = (shares + shares.T) / 2
    return shares * (shares > _LEAST_OVERLAP)
