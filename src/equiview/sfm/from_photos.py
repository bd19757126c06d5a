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
from equiview.sfm.adjustment import errors
from equiview.sfm.calibration import UNSURE_FOCAL, calibrate, focal_doubt
from equiview.sfm.folds import Discord, unfolded
from equiview.sfm.hinges import hinged
from equiview.sfm.lenses import GUESSED, Lens
from equiview.sfm.mapping import finish, map_through, map_views, rival_starts, shift, support
from equiview.sfm.model import FITS, Model
from equiview.sfm.pictures import Pictures
from equiview.sfm.priors import lens_warnings, with_given_poses
from equiview.sfm.resection import thinly_held
from equiview.sfm.sharpening import sharpened_tracks
from equiview.tracks import Tracks

_KEPT = 0.8  # If polishing keeps a smaller share of the views, they are placed again.
_UNSTEADY = 0.02  # The `shift` of the cameras during calibration from which their start is not trusted.
_FEW, _HANDFUL = 40, 8  # Views.
_ROUGH = 0.3  # A median error of sharpened tracks, in units of noise.
_BETTER = 1.02  # Times the `support`. Where the data are silent, the ordinary lens stays.


def place_photos(photos: Sequence[Photo]) -> Placement:
    """Place the largest group of photos that overlap. Raises `ReconstructionError` if they make no sound scene."""
    with blas_threads(1):
        pictures = Pictures(photos)
        return place_pictures(pictures, MatchGraph(pictures.features))


def place_pictures(pictures: Pictures, graph: MatchGraph) -> Placement:
    model, keypoints, pairs = _best_model(pictures, graph)
    with stage("Comparing views"):
        verdict.check(model, keypoints, pairs)
        discord = Discord.of(model, pictures)
    if rough := unfolded(model, discord, pictures, keypoints, pairs):
        model = polished(rough, pictures)
        verdict.check(model, keypoints, pairs)
        discord = Discord.of(model, pictures)
    with stage("Checking"):
        loose = hinged(model, pairs)
        model = model.without(loose)
        model, warnings = with_given_poses(model, pictures, model.placed)
        warnings += lens_warnings(model, pictures.views) + discord.warnings(pictures)
    return pictures.for_every_photo(replace(verdict.placement(model, pairs, loose), warnings=warnings))


def _best_model(pictures: Pictures, graph: MatchGraph) -> tuple[Model, Tracks, list[Pair]]:
    """Map and polish, and start again wherever the polished model casts doubt on its own start."""
    lenses = [first_lens(photo) for photo in pictures.views]
    rough, keypoints, pairs = _rough_model(pictures, graph, lenses)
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
    if any(lens.doubt == GUESSED for lens in lenses) and _may_have_another_lens(model):
        with stage("Placing cameras"):
            starts = list(rival_starts(model, lenses, keypoints, pairs))
        rivals = [rival for start in starts if (rival := polished(start, pictures)).placed.sum() > 2]
        model = max([model, *rivals], key=lambda each: support(each) * (_BETTER if each is model else 1))
    return model, keypoints, pairs


def _may_have_another_lens(model: Model) -> bool:
    """A few views can fit a wrong lens almost as well as the true one, and no adjustment leads from there to here."""
    if not (2 < model.view_count <= _FEW and model.used.any()):
        return False
    misfit = model.view_count <= _HANDFUL and float(np.median(errors(model))) > _ROUGH
    return misfit or focal_doubt(model) > UNSURE_FOCAL


def _rough_model(pictures: Pictures, graph: MatchGraph, lenses: list[Lens]) -> tuple[Model, Tracks, list[Pair]]:
    """Map; if views are left out, look at them and at their likely partners more closely, once."""

    def attempt(keypoints: Tracks, pairs: list[Pair]) -> tuple[Model, Tracks, list[Pair]]:
        with stage("Placing cameras"):
            return map_views(lenses, keypoints, pairs), keypoints, pairs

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
