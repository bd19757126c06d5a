"""Cameras and sparse points from photos."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.capture import Photo
from equiview.errors import ReconstructionError
from equiview.matching.graph import MatchGraph
from equiview.matching.linking import Pair
from equiview.parallel import blas_threads
from equiview.placement import Placement
from equiview.progress import stage
from equiview.sfm import verdict
from equiview.sfm.calibration import calibrate, focal_deviations
from equiview.sfm.lenses import Lens
from equiview.sfm.mapping import finish, map_through, map_views, shift, support
from equiview.sfm.model import FITS, Model
from equiview.sfm.pictures import Pictures
from equiview.sfm.priors import hold_poses, preferred_focals
from equiview.sfm.sharpening import sharpened_tracks
from equiview.tracks import Tracks, group_rows

_UNSURE_FOCAL = 0.03  # A relative deviation.
_LEAST_PATCHES = 30  # Observations that a view must keep once its tracks are sharpened.
_UNSTEADY = 0.02  # The `shift` of the cameras during calibration from which their start is not trusted.


def place_photos(photos: Sequence[Photo]) -> Placement:
    """Place the largest group of photos that overlap. Raises `ReconstructionError` if they make no sound scene."""
    with blas_threads(1):
        return _place(photos, Pictures(photos))


def _place(photos: Sequence[Photo], pictures: Pictures) -> Placement:
    views = [photos[index] for index in pictures.photo_of_view]
    if len(views) < 2:
        raise ReconstructionError("all the photos are copies of one picture; take some from other positions")
    rough, keypoints, pairs = _rough_model(pictures, [_lens(photo) for photo in views])
    model = _polished(rough, pictures)
    if model.used.any() and shift(rough, model) > _UNSTEADY:
        # The start was far off, as when a camera barely moves and its lens is unknown. Now the lens is known.
        with stage("Placing cameras"):
            rough = map_through(model.lenses, keypoints, pairs)
        model = max(model, _polished(rough, pictures), key=support)

    with stage("Checking"):
        verdict.check(model, keypoints, pairs)
        warnings = []
        if (given := _given_poses(photos, pictures.view_of_photo)) is not None:
            model, contradicted = hold_poses(model, given)
            if names := sorted(views[view].name for view in np.flatnonzero(contradicted)):
                warnings.append(f"The photos contradict the given poses of {', '.join(names)}, which were not used.")
        warnings += _lens_warnings(model, views)
    return _for_every_photo(replace(verdict.placement(model, pairs), warnings=warnings), pictures.view_of_photo)


def _rough_model(pictures: Pictures, lenses: list[Lens]) -> tuple[Model, Tracks, list[Pair]]:
    """Match and map; if views are left out, look at them and at their likely partners more closely, once."""

    def attempt(keypoints: Tracks, pairs: list[Pair]) -> tuple[Model, Tracks, list[Pair]]:
        with stage("Placing cameras"):
            return map_views(lenses, keypoints, pairs), keypoints, pairs

    graph = MatchGraph(pictures.features)
    best = attempt(*graph.table())
    if (missing := ~best[0].placed).any():
        graph.retry(missing, pictures.finer_features(np.flatnonzero(missing | graph.partners(missing, 4))))
        keypoints, pairs = graph.table()
        if any(missing[pair.first] or missing[pair.second] for pair in pairs):
            best = max(best, attempt(keypoints, pairs), key=lambda outcome: outcome[0].placed.sum())
    return best


def _polished(model: Model, pictures: Pictures) -> Model:
    if model.used.any():
        model = model.triangulated(2 * FITS, sharpened_tracks(model, pictures.album, pictures.photo_of_view))
    # A true pose leads to more of the scene's patches; one that rests on a repeated pattern gains nothing.
    model = model.without(np.bincount(model.tracks.view[model.used], minlength=model.view_count) < _LEAST_PATCHES)
    with stage("Adjusting"):
        return finish(calibrate(model))


def _lens(photo: Photo) -> Lens:
    if photo.camera:
        return Lens.given(photo.camera)
    lens = Lens.of(photo.width, photo.height, (photo.lens, photo.focal), photo.focal, photo.focal_known)
    return replace(lens, vouched=photo.lens_named)


def _given_poses(photos: Sequence[Photo], view_of_photo: Ints) -> Floats | None:
    """Each view's given pose, or NaN; None when too few are given to fix a frame."""
    given = np.full((view_of_photo.max() + 1, 4, 4), np.nan)
    for photo, view in zip(photos, view_of_photo, strict=True):
        if photo.world_from_camera is not None:
            given[view] = photo.world_from_camera
    return given if sum(photo.world_from_camera is not None for photo in photos) >= 2 else None


def _lens_warnings(model: Model, views: Sequence[Photo]) -> list[str]:
    warnings = []
    if preferred := preferred_focals(model):
        view = min(preferred, key=lambda view: views[view].name)
        warnings.append(
            f"The photos contradict the focal length given for {len(preferred)} of them: {views[view].name} was "
            f"held at {model.lenses[view].camera.fx:.0f} pixels, but fits {preferred[view]:.0f} better."
        )
    if np.median(focal_deviations(model)[model.placed]) > _UNSURE_FOCAL:
        warnings.append(
            "The photos do not fix the focal length, so depths may be stretched. "
            "Give it, or add photos from other heights and angles."
        )
    return warnings


def _for_every_photo(found: Placement, view_of_photo: Ints) -> Placement:
    """From views to photos, where copies share a pose. Points that were not placed are dropped."""
    rows, starts = group_rows(found.tracks.view, len(found.cameras))
    seen = found.tracks[np.concatenate([rows[starts[view] : starts[view + 1]] for view in view_of_photo])]
    photo = np.repeat(np.arange(len(view_of_photo)), np.diff(starts)[view_of_photo])
    kept, point = np.unique(seen.point, return_inverse=True)
    return Placement(
        cameras=[found.cameras[view] for view in view_of_photo],
        world_from_camera=found.world_from_camera[view_of_photo],
        points=found.points[kept],
        tracks=Tracks(photo, point, seen.xy, seen.weight),
        reasons={index: found.reasons[view] for index, view in enumerate(view_of_photo) if view in found.reasons},
        other_groups=[np.flatnonzero(np.isin(view_of_photo, group)).tolist() for group in found.other_groups],
        warnings=found.warnings,
    )
