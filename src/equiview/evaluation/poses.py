"""Errors of camera poses. Poses are `world_from_camera` (views, 4, 4), and NaN where a view was not placed."""

from typing import NamedTuple

import numpy as np

from equiview.arrays import Floats
from equiview.geometry import angle_between, fit_similarity, invert_poses, rotation_angles

_FAILED = 180.0


class PairErrors(NamedTuple):
    """Degrees, for each pair of views. No choice of world frame or scale changes them."""

    rotation: Floats
    translation: Floats  # Of its direction.

    @property
    def worst(self) -> Floats:
        return np.maximum(self.rotation, self.translation)


def pair_errors(found: Floats, true: Floats, *, strict: bool = False) -> PairErrors:
    """The error of each pair's relative pose; 180° where a view was not placed.

    As in the π³ paper, the earlier view is seen from the later one, and a reversed translation counts as right.
    With `strict`, the later view is seen from the earlier one, and a reversed translation is 180° off.
    """
    rotations, translations = list[Floats]([np.zeros(0)]), list[Floats]([np.zeros(0)])
    for view in range(len(true)):  # Row by row, as thousands of views make millions of pairs.
        others = slice(view + 1, None) if strict else slice(view)
        a, b = (invert_poses(poses[view]) @ poses[others] for poses in (found, true))
        angles = angle_between(a[:, :3, 3], b[:, :3, 3])
        still = [np.all(poses[others, :3, 3] == poses[view, :3, 3], axis=1) for poses in (found, true)]
        if strict:
            angles = np.where(still[0] == still[1], np.where(still[1], 0 * angles, angles), np.pi)
        else:
            angles = np.where(still[0] | still[1], np.pi / 2, np.minimum(angles, np.pi - angles))
        rotations.append(rotation_angles(a[:, :3, :3].swapaxes(1, 2) @ b[:, :3, :3]))
        translations.append(angles)
    degrees = (np.degrees(np.concatenate(parts)) for parts in (rotations, translations))
    return PairErrors(*(np.nan_to_num(errors, nan=_FAILED) for errors in degrees))


def accuracy(errors: Floats, degrees: float) -> float:
    """The percentage of `errors` below `degrees`: RRA of rotation errors, and RTA of translation errors."""
    return 100 * float(np.mean(errors < degrees))


def auc(errors: Floats, degrees: int, *, strict: bool = False) -> float:
    """The mean `accuracy` up to `degrees`: at whole degrees as in the π³ paper, or with `strict` the exact area."""
    return 100 * float(np.mean(np.maximum(0, 1 - (errors if strict else np.floor(errors)) / degrees)))


def trajectory_errors(found: Floats, true: Floats) -> dict[str, float]:
    """ATE, and RPE between consecutive views, as root mean squares after the best similarity of the centres.

    Lengths are in the truth's unit, and angles in degrees. Views that were not placed are passed over; with fewer
    than three others, or all of them in one spot, there are no errors to give.
    """
    placed = np.isfinite(found[:, 0, 0])
    found, true = found[placed], true[placed]
    if len(found) < 3 or not np.ptp(found[:, :3, 3], axis=0).any():
        return {}
    found = fit_similarity(found[:, :3, 3], true[:, :3, 3]).poses(found)
    found_steps, true_steps = (invert_poses(poses[:-1]) @ poses[1:] for poses in (found, true))
    drift = invert_poses(true_steps) @ found_steps
    errors = {
        "ate": np.linalg.norm((found - true)[:, :3, 3], axis=1),
        "rpe_translation": np.linalg.norm(drift[:, :3, 3], axis=1),
        "rpe_rotation": np.degrees(rotation_angles(drift[:, :3, :3])),
    }
    return {name: float(np.sqrt(np.mean(values**2))) for name, values in errors.items()}
