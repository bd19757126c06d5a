"""A generated scene, ready to be photographed."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from equiview.arrays import Floats, Pixels
from equiview.geometry import Camera, invert_poses, transform_points, unit
from equiview.parallel import run_ranges
from equiview.synthetic.materials import Color
from equiview.synthetic.paths import look_at
from equiview.synthetic.raster import first_hits
from equiview.synthetic.shading import FACET, shade
from equiview.synthetic.shapes import Solid

# Where each pixel is sampled: its centre, then a turned square, which smooths edges of every slope.
_SAMPLES = np.array([(0, 0), (0.2, 0.4), (0.4, -0.2), (-0.2, -0.4), (-0.4, 0.2)], np.float32)
_SUN_DISTANCE = 20  # In radii of the scene.


@dataclass(frozen=True)
class Light:
    """A sun that casts shadows, and light from the sky and the ground that does not. Strengths are linear RGB."""

    toward_sun: tuple[float, float, float] = (-0.62, -0.45, 0.64)
    sun: tuple[float, float, float] = (1.05, 0.92, 0.68)
    sky: tuple[float, float, float] = (0.36, 0.44, 0.58)
    ground: tuple[float, float, float] = (0.38, 0.34, 0.30)
    backdrop: tuple[Color, Color] = ((250, 238, 220), (168, 205, 236))  # Looking down, and looking up.


class World:
    """Solids under a light. `seed` decides their textures' details, so that worlds of two seeds share no feature.

    Shadows come from a map of `shadow_size` pixels a side.
    """

    def __init__(
        self, solids: Sequence[Solid], light: Light | None = None, seed: int = 0, shadow_size: int = 1024
    ) -> None:
        self.light = light or Light()
        self.triangles: Floats = np.concatenate([solid.triangles for solid in solids])
        self._facets = _facets(solids, self.triangles, self.light, np.random.default_rng(seed))

        low, high = self.triangles.min(axis=(0, 1)), self.triangles.max(axis=(0, 1))
        centre = (low + high) / 2
        radius = np.linalg.norm(self.triangles - centre, axis=-1).max()
        eye = centre + _SUN_DISTANCE * radius * unit(np.array(self.light.toward_sun))
        sun_from_world = invert_poses(look_at(eye, centre))
        sun = Camera.centred(shadow_size, shadow_size, _SUN_DISTANCE * shadow_size / 2)
        _, nearness = first_hits(transform_points(sun_from_world, self.triangles), _sample_rays(sun, 1))
        self._shadow = sun.matrix @ sun_from_world[:3], nearness[0], float(4.5 * radius / shadow_size)

    def render(self, camera: Camera, world_from_camera: Floats) -> tuple[Pixels, Floats]:
        """The RGB image (height, width, 3), and the float32 z-depth at each pixel's centre, 0 where it sees nothing."""
        pose, grids = np.array(world_from_camera, np.float64), _sample_rays(camera, len(_SAMPLES))
        hits, _ = first_hits(transform_points(invert_poses(pose), self.triangles), grids)
        image = np.empty((camera.height, camera.width, 3), np.uint8)
        depth = np.empty((camera.height, camera.width), np.float32)
        backdrop = np.square(self.light.backdrop, dtype=np.float64)
        arguments = grids, hits, self._facets, pose, float(camera.fx), backdrop, *self._shadow, image, depth
        run_ranges(shade, camera.height, *arguments, grain=16)
        return image, depth


@lru_cache(maxsize=4)
def _sample_rays(camera: Camera, samples: int) -> Floats:
    """Where the rays through each pixel's samples cross depth 1, (samples, 2, height, width)."""
    centres = np.ascontiguousarray(camera.rays(camera.pixel_centres())[..., :2].transpose(2, 0, 1), np.float32)
    down, across = np.gradient(centres, axis=(1, 2))
    return np.stack([centres + x * across + y * down for x, y in _SAMPLES[:samples]])


def _facets(solids: Sequence[Solid], triangles: Floats, light: Light, rng: np.random.Generator) -> np.ndarray:
    """All that `shade` needs to know of each triangle."""
    owner = np.repeat(np.arange(len(solids)), [len(solid.triangles) for solid in solids])
    facets = np.zeros(len(triangles), FACET)
    for name in ("color", "accent", "pattern", "size", "contrast"):
        facets[name] = np.array([getattr(solid.material, name) for solid in solids])[owner]

    normal = unit(np.cross(triangles[:, 1] - triangles[:, 0], triangles[:, 2] - triangles[:, 0]))
    facets["normal"], facets["offset"] = normal, np.sum(normal * triangles[:, 0], axis=1)
    facets["face"] = (owner << 40) + np.rint(1000 * normal + 1000).astype(np.int64) @ [1, 1 << 12, 1 << 24]
    facets["seed"] = facets["face"] * 31 + rng.integers(1 << 62)

    level = np.cross([0, 0, 1], normal)
    across = unit(np.where(np.linalg.norm(level, axis=1, keepdims=True) < 1e-6, [1, 0, 0], level))
    origins = rng.uniform(size=(2, len(solids)))[:, owner]
    facets["u"] = np.c_[across / facets["size"][:, None], origins[0]]
    facets["v"] = np.c_[np.cross(normal, across) / facets["size"][:, None], origins[1]]

    upward = (1 + normal[:, 2:]) / 2
    facets["skylight"] = upward * light.sky + (1 - upward) * light.ground
    facets["sunlight"] = np.maximum(0, normal @ unit(np.array(light.toward_sun)))[:, None] * light.sun
    return facets
