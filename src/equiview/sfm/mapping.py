"""From verified pairs to a sound model."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from equiview.arrays import Ints
from equiview.geometry import invert_poses
from equiview.geometry.two_view import TOLERANCE, epipolar_errors, essential
from equiview.matching.linking import Pair, link
from equiview.mpe.pinhole import LensTerm
from equiview.sfm.adjustment import adjust, errors, view_errors
from equiview.sfm.focal import estimate_focals
from equiview.sfm.lenses import Lens
from equiview.sfm.model import FITS, Model
from equiview.sfm.resection import prune, resect
from equiview.sfm.start import start_poses
from equiview.tracks import Tracks

_PER_VIEW = 300  # Observations per view that suffice until the final adjustment.
_STARTS = 3
_EXPLAINED = 0.97  # The share of verified matches that a model must agree with to need no second start.
_MISFIT = 3.0


def map_views(lenses: Sequence[Lens], keypoints: Tracks, pairs: Sequence[Pair]) -> Model:
    """Place as many views as the pairs support. There may be none."""
    lenses, best = estimate_focals(lenses, pairs), Model.unplaced(list(lenses), keypoints)
    for _ in range(_STARTS):
        model = _started(lenses, keypoints, pairs)
        if not model.used.any():
            break
        agreeing = _agreeing_matches(model, keypoints, pairs)
        model = grow(_without_misfits(model).triangulated(2 * FITS, link(keypoints, agreeing)))
        best = max(best, model, key=lambda each: (each.placed.sum(), each.used.sum()))
        # Motions read through a wrong lens are wrong, so start again if the lens has turned out otherwise.
        zoom = np.log([new.camera.fx / old.camera.fx for new, old in zip(model.lenses, lenses, strict=True)])
        explained = sum(map(len, agreeing)) / sum(len(pair.inliers) for pair in pairs)
        if best is not model or np.quantile(np.abs(zoom), 0.9) < 0.1 or (model.placed.all() and explained > _EXPLAINED):
            break
        lenses = model.lenses
    return best


def grow(model: Model) -> Model:
    """Add the views that were left out, for as long as any can be placed."""
    model, tries = prune(model), np.zeros(model.view_count, int)
    while True:
        grown = resect(model)
        tries += grown.placed & ~model.placed
        grown = grown.without(tries > 2)  # Views that are placed and dropped, over and over.
        if (grown.placed == model.placed).all():
            return model
        model = prune(adjust(grown.triangulated(2 * FITS), 5, _PER_VIEW).triangulated())


def finish(model: Model) -> Model:
    """The final adjustment, in which all points take part. Observations that still miss are dropped."""
    model = adjust(model, 6)
    used, misses = model.used.copy(), errors(model)
    used[used] = misses < max(FITS, 5 * np.median(misses))
    return model.using(used)


def _started(lenses: list[Lens], keypoints: Tracks, pairs: Sequence[Pair]) -> Model:
    model = Model.unplaced(lenses, keypoints)
    poses, matches = start_poses(model, pairs)
    if not matches:
        return model
    model = replace(model, world_from_camera=poses).triangulated(20 * FITS, link(keypoints, matches))
    model = adjust(model, 8, _PER_VIEW, 1e-2).triangulated(4 * FITS)
    return prune(adjust(model.freeing(LensTerm.K1), 12, _PER_VIEW, 3e-3).triangulated())


def _without_misfits(model: Model) -> Model:
    """Take out views that fit far worse than the rest: they sit in a false minimum, and resection may do better."""
    misses = view_errors(model)
    return model.without((misses > _MISFIT * np.nanmedian(misses)) & (misses > FITS / 4))


def _agreeing_matches(model: Model, keypoints: Tracks, pairs: Sequence[Pair]) -> list[Ints]:
    """Verify matches again, by the model wherever it has both views. Pairs that it contradicts are dropped whole."""
    table = replace(model, tracks=keypoints)
    rays, noise, placed, agreeing = table.rays(), table.ray_noise(), model.placed, []
    camera_from_world = invert_poses(model.world_from_camera)
    for pair in pairs:
        if not (placed[pair.first] and placed[pair.second]):
            agreeing.append(pair.inliers)
            continue
        motion, (a, b) = camera_from_world[pair.second] @ model.world_from_camera[pair.first], pair.matches.T
        misses = epipolar_errors(essential(motion[:3, :3], motion[:3, 3]), rays[a], rays[b])
        fits = misses < 2 * TOLERANCE * np.maximum(noise[a], noise[b])
        if fits.sum() >= 0.4 * pair.epipolar.inliers.sum():
            agreeing.append(pair.matches[fits])
    return agreeing
