"""Whether a model is a scene at all, and why views were left out of it."""

from collections.abc import Sequence
from itertools import compress

import numpy as np

from equiview.arrays import Bools
from equiview.errors import ReconstructionError
from equiview.matching.linking import FIRM, Pair
from equiview.placement import Placement
from equiview.sfm.averaging import components
from equiview.sfm.model import Model
from equiview.sfm.turning import only_turned
from equiview.tracks import Tracks

_LEAST_PARALLAX = np.radians(0.8)  # Of the best quarter of the points.
_LEAST_OBSERVATIONS = 60


def check(model: Model, keypoints: Tracks, pairs: Sequence[Pair]) -> None:
    """Raise `ReconstructionError` if `model` must not be given out as a result."""
    enough = model.used.sum() >= _LEAST_OBSERVATIONS
    pairs = _widest(model, pairs) if enough else _firm(pairs)
    if not (enough or pairs):
        raise ReconstructionError(
            "the views do not overlap, or show too little texture: no two of them have enough points in common. "
            "Take photos closer together, so that each part of the scene is in at least three"
        )
    too_far = enough and np.quantile(model.parallax()[model.track_lengths() > 0], 0.75) < _LEAST_PARALLAX
    if too_far or only_turned(model.lenses, keypoints, pairs):
        raise ReconstructionError(
            "the camera only turned, or hardly moved, so the views hold no depth. "
            "Take a step sideways between photos instead of turning on the spot"
        )
    if not enough:
        raise ReconstructionError(
            "the views overlap, but no depths fit them: the camera only turned, the subject moved, or the lens is a "
            "fisheye. Take a step sideways between photos, of a subject that keeps still"
        )


def placement(model: Model, pairs: Sequence[Pair], hinged: Bools) -> Placement:
    """The model's used observations and its points, under their own numbers, and a reason for each missing view."""
    placed, edges = model.placed, np.array([(pair.first, pair.second) for pair in _firm(pairs)], int).reshape(-1, 2)
    labels = components(edges[~placed[edges].any(1)], model.view_count)
    groups = [np.flatnonzero(labels == label).tolist() for label in np.flatnonzero(np.bincount(labels) > 1)]
    touching = np.isin(np.arange(model.view_count), edges[placed[edges].any(1)])

    def reason(view: int) -> str:
        if hinged[view]:
            return (
                "too little depth ties it to the rest, as after a turn on the spot; add views in between, a step apart"
            )
        if touching[view]:
            return "it resembles placed views, but too few of its points fit the scene; add views in between"
        if (size := np.sum(labels == labels[view])) > 1:
            return (
                f"it belongs to a separate group of {size} views; add views that join the two, or run that group alone"
            )
        return "it overlaps no other view, or is too blurred or bare; add views in between"

    reasons = {view: reason(view) for view in np.flatnonzero(~placed).tolist()}
    tracks = model.tracks[model.used]
    cameras = [lens.camera for lens in model.lenses]
    confirmed, groups = np.bincount(tracks.view, minlength=model.view_count) > 0, sorted(groups, key=len)[::-1]
    return Placement(cameras, model.world_from_camera, model.points, tracks, confirmed, reasons, groups)


def _widest(model: Model, pairs: Sequence[Pair]) -> list[Pair]:
    """The quarter of the placed pairs whose cameras are farthest apart."""
    centres = model.world_from_camera[:, :3, 3]
    baselines = np.array([np.linalg.norm(centres[pair.first] - centres[pair.second]) for pair in pairs])
    return list(compress(pairs, baselines >= np.nanquantile(baselines, 0.75)))


def _firm(pairs: Sequence[Pair]) -> list[Pair]:
    return [pair for pair in pairs if pair.epipolar.inliers.sum() >= FIRM]
