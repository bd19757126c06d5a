"""From verified pairs to a sound model."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from equiview.arrays import Ints
from equiview.geometry import fit_similarity, invert_poses
from equiview.geometry.two_view import TOLERANCE, epipolar_errors, essential
from equiview.matching.linking import Pair, link
from equiview.mpe.pinhole import LensTerm
from equiview.sfm.adjustment import adjust, errors, view_errors
from equiview.sfm.calibration import focal_doubt
from equiview.sfm.focal import estimate_focals
from equiview.sfm.lenses import GUESSED, Lens
from equiview.sfm.model import FITS, Model
from equiview.sfm.resection import prune, resect
from equiview.sfm.start import start_poses
from equiview.tracks import Tracks

PER_VIEW = 300  # Observations per view that suffice until the final adjustment.
_STARTS = 3
_ZOOMS = 0.7, 1.8, 4.5  # Times an ordinary focal length.
_PROBE = 20  # Views.
_MISFIT = 3.0  # Times the typical view's error.
_STRETCH = 2.0  # Times by which adjusting a sound start may enlarge one part of the scene against another.
_LAST_ROUNDS = 6
_SETTLED = 5e-4  # A `shift`.


def map_views(lenses: Sequence[Lens], keypoints: Tracks, pairs: Sequence[Pair]) -> Model:
    """Place as many views as the pairs support. There may be none."""
    lenses = estimate_focals(lenses, pairs)
    if len(lenses) > 2 * _PROBE:
        lenses = _probed(lenses, keypoints, pairs)
    best = Model.unplaced(lenses, keypoints)
    for _ in range(_STARTS):
        model = map_through(lenses, keypoints, pairs)
        best = max(best, model, key=support)
        # Motions read through a wrong lens are wrong, so start again if the lens has turned out otherwise.
        if best is not model or not _differ(model.lenses, lenses):
            break
        lenses = model.lenses
    return best


def map_through(
    lenses: list[Lens], keypoints: Tracks, pairs: Sequence[Pair], trusted: Sequence[Pair] | None = None
) -> Model:
    """One global start through lenses that are about right, and then all the views that can be added to it.

    The start rests on the `trusted` pairs alone, if there is such a choice.
    """
    model = _started(lenses, keypoints, pairs if trusted is None else trusted)
    if not model.used.any():
        return model
    tracks = link(keypoints, agreeing_matches(model, keypoints, pairs))
    return grow(_without_misfits(model).triangulated(2 * FITS, tracks))


def rival_starts(model: Model, guesses: Sequence[Lens], keypoints: Tracks, pairs: Sequence[Pair]) -> Iterator[Model]:
    """Of the starts through wide, long and very long lenses, those that the views lead to another lens than `model`."""
    for zoom in _ZOOMS:
        lenses = [lens.with_focal(zoom * lens.camera.fx) if lens.doubt == GUESSED else lens for lens in guesses]
        rival = map_through(lenses, keypoints, pairs)
        if rival.placed.sum() > 2 and _differ(rival.lenses, model.lenses) and focal_doubt(rival) < GUESSED / 2:
            yield rival


def tighten(model: Model) -> Model:
    """From a start that misses its observations by many times their noise to a model that fits them."""
    model = adjust(model, 8, PER_VIEW, 1e-2).triangulated(4 * FITS)
    return adjust(model.freeing(LensTerm.K1), 12, PER_VIEW, 3e-3).triangulated()


def grow(model: Model) -> Model:
    """Add the views that were left out, for as long as any can be placed."""
    model, tries = prune(model), np.zeros(model.view_count, int)
    while True:
        grown = resect(model)
        tries += grown.placed & ~model.placed
        grown = grown.without(tries > 2)  # Views that are placed and dropped, over and over.
        if (grown.placed == model.placed).all():
            return model
        model = prune(adjust(grown.triangulated(2 * FITS), 5, PER_VIEW).triangulated())


def finish(model: Model) -> Model:
    """The final adjustment. Observations that still miss are dropped."""
    for _ in range(_LAST_ROUNDS):
        if not model.used.any():
            break
        before, model = model, adjust(model, 8, 5 * PER_VIEW, 5e-4)
        model = model.triangulated(max(FITS, 5 * float(np.median(errors(model)))))
        # Where a walk turns on the spot, its two halves can slide a long way at almost no change in cost.
        if shift(before, model) < _SETTLED:
            break
    return model


def shift(first: Model, second: Model) -> float:
    """How far apart two models put the cameras that both place, over the cameras' spread."""
    a, b = (each.world_from_camera[first.placed & second.placed, :3, 3] for each in (first, second))
    return float(np.std(fit_similarity(a, b).points(a) - b) / np.linalg.norm(b.std(0)))


