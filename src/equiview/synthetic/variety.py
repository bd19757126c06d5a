"""Endless scenes to learn from: every seed has its own place, things, textures, light, lens and camera path."""

import colorsys
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

import numpy as np
from numpy.random import Generator

from equiview.arrays import Floats
from equiview.geometry import Camera
from equiview.synthetic.materials import Color, Material, Pattern
from equiview.synthetic.paths import look_at
from equiview.synthetic.shapes import Solid, ball, box, cone, cylinder, gable, lathe
from equiview.synthetic.shoot import Shoot
from equiview.synthetic.world import Light, World

Choice = TypeVar("Choice")

_MIDDLE = np.array([0, 0, 0.3])
_REACH = 5.5  # Cameras stay within about this distance of the z axis, and walls well beyond it.
_CLEARANCE = 1.1  # Between a camera and the axis of anything that is nearly as high.


@dataclass(frozen=True, eq=False)
class _Path:
    eyes: Floats  # (views, 3)
    targets: Floats


def random_shoot(rng: Generator, views: int, width: int, height: int) -> Shoot:
    """A yard, a room or a table of things, and `views` poses in the order in which a hand-held camera passes them."""
    along = (np.arange(views) + rng.uniform(0.2, 0.8, views)) / views - 0.5
    path = _any(rng, _orbit, _orbit, _dome, _track, _approach)(rng, along * rng.choice([-1, 1]))
    solids = _any(rng, _yard, _yard, _room, _room, _table)(rng) + _things(rng, path.eyes)
    roll = rng.normal(0, rng.uniform(1, 9), views)
    poses = look_at(path.eyes, path.targets + rng.normal(0, 0.12, (views, 3)), roll)
    focal = np.hypot(width, height) / 2 / np.tan(np.radians(rng.uniform(50, 85)) / 2)
    world = World(solids, _light(rng), int(rng.integers(1 << 62)), shadow_size=min(1024, 3 * max(width, height)))
    return Shoot(world, Camera.centred(width, height, focal), poses)


def _any(rng: Generator, *choices: Choice) -> Choice:
    return choices[rng.integers(len(choices))]


def _around(azimuth: Floats, elevation: Floats, distance: Floats) -> Floats:
    """Points (..., 3) about the origin, from degrees."""
    a, e = np.radians(azimuth), np.radians(elevation)
    return np.stack([distance * np.cos(e) * np.sin(a), -distance * np.cos(e) * np.cos(a), distance * np.sin(e)], -1)


def _orbit(rng: Generator, along: Floats) -> _Path:
    """An arc round the middle, which climbs or sinks and draws nearer or away."""
    elevation = np.linspace(rng.uniform(6, 55), rng.uniform(6, 55), len(along))
    distance = np.linspace(rng.uniform(3.4, 5.2), rng.uniform(3.4, 5.2), len(along))
    return _Path(_around(rng.uniform(70, 150) * along, elevation, distance) + _MIDDLE, _MIDDLE)


def _dome(rng: Generator, along: Floats) -> _Path:
    """Separate photos of the middle, from high and low."""
    elevation = 12 + 50 * rng.permutation(along + 0.5)
    distance = rng.uniform(3.8, 4.8) * rng.uniform(0.88, 1.12, len(along))
    return _Path(_around(rng.uniform(60, 130) * along, elevation, distance) + _MIDDLE, _MIDDLE)


def _track(rng: Generator, along: Floats) -> _Path:
    """A straight line past the things, with a camera that only partly turns to follow them."""
    stride = np.outer(along, rng.uniform(3, 5.5) * np.array([1, rng.uniform(-0.4, 0.4), rng.uniform(-0.25, 0.25)]))
    middle = np.array([0, -rng.uniform(3.2, 4.2), rng.uniform(1.4, 3)])
    return _Path(middle + stride, _MIDDLE + rng.uniform(0, 0.7) * stride * (1, 1, 0))


def _approach(rng: Generator, along: Floats) -> _Path:
    """A walk toward the things or back from them, with a camera that pans on the way."""
    stride = np.outer(along, rng.uniform(2.2, 3.2) * np.array([rng.uniform(-0.5, 0.5), 1, rng.uniform(-0.3, 0.05)]))
    middle = np.array([0, -3.7, rng.uniform(1.5, 2.6)])
    return _Path(middle + stride, np.array([0, 1, 0.3]) + np.outer(along, (rng.uniform(-3.5, 3.5), 1.5, 0)))


