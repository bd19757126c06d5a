"""Cameras and sparse points from photos."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from equiview.capture import Photo
from equiview.matching.graph import MatchGraph
from equiview.matching.linking import Pair
from equiview.parallel import blas_threads
from equiview.placement import Placement
from equiview.progress import stage
from equiview.sfm import verdict
from equiview.sfm.calibration import calibrate
from equiview.sfm.folds import fold_warnings
from equiview.sfm.lenses import Lens
from equiview.sfm.mapping import finish, map_through, map_views, shift, support
from equiview.sfm.model import FITS, Model
from equiview.sfm.pictures import Pictures
from equiview.sfm.priors import lens_warnings, with_given_poses
from equiview.sfm.resection import thinly_held
from equiview.sfm.sharpening import sharpened_tracks
from equiview.tracks import Tracks

_KEPT = 0.8  # If polishing keeps a smaller share of the views, they are placed again.
_UNSTEADY = 0.02  # The `shift` of the cameras during calibration from which their start is not trusted.


def place_photos(photos: Sequence[Photo]) -> Placement:
    """Place the largest group of photos that overlap. Raises `ReconstructionError` if they make no sound scene."""
    with blas_threads(1):
        return place_pictures(Pictures(photos))


def place_pictures(pictures: Pictures) -> Placement:
    lenses = [first_lens(photo) for photo in pictures.views]
    rough, keypoints, pairs = _rough_model(pictures, lenses)
    model = polished(rough, pictures)
    if 1 < model.placed.sum() < _KEPT * rough.placed.sum():
        # The views that have turned out false have had their say in the lenses.
        with stage("Placing cameras"):
            rough = map_views(lenses, keypoints, [p for p in pairs if model.placed[[p.first, p.second]].all()])
        model = polished(rough, pictures)
    if model.used.any() and shift(rough, model) > _UNSTEADY:
        # The start was far off, as when a camera barely moves and its lens is unknown. Now the lens is known.
        with stage("Placing cameras"):
            rough = map_through(model.lenses, keypoints, pairs)
        model = max(model, polished(rough, pictures), key=support)

    with stage("Checking"):
        verdict.check(model, keypoints, pairs)
        model, warnings = with_given_poses(model, pictures, model.placed)
        warnings += lens_warnings(model, pictures.views) + fold_warnings(model, pictures)
    return pictures.for_every_photo(replace(verdict.placement(model, pairs), warnings=warnings))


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


def polished(model: Model, pictures: Pictures) -> Model:
    if model.used.any():
        model = model.triangulated(2 * FITS, sharpened_tracks(model, pictures.album, pictures.photo_of_view))
    model = model.without(thinly_held(model))
    with stage("Adjusting"):
        return finish(calibrate(model))


def first_lens(photo: Photo) -> Lens:
    if photo.camera:
        return Lens.given(photo.camera)
    lens = Lens.of(photo.width, photo.height, (photo.lens, photo.focal), photo.focal, photo.focal_known)
    return replace(lens, vouched=photo.lens_named)
