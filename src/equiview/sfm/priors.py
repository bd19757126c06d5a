"""What the user already knows, checked against what the photos say."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from equiview.arrays import Bools, Floats
from equiview.capture import Photo
from equiview.errors import InputError
from equiview.geometry import Similarity, nearest_rotations, rotation_angles
from equiview.mpe.pinhole import LensTerm
from equiview.sfm.adjustment import adjust, errors
from equiview.sfm.calibration import UNSURE_FOCAL, focal_doubt
from equiview.sfm.lenses import GUESSED
from equiview.sfm.mapping import finish
from equiview.sfm.model import Model
from equiview.sfm.pictures import Pictures

_TURN_TOLERANCE = np.radians(5)
_SHIFT_TOLERANCE = 0.1  # Of the cameras' spread.


def with_given_poses(model: Model, pictures: Pictures, witnesses: Bools) -> tuple[Model, list[str]]:
    """The model in the frame of the given poses, if there are enough to fix one, and warnings about them."""
    given = pictures.given_poses()
    if np.isfinite(given[:, 0, 0]).sum() < 2:
        return model, []
    model, contradicted = _hold_poses(model, given, witnesses)
    names = ", ".join(sorted(pictures.views[view].name for view in np.flatnonzero(contradicted)))
    return model, [f"The photos contradict the given poses of {names}, which were not used."] if names else []


def lens_warnings(model: Model, views: Sequence[Photo]) -> list[str]:
    warnings = []
    if preferred := _preferred_focals(model):
        view = min(preferred, key=lambda view: views[view].name)
        warnings.append(
            f"The photos contradict the focal length given for {len(preferred)} of them: {views[view].name} was "
            f"held at {model.lenses[view].camera.fx:.0f} pixels, but fits {preferred[view]:.0f} better."
        )
    if focal_doubt(model) > UNSURE_FOCAL:
        warnings.append(
            "The photos do not fix the focal length, so depths may be stretched and angles off. "
            "Give it, or add photos from other heights and angles."
        )
    return warnings


def _hold_poses(model: Model, given: Floats, witnesses: Bools) -> tuple[Model, Bools]:
    """Move the model into the frame of the `given` poses (NaN where there is none), and hold the views at them.

    Also returns the views whose given poses the photos contradict. These stay where the photos put them. Only the
    `witnesses`, which the photos themselves hold together, can be among them.
    """
    known = np.isfinite(given[:, 0, 0])
    both = known & model.placed
    if both.sum() < 2:
        raise InputError("fewer than two of the photos with given poses could be placed, which fixes no frame or scale")
    judged = both & witnesses
    guides = judged if judged.any() else both
    model = model.moved(_alignment(model.world_from_camera[guides], given[guides]))
    poses = model.world_from_camera.copy()
    turn = rotation_angles(poses[:, :3, :3].swapaxes(1, 2) @ given[:, :3, :3])
    shift = np.linalg.norm(poses[:, :3, 3] - given[:, :3, 3], axis=1)
    spread = np.linalg.norm(poses[model.placed, :3, 3].std(0))
    contradicted = judged & ~((turn < _TURN_TOLERANCE) & (shift < _SHIFT_TOLERANCE * spread))
    if contradicted.sum() >= guides.sum() / 2:
        raise InputError(
            f"the photos contradict {contradicted.sum()} of the {guides.sum()} given poses. Check that they belong to "
            "these photos, are not inverted (camera-to-world for world-to-camera), and use their format's axes"
        )
    held = known & ~contradicted
    poses[held] = given[held]
    model = replace(model, world_from_camera=poses, held=held)
    return finish(adjust(model, 15, 300).triangulated()), contradicted


def _preferred_focals(model: Model) -> dict[int, float]:
    """For views whose given focal length fits the photos plainly worse than another, that other."""
    doubted = [view for view, lens in enumerate(model.lenses) if LensTerm.FOCAL in lens.known]
    if not doubted:
        return {}
    held = adjust(model, 1, 300)
    lenses = [replace(lens, known=lens.known - {LensTerm.FOCAL}, doubt=GUESSED) for lens in held.lenses]
    freed = adjust(replace(held, lenses=lenses), 10)
    if np.median(errors(freed)) > 0.9 * np.median(errors(held)):
        return {}
    focals = {view: freed.lenses[view].camera.fx for view in doubted}
    return {view: focal for view, focal in focals.items() if abs(focal / model.lenses[view].camera.fx - 1) > 0.02}


def _alignment(found: Floats, given: Floats) -> Similarity:
    """By medians, and with orientations as well as centres, so that two views suffice and wrong ones do no harm."""
    turns = given[:, :3, :3] @ found[:, :3, :3].swapaxes(1, 2)
    rotation = nearest_rotations(np.median(turns, axis=0))
    rotation = nearest_rotations(turns[np.argsort(rotation_angles(turns @ rotation.T))[: len(turns) // 2 + 1]].sum(0))
    first, second = np.triu_indices(len(found), 1)
    lengths = [np.linalg.norm(poses[first, :3, 3] - poses[second, :3, 3], axis=1) for poses in (given, found)]
    apart = lengths[1] >= np.median(lengths[1])
    scale = float(np.median(lengths[0][apart] / lengths[1][apart]))
    return Similarity(scale, rotation, np.median(given[:, :3, 3] - scale * found[:, :3, 3] @ rotation.T, axis=0))
