"""Metres, north and up from the photos' GPS tags, as far as the tags are good enough to tell."""

from dataclasses import dataclass

import numpy as np

from equiview.arrays import Floats
from equiview.capture import Gps
from equiview.geometry import Similarity, fit_similarity, unit

_EQUATORIAL_RADIUS, _ECCENTRICITY_SQUARED = 6_378_137.0, 6.694379990e-3  # WGS 84.
_LEAST_ERROR = 1.0  # Metres. A receiver's error drifts slowly, so a close fit does not prove it smaller.
_LEAST_SPREAD = 5  # How many times its error a set of fixes must span to give the scale,
_LEAST_WIDTH = 10  # and, across its main direction, to give up as well.


@dataclass(frozen=True, eq=False)
class GpsFit:
    rotation: Floats  # Into east, north and up.
    scale: float  # Into metres.
    error: float  # Between cameras and fixes: the root mean square in metres, outliers aside.
    count: int
    gives_up: bool


def fit_gps(centres: Floats, fixes: list[Gps]) -> GpsFit | None:
    """Fit camera centres (N, 3), as level as the photos can tell, to their fixes; None if those are too vague."""
    if len(fixes) < 3:
        return None
    local = east_north_up(fixes)
    if all(fix.altitude is not None for fix in fixes):
        motion, error, spreads = _robust_fit(centres, local, flat=False)
        if spreads[1] > _LEAST_WIDTH * max(error, _LEAST_ERROR / 2):
            return GpsFit(motion.rotation, motion.scale, error, len(fixes), gives_up=True)
    motion, error, spreads = _robust_fit(centres * (1, 1, 0), local * (1, 1, 0), flat=True)
    if np.linalg.norm(spreads) > _LEAST_SPREAD * max(error, _LEAST_ERROR):
        return GpsFit(motion.rotation, motion.scale, error, len(fixes), gives_up=False)
    return None


def east_north_up(fixes: list[Gps]) -> Floats:
    """Positions (N, 3) in metres, in the plane that touches the Earth at their middle."""
    latitude, longitude = np.radians([fix[:2] for fix in fixes]).T
    height = np.array([fix.altitude or 0.0 for fix in fixes])
    normals = np.column_stack(
        [np.cos(latitude) * np.cos(longitude), np.cos(latitude) * np.sin(longitude), np.sin(latitude)]
    )
    radius = _EQUATORIAL_RADIUS / np.sqrt(1 - _ECCENTRICITY_SQUARED * np.sin(latitude) ** 2)
    earth = normals * (radius[:, None] * (1, 1, 1 - _ECCENTRICITY_SQUARED) + height[:, None])
    up = unit(np.median(normals, axis=0))
    east = unit(np.cross([0, 0, 1], up))
    return (earth - np.median(earth, axis=0)) @ np.column_stack([east, np.cross(up, east), up])


def _robust_fit(source: Floats, target: Floats, flat: bool) -> tuple[Similarity, float, Floats]:
    """The similarity, its error, and the fixes' spread along their three axes, all without stale or wild fixes."""
    distances = np.linalg.norm(target - np.median(target, axis=0), axis=1)
    good = distances <= 5 * np.median(distances)
    for _ in range(4):
        motion = (_fit_level if flat else fit_similarity)(source[good], target[good])
        errors = np.linalg.norm(motion.points(source) - target, axis=1)
        good = errors <= max(3 * np.median(errors), _LEAST_ERROR)
    count = int(good.sum())
    spreads = np.linalg.svd(target[good] - target[good].mean(0), compute_uv=False) / np.sqrt(count)
    return motion, float(np.sqrt(np.sum(errors[good] ** 2) / max(count - 2, 1))), spreads


def _fit_level(source: Floats, target: Floats) -> Similarity:
    """A similarity that turns only about Z, which is a line fit in complex numbers."""
    a, b = ((points - points.mean(0)) @ np.array([1, 1j, 0]) for points in (source, target))
    factor = np.vdot(a, b) / max(np.vdot(a, a).real, 1e-300)
    scale, cosine, sine = abs(factor), np.cos(np.angle(factor)), np.sin(np.angle(factor))
    rotation = np.array([[cosine, -sine, 0], [sine, cosine, 0], [0, 0, 1]])
    return Similarity(float(scale), rotation, target.mean(0) - scale * rotation @ source.mean(0))
