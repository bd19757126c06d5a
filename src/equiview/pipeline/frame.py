"""The world frame: the user's where poses were given, and otherwise centred, upright and as metric as can be known."""

from dataclasses import replace
from typing import Literal

import numpy as np

from equiview.arrays import Floats
from equiview.geometry import Similarity
from equiview.pipeline.gps import GpsFit, fit_gps
from equiview.pipeline.scale import Distance, choose_scale
from equiview.scene import Scene
from equiview.scene.upright import estimate_up, level_rotation


def settle_frame(scene: Scene, distance: Distance | None = None) -> Scene:
    """Move a scene into its final frame, and report where its scale and its up came from.

    A route that was given poses at two places or more has already put the scene in their frame.
    """
    poses = scene.world_from_camera
    priors = [view.photo.world_from_camera for view in scene.views]
    posed = [(given, found) for given, found in zip(priors, poses, strict=True) if given is not None]
    in_given_frame = len({tuple(given[:3, 3]) for given, _ in posed}) > 1
    level = level_rotation(estimate_up(poses, scene.landmarks), poses)
    gps = _fit_gps(scene, level)
    factor, scale, warnings = choose_scale(scene, distance, in_given_frame, gps)

    if in_given_frame:
        motion = Similarity(factor, np.eye(3), np.zeros(3))
    elif posed:
        given, found = min(posed, key=lambda pair: pair[0].tolist())
        rotation: Floats = given[:3, :3] @ found[:3, :3].T
        motion = Similarity(factor, rotation, given[:3, 3] - factor * rotation @ found[:3, 3])
    else:
        rotation = gps.rotation @ level if gps else level
        motion = Similarity(factor, rotation, -factor * np.median(scene.landmarks @ rotation.T, axis=0))
    up: Literal["given", "gps", "photos"] = "given" if posed else "gps" if gps and gps.gives_up else "photos"
    report = replace(scene.report, scale=scale, up=up, warnings=[*scene.report.warnings, *warnings])
    return replace(scene.moved(motion), report=report)


def _fit_gps(scene: Scene, level: Floats) -> GpsFit | None:
    fixes = {index: view.photo.gps for index, view in enumerate(scene.views) if view.photo.gps}
    return fit_gps(scene.world_from_camera[list(fixes), :3, 3] @ level.T, list(fixes.values()))
