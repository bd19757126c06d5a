"""The world frame: the user's where poses were given, and otherwise centred, upright and as metric as can be known."""

from dataclasses import replace
from typing import Literal, NamedTuple

import numpy as np

from equiview.arrays import Floats
from equiview.capture import Photo
from equiview.geometry import Similarity
from equiview.pipeline.depths import depth_ratios
from equiview.pipeline.gps import GpsFit, fit_gps
from equiview.scene import Scale, Scene
from equiview.scene.upright import estimate_up, level_rotation

_ARBITRARY_RADIUS = 4.0  # Without a scale: a size that suits the near planes and step sizes of trainers and viewers.


class Distance(NamedTuple):
    """How far apart two photos were taken."""

    first: Photo
    second: Photo
    metres: float


def settle_frame(scene: Scene, distance: Distance | None = None) -> Scene:
    """Move a scene into its final frame, and report where its scale and its up came from."""
    poses = scene.world_from_camera
    posed = [
        (v.photo.world_from_camera, v.world_from_camera) for v in scene.views if v.photo.world_from_camera is not None
    ]
    has_given_scale = len({tuple(given[:3, 3]) for given, _ in posed}) > 1
    level = level_rotation(estimate_up(poses), poses)
    tagged = [view for view in scene.views if view.photo.gps]
    centres = np.array([view.world_from_camera[:3, 3] for view in tagged]).reshape(-1, 3)
    gps = fit_gps(centres @ level.T, [view.photo.gps for view in tagged if view.photo.gps])
    factor, scale, warnings = _choose_scale(scene, distance, has_given_scale, gps)

    up: Literal["given", "gps", "photos"] = "given" if posed else "gps" if gps and gps.gives_up else "photos"
    if has_given_scale:
        motion = Similarity(factor, np.eye(3), np.zeros(3))
    elif posed:
        given, found = min(posed, key=lambda pair: pair[0].tolist())
        rotation: Floats = given[:3, :3] @ found[:3, :3].T
        motion = Similarity(factor, rotation, given[:3, 3] - factor * rotation @ found[:3, 3])
    else:
        rotation = gps.rotation @ level if gps else level
        motion = Similarity(factor, rotation, -factor * np.median(_substance(scene) @ rotation.T, axis=0))
    report = replace(scene.report, scale=scale, up=up, warnings=[*scene.report.warnings, *warnings])
    return replace(scene.moved(motion), report=report)


def _choose_scale(
    scene: Scene, distance: Distance | None, has_given_scale: bool, gps: GpsFit | None
) -> tuple[float, Scale, list[str]]:
    """The factor into the final unit from the most trustworthy source, and warnings of sources that disagree."""
    sources, warnings = [], []
    if distance:
        centres = {view.photo: view.world_from_camera[:3, 3] for view in scene.views}
        first, second, metres = distance
        names = f"{first.name} and {second.name}"
        if not (first in centres and second in centres):
            warnings.append(f"the given distance is unused, because {names} were not both placed")
        elif (apart := float(np.linalg.norm(centres[first] - centres[second]))) < 1e-3 * _radius(scene):
            warnings.append(f"the given distance is unused, because {names} were taken from one spot")
        else:
            sources.append((metres / apart, Scale("distance", f"metres, from the {metres:g} m between {names}")))
    if has_given_scale:
        sources.append((1.0, Scale("cameras", "the unit of the given cameras")))
    if ratios := depth_ratios(scene):
        sources.append((float(np.median(list(ratios.values()))), Scale("depths", "the unit of the given depth maps")))
    if gps:
        note = f"metres, from {gps.count} GPS tags, which the cameras fit to {gps.error:.1f} m"
        sources.append((gps.scale, Scale("gps", note)))
    if scene.report.scale.source == "network":
        sources.append((1.0, scene.report.scale))

    if not sources:
        vague = any(view.photo.gps for view in scene.views)
        scale = (
            Scale(note="arbitrary, as the GPS tags are too few or too vague for a scene this small")
            if vague
            else Scale()
        )
        return _ARBITRARY_RADIUS / _radius(scene), scale, warnings
    factor, scale = sources[0]
    if gps and scale.source == "distance" and abs(np.log(gps.scale / factor)) > 0.25:
        warnings.append(
            f"by the GPS tags, the scene is {gps.scale / factor:.2g} times as large as by the given distance"
        )
    return factor, scale, warnings


def _substance(scene: Scene) -> Floats:
    """What the scene is centred on: its sparse points, or its cloud, or its cameras."""
    return next(part for part in (scene.sparse.points, scene.points, scene.world_from_camera[:, :3, 3]) if len(part))


def _radius(scene: Scene) -> float:
    """The typical distance between a camera and a point."""
    points = _substance(scene)
    centres = scene.world_from_camera[:, :3, 3]
    middle = centres.mean(0)
    spread = np.median(np.sum((centres - middle) ** 2, axis=1)) + np.median(np.sum((points - middle) ** 2, axis=1))
    return float(np.sqrt(spread)) or 1.0