def _yard(rng: Generator) -> list[Solid]:
    """Open ground under the sky, ringed by things the size of houses and trees."""
    bearings = np.linspace(0, 2 * np.pi, rng.integers(8, 18), endpoint=False) + rng.uniform(0, 2 * np.pi)
    ring = [_thing(rng, rng.uniform(1.5, 3.5)).moved(0, _REACH + rng.uniform(2.5, 5), 0).turned(b) for b in bearings]
    return [cylinder(14, 0.1, _material(rng, 2), sides=12).moved(0, 0, -0.1), *ring, *_rugs(rng, 4.5)]


def _room(rng: Generator) -> list[Solid]:
    """Four walls, each with its own paint, pictures and cupboards."""
    half, height = _REACH + rng.uniform(0.6, 1.5, 2), rng.uniform(5.5, 7)
    solids = [box(2 * half[0] + 0.2, 2 * half[1] + 0.2, height, _material(rng, 2)).inside_out()]
    for side in range(4):
        length, distance = np.roll(half, side)
        wall = [box(2 * length, 0.1, height, _material(rng, 3)).moved(0, distance, 0)]
        for x in rng.uniform(-length, length, rng.integers(2, 6)):
            hung = box(rng.uniform(0.8, 2.5), rng.uniform(0.15, 1), rng.uniform(0.8, 2.5), _material(rng, 2))
            wall.append(hung.moved(x, distance, max(0, rng.uniform(-1.5, 2.5))))
        solids += [solid.turned(side * np.pi / 2) for solid in wall]
    heading = rng.uniform(0, 2 * np.pi)
    return [solid.turned(heading) for solid in solids] + _rugs(rng, 4.5)


def _table(rng: Generator) -> list[Solid]:
    """A slab with nothing around it."""
    slab = cylinder(rng.uniform(3.4, 4.2), 0.4, _material(rng, 2), sides=_any(rng, 4, 6, 20))
    return [slab.moved(0, 0, -0.4).turned(rng.uniform(0, 2 * np.pi)), *_rugs(rng, 1.6)]


def _rugs(rng: Generator, reach: float) -> list[Solid]:
    rugs = []
    for layer in range(1, rng.integers(2, int(4 * reach))):
        rug = cylinder(1, 0.002 * layer, _material(rng, 1), sides=_any(rng, 3, 4, 4, 10))
        rug = rug.scaled(rng.uniform(0.4, 1.3), rng.uniform(0.4, 1.3), 1).turned(rng.uniform(0, 2 * np.pi))
        rugs.append(rug.moved(rng.uniform(-reach, reach), rng.uniform(-reach, reach), 0))
    return rugs


def _things(rng: Generator, eyes: Floats) -> list[Solid]:
    """What stands about the middle, less whatever a camera would run into."""
    things = []
    for spot in rng.uniform(-2.2, 2.2, (rng.integers(7, 16), 2)):
        thing = _thing(rng, rng.uniform(0.5, 1.1)).moved(spot[0], spot[1], 0)
        low = eyes[eyes[:, 2] < thing.triangles[..., 2].max() + 0.5]
        if np.all(np.linalg.norm(low[:, :2] - spot, axis=1) > _CLEARANCE):
            things.append(thing)
    return things


def _thing(rng: Generator, size: float) -> Solid:
    material, sides = _material(rng, size), int(rng.integers(5, 13))
    build: Callable[[], Solid] = _any(
        rng,
        lambda: box(1, 1, 1, material),
        lambda: box(1, 1, 1, material),
        lambda: gable(1, 1, 1, material),
        lambda: cylinder(0.5, 1, material, sides),
        lambda: cone(0.6, 1.3, material, _any(rng, 4, sides)),
        lambda: ball(0.55, material, 10),
        lambda: lathe(np.c_[rng.uniform(0.15, 0.6, 4), np.linspace(0, 1.3, 4)], sides, material),
    )
    return build().scaled(*size * rng.uniform(0.65, 1.35, 3)).turned(rng.uniform(0, 2 * np.pi))


def _color(rng: Generator, darkest: float = 0.3) -> Color:
    red, green, blue = colorsys.hsv_to_rgb(rng.uniform(), rng.uniform(0, 0.85), rng.uniform(darkest, 1))
    return 255 * red, 255 * green, 255 * blue


def _material(rng: Generator, size: float) -> Material:
    return Material(_color(rng), _color(rng), _any(rng, *Pattern), size * rng.uniform(0.12, 0.5), rng.uniform(0.3, 1))


def _light(rng: Generator) -> Light:
    def tinted(low: float, high: float) -> Color:
        red, green, blue = rng.uniform(low, high) * rng.uniform(0.88, 1.12, 3)
        return red, green, blue

    x, y, z = _around(*rng.uniform((0, 25, 1), (360, 70, 1)))
    return Light((x, y, z), tinted(0.3, 1), tinted(0.35, 0.7), tinted(0.25, 0.5), (_color(rng, 0), _color(rng, 0)))
