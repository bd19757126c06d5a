"""Placing single views against the points that the others have fixed, and dropping views that the points disown."""

from dataclasses import replace

import numpy as np
import poselib

from equiview.arrays import Floats, Ints
from equiview.geometry import invert_poses, make_poses
from equiview.geometry.two_view import IDEAL_CAMERA
from equiview.parallel import thread_map
from equiview.sfm.averaging import components
from equiview.sfm.lenses import GUESSED, Lens
from equiview.sfm.model import Model
from equiview.tracks import Tracks, group_rows

_LEAST_POINTS = 12
_LEAST_SHARE = 0.3  # Of a view's observations of placed points, the share that must fit its pose.
_LEAST_ANCHORS = 6  # Points that two other views see too. Without them, a view could slide along its baseline.
_TOLERANCE = 3.0  # In units of noise.
_ZOOMS = 1.25 ** np.arange(-5, 8)


def resect(model: Model) -> Model:
    """Give a pose to every unplaced view that enough placed points agree on. Triangulate again afterwards."""
    known = model.tracks[np.isfinite(model.points[model.tracks.point, 0]) & ~model.placed[model.tracks.view]]
    rows, starts = group_rows(known.view, model.view_count)
    views = np.flatnonzero(np.diff(starts) >= _LEAST_POINTS)
    calibrated = {model.lenses[view].optics for view in np.flatnonzero(model.placed)}

    def attempt(view: int) -> tuple[Floats, Lens] | None:
        seen, lens = known[rows[starts[view] : starts[view + 1]]], model.lenses[view]
        count, pose = _pose(seen, model.points, lens)
        if lens.doubt == GUESSED and not (lens.optics in calibrated and (lens.vouched or count > 0.7 * len(seen))):
            # The focal length is in doubt: see whether one of its own does plainly better.
            zoomed = [lens.alone(view).with_focal(lens.camera.fx * zoom) for zoom in _ZOOMS]
            rivals = [(*_pose(seen, model.points, each, 2 * _TOLERANCE), each) for each in zoomed]
            best = max(rivals, key=lambda rival: rival[0])
            if best[0] > 1.3 * _pose(seen, model.points, lens, 2 * _TOLERANCE)[0] + 3:
                count, pose, lens = best
        return (pose, lens) if count >= max(_LEAST_POINTS, _LEAST_SHARE * len(seen)) else None

    poses, lenses = model.world_from_camera.copy(), list(model.lenses)
    for view, found in zip(views, thread_map(attempt, views.tolist()), strict=True):
        if found:
            poses[view], lenses[view] = found
    return replace(model, world_from_camera=poses, lenses=lenses)


def prune(model: Model) -> Model:
    """Drop the views that fit too few points, and all but the largest set that points hold rigidly together."""
    while True:
        tracks, lengths = model.tracks, model.track_lengths()[model.tracks.point]

        def per_view(rows: np.ndarray, view: Ints = tracks.view, count: int = model.view_count) -> Ints:
            return np.bincount(view[rows], minlength=count)

        anchors = model.used & (lengths >= min(3, model.placed.sum()))
        judged = per_view(anchors | (~model.used & (lengths >= 2)))
        sound = per_view(model.used) >= _LEAST_POINTS
        sound &= per_view(anchors) >= np.maximum(_LEAST_ANCHORS, _LEAST_SHARE * judged)
        held = tracks[anchors & sound[tracks.view]]
        together = np.flatnonzero(np.diff(held.point) == 0)
        labels = components(np.column_stack([held.view[together], held.view[together + 1]]), model.view_count)
        sound &= labels == np.bincount(labels, sound).argmax()
        if (sound == model.placed).all():
            return model
        if not sound.any() and model.placed.sum() > 2:  # Two of them may still make a scene.
            sound = model.placed & (per_view(model.used) > per_view(model.used)[model.placed].min())
        model = model.without(~sound)


def _pose(seen: Tracks, points: Floats, lens: Lens, tolerance: float = _TOLERANCE) -> tuple[int, Floats]:
    """How many observations fit the best `world_from_camera`, and that pose."""
    noise = np.median(seen.weight) ** -0.5 / lens.camera.fx
    options = {"max_reproj_error": tolerance * noise, "min_iterations": 50, "max_iterations": 1000}
    pose, report = poselib.estimate_absolute_pose(
        lens.camera.rays(seen.xy)[:, :2], points[seen.point], IDEAL_CAMERA, options, {"max_iterations": 20}
    )
    return report["num_inliers"], invert_poses(make_poses(pose.R, pose.t))
