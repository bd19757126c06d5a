"""Cameras and points from tracks that somebody else has made."""

from collections.abc import Sequence

import numpy as np

from equiview.geometry.two_view import LEAST_MATCHES, fit_epipolar
from equiview.matching.graph import spanning_edges
from equiview.matching.linking import Pair
from equiview.parallel import thread_map
from equiview.sfm import verdict
from equiview.sfm.calibration import calibrate
from equiview.sfm.lenses import Lens
from equiview.sfm.mapping import finish, grow, map_views
from equiview.sfm.model import FITS, Model
from equiview.tracks import Tracks, group_rows

_NOISE = 1 / 600  # Of the picture's longer side: what a tracker's error is first taken to be at most.
_DEPTHS = (0, 0.1, 0.3, 0.6)  # How far down its list of overlapping views each view looks for partners.


def place_tracks(tracks: Tracks, lenses: Sequence[Lens]) -> Model:
    """Place views with one `Lens` each. Points keep their numbers, and rows are sorted by point and then view."""
    tracks = tracks[np.lexsort((tracks.view, tracks.point))]
    noise = _NOISE * max(max(lens.camera.width, lens.camera.height) for lens in lenses)
    for _ in range(3):
        pairs = _overlapping_pairs(tracks, len(lenses), noise)
        if pairs and np.median([pair.epipolar.inliers.mean() for pair in pairs]) > 0.8:
            break
        noise *= 1.6  # Fewer than that fit only if the tracks are rougher than assumed.
    tracks = Tracks(tracks.view, tracks.point, tracks.xy, tracks.weight / np.median(tracks.weight) / noise**2)
    model = map_views(lenses, tracks, pairs)
    if model.used.any():
        model = grow(model.triangulated(2 * FITS, tracks))
    model = finish(calibrate(model))
    verdict.check(model, tracks, pairs)
    return model


def _overlapping_pairs(tracks: Tracks, view_count: int, noise: float) -> list[Pair]:
    """A few pairs per view, from the closest to ones with a wide baseline."""
    shared = tracks.shared_points(view_count).toarray() * (1 - np.eye(view_count))
    shared[shared < LEAST_MATCHES] = 0
    wanted, ranking = spanning_edges(shared), np.argsort(-shared, axis=1, kind="stable")
    overlapping = (shared > 0.2 * shared.max(1, keepdims=True)).sum(1)
    for least, depth in enumerate(_DEPTHS):
        rank = np.minimum(np.maximum(least, (depth * overlapping).astype(int)), view_count - 1)
        wanted[np.arange(view_count), ranking[np.arange(view_count), rank]] = True
    rows, starts = group_rows(tracks.view, view_count)

    def verify(views: list[int]) -> Pair | None:
        first, second = (rows[starts[view] : starts[view + 1]] for view in views)
        _, a, b = np.intersect1d(tracks.point[first], tracks.point[second], assume_unique=True, return_indices=True)
        epipolar = fit_epipolar(tracks.xy[first[a]], tracks.xy[second[b]], noise)
        return Pair(views[0], views[1], np.column_stack([first[a], second[b]]), epipolar) if epipolar else None

    return [
        pair for pair in thread_map(verify, np.argwhere(np.triu((wanted | wanted.T) & (shared > 0))).tolist()) if pair
    ]
