"""The unit of length, from the most trustworthy thing that gives one."""

from typing import NamedTuple

import numpy as np

from equiview.capture import Photo
from equiview.pipeline.depths import depth_ratios
from equiview.pipeline.gps import GpsFit
from equiview.scene import Scale, Scene

_ARBITRARY_RADIUS = 4.0  # A size that suits the near planes and step sizes of trainers and viewers.


class Distance(NamedTuple):
    """How far apart two photos were taken."""

    first: Photo
    second: Photo
    metres: float


def choose_scale(
    scene: Scene, distance: Distance | None, in_given_frame: bool, gps: GpsFit | None
) -> tuple[float, Scale, list[str]]:
    """The factor into the final unit, its source, and warnings about a given distance."""
    warnings = []
    if distance:
        centres = {view.photo: view.world_from_camera[:3, 3] for view in scene.views}
        first, second, metres = distance
        names = f"{first.name} and {second.name}"
        if not (first in centres and second in centres):
            warnings.append(f"the given distance is unused, because {names} were not both placed")
        elif (apart := float(np.linalg.norm(centres[first] - centres[second]))) < 1e-3 * _radius(scene):
            warnings.append(f"the given distance is unused, because {names} were taken from one spot")
        else:
            if gps and abs(np.log(gps.scale * apart / metres)) > 0.25:
                warnings.append(f"the GPS tags put {names} {gps.scale * apart:.1f} m apart, and not {metres:g} m")
            return metres / apart, Scale("distance", f"metres, from the {metres:g} m between {names}"), warnings
    return *_other_scale(scene, in_given_frame, gps), warnings


def _other_scale(scene: Scene, in_given_frame: bool, gps: GpsFit | None) -> tuple[float, Scale]:
    if in_given_frame:
        return 1.0, Scale("cameras", "the unit of the given cameras")
    if ratios := depth_ratios(scene):
        return float(np.median(list(ratios.values()))), Scale("depths", "the unit of the given depth maps")
    if gps:
        return gps.scale, Scale("gps", f"metres, from {gps.count} GPS tags, which the cameras fit to {gps.error:.1f} m")
    if scene.report.scale.source == "network":
        return 1.0, scene.report.scale
    vague = Scale(note="arbitrary, as the GPS tags are too few or too vague for a scene this small")
    return _ARBITRARY_RADIUS / _radius(scene), vague if any(view.photo.gps for view in scene.views) else Scale()


def _radius(scene: Scene) -> float:
    """The typical distance between a camera and a point."""
    centres = scene.world_from_camera[:, :3, 3]
    squares = [np.sum((part - centres.mean(0)) ** 2, axis=1) for part in (centres, scene.landmarks)]
    return float(np.sqrt(sum(map(np.median, squares)))) or 1.0
