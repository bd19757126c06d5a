"""Placing single views against the points that the others have fixed, and dropping views that the points disown."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import poselib

from equiview.arrays import Bools, Floats
from equiview.geometry import invert_poses, make_poses
from equiview.geometry.two_view import IDEAL_CAMERA
from equiview.matching.linking import FIRM
from equiview.parallel import thread_map
from equiview.sfm.averaging import components
from equiview.sfm.lenses import GUESSED, Lens
from equiview.sfm.model import Model
from equiview.tracks import Tracks, group_rows

_LEAST_POINTS = 12
_LEAST_SHARE = 0.3  # Of a view's observations of placed points, the share that must fit its pose.
_LEAST_CONFIRMING = 6
_AMPLE_PATCHES, _AMPLE_IF_FLAT = 80, 250  # Observations of a view once its tracks are sharpened.
_SMALL_PATCH = 10  # Of a picture's 64 cells.
_FLAT = 0.1  # The thickness of some points, over their width.
_LEAST_SPREAD = 0.45  # Of the part of their pictures that amply held views have points in.
_TOLERANCE = 3.0  # In units of noise.
_ZOOMS = 1.2 ** np.arange(-5, 11)  # Focal lengths to try, over the picture's longer side.


def resect(model: Model) -> Model:
    """Give a pose to every unplaced view that enough placed points agree on. Triangulate again afterwards."""
    known = model.tracks[np.isfinite(model.points[model.tracks.point, 0]) & ~model.placed[model.tracks.view]]
    rows, starts = group_rows(known.view, model.view_count)
    views = np.flatnonzero(np.diff(starts) >= _LEAST_POINTS)
    calibrated = {model.lenses[view].optics for view in np.flatnonzero(model.placed)}

    def attempt(view: int) -> _Fit | None:
        seen, lens = known[rows[starts[view] : starts[view + 1]]], model.lenses[view]
        fit = _fit(seen, model.points, lens)
        if lens.doubt == GUESSED and not (
            lens.optics in calibrated and (lens.vouched or fit.agreeing > 0.7 * len(seen))
        ):
            # The focal length is in doubt: see whether one of its own does plainly better.
            focals = _ZOOMS * max(lens.camera.width, lens.camera.height)
            rivals = [_fit(seen, model.points, lens.alone(view).with_focal(focal)) for focal in focals.tolist()]
            best = min(rivals, key=lambda rival: rival.cost)
            fit = best if best.cost < 0.8 * fit.cost or lens.optics not in calibrated else fit
        return fit if fit.agreeing >= max(_LEAST_POINTS, _LEAST_SHARE * len(seen)) else None

    poses, lenses = model.world_from_camera.copy(), list(model.lenses)
    for view, found in zip(views, thread_map(attempt, views.tolist()), strict=True):
        if found:
            poses[view], lenses[view] = found.world_from_camera, found.lens
    return replace(model, world_from_camera=poses, lenses=lenses)


def prune(model: Model) -> Model:
    """Drop the views that fit too few points, and all but the largest set that points hold together."""
    while True:
        sound = borne_out(model)
        seen = model.tracks[model.used & sound[model.tracks.view]]
        together = np.flatnonzero(np.diff(seen.point) == 0)
        labels = components(np.column_stack([seen.view[together], seen.view[together + 1]]), model.view_count)
        sound &= labels == np.bincount(labels, sound).argmax()
        if (sound == model.placed).all():
            return model
        model = model.without(~sound)


def borne_out(model: Model) -> Bools:
    """The views that fit enough points, and that too few tell against."""
    lengths = model.track_lengths()[model.tracks.point]
    # An observation of a point that two other views have placed either confirms a pose or tells against it.
    used, confirming, opposing = (
        np.bincount(model.tracks.view[rows], minlength=model.view_count)
        for rows in (model.used, model.used & (lengths >= 3), ~model.used & (lengths >= 2))
    )
    enough = (used >= FIRM) | ((used >= _LEAST_POINTS) & (confirming >= _LEAST_CONFIRMING))
    return enough & (opposing <= 0.8 * confirming + _LEAST_CONFIRMING)


def thinly_held(model: Model) -> Bools:
    """The views whose sharpened tracks are too few, or few and bunched in one part of the picture.

    A true pose leads to more of the scene's patches, all over; one that rests on a repeated pattern gains nothing. Such
    a pattern is most often a print, like wallpaper, so points on a small, flat patch must be more.
    """
    counts = np.bincount(model.tracks.view[model.used], minlength=model.view_count)
    spread = np.bincount(np.unique(model.cells(8)[model.used]) // 8**2, minlength=model.view_count)
    ample = counts >= _AMPLE_PATCHES
    bunched = spread < _LEAST_SPREAD * np.median(spread[ample] if ample.any() else 0)
    for view in np.flatnonzero(bunched & ample & (counts < _AMPLE_IF_FLAT) & (spread <= _SMALL_PATCH)):
        ample[view] = not _is_flat(model.points[model.tracks.point[model.used & (model.tracks.view == view)]])
    return (counts < FIRM) | (bunched & ~ample)


def _is_flat(points: Floats) -> bool:
    reach = np.linalg.norm(points - np.median(points, axis=0), axis=1)
    thickness, width, _ = np.sqrt(np.abs(np.linalg.eigvalsh(np.cov(points[reach <= np.quantile(reach, 0.9)].T))))
    return bool(thickness < _FLAT * width)


class _Fit(NamedTuple):
    world_from_camera: Floats
    lens: Lens
    agreeing: int
    cost: float


def _fit(seen: Tracks, points: Floats, lens: Lens) -> _Fit:
    tolerance = _TOLERANCE * np.median(seen.weight) ** -0.5 / lens.camera.fx
    options = {"max_reproj_error": tolerance, "min_iterations": 50, "max_iterations": 500}
    pose, report = poselib.estimate_absolute_pose(
        lens.camera.rays(seen.xy)[:, :2], points[seen.point], IDEAL_CAMERA, options, {"max_iterations": 20}
    )
    cost = report["model_score"] / tolerance**2
    return _Fit(invert_poses(make_poses(pose.R, pose.t)), lens, report["num_inliers"], cost)