def support(model: Model) -> float:
    """The number of observations that a model explains, each counted by how well."""
    return float(np.sum(1 / (1 + (2 * errors(model)) ** 2))) if model.used.any() else 0.0


def _differ(first: Sequence[Lens], second: Sequence[Lens]) -> bool:
    zooms = np.log([a.camera.fx / b.camera.fx for a, b in zip(first, second, strict=True)])
    return bool(np.quantile(np.abs(zooms), 0.9) >= 0.08)


def _probed(lenses: list[Lens], keypoints: Tracks, pairs: Sequence[Pair]) -> list[Lens]:
    """Calibrate a shared lens on a small, well-connected patch of views, which is far cheaper than starting twice."""
    strength = np.zeros((len(lenses), len(lenses)))
    for pair in pairs:
        if lenses[pair.first].optics == lenses[pair.second].optics and lenses[pair.first].doubt == GUESSED:
            strength[pair.first, pair.second] = strength[pair.second, pair.first] = len(pair.inliers)
    patch = np.arange(len(lenses)) == strength.sum(1).argmax()
    for _ in range(_PROBE - 1):
        patch[np.argmax(strength[patch].sum(0) * ~patch)] = True
    within = [pair for pair in pairs if patch[pair.first] and patch[pair.second] and strength[pair.first, pair.second]]
    model = _started(lenses, keypoints, within)
    if model.placed.sum() < _PROBE // 2 or focal_doubt(model) > 0.1:
        return lenses
    found = model.lenses[model.placed.argmax()]
    return [each.with_focal(found.camera.fx) if each.optics == found.optics else each for each in lenses]


def _started(lenses: list[Lens], keypoints: Tracks, pairs: Sequence[Pair]) -> Model:
    """The global start, tightened.

    Where a walk turns almost on the spot, a little unknown distortion outweighs the parallax, and adjusting then blows
    up one leg of the walk against the other. It finds the distortion all the same, so the next start does better.
    """
    best = Model.unplaced(lenses, keypoints)
    for _ in range(_STARTS):
        start = Model.unplaced(best.lenses, keypoints)
        poses, matches = start_poses(start, pairs)
        if not matches:
            break
        start = replace(start, world_from_camera=poses).triangulated(20 * FITS, link(keypoints, matches))
        model = prune(tighten(start))
        if model.placed.sum() < best.placed.sum():
            break
        best, growth = model, model.distances() / start.distances()
        if np.nanmax(growth, initial=0) <= _STRETCH * np.nanmin(growth, initial=np.inf):
            break
    return best


def _without_misfits(model: Model) -> Model:
    """Take out views that fit far worse than the rest: they sit in a false minimum, and resection may do better."""
    misses = view_errors(model)
    return model.without((misses > _MISFIT * np.nanmedian(misses)) & (misses > FITS / 4))


def agreeing_matches(model: Model, keypoints: Tracks, pairs: Sequence[Pair]) -> list[Ints]:
    """Verify matches again, by the model wherever it has both views. A pair that it contradicts keeps none."""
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
        agreeing.append(pair.matches[fits & (fits.sum() >= 0.4 * len(pair.inliers))])
    return agreeing
