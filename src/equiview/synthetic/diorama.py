"""The demo's scene: a sunlit village on a round slab of earth."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
from numpy.random import Generator

from equiview.synthetic.materials import Material, Pattern
from equiview.synthetic.shapes import Solid, ball, box, cone, cylinder, gable, lathe
from equiview.synthetic.world import World

_Builder = Callable[[Generator], list[Solid]]

_RADIUS = 2.3
_SQUARE_RADIUS = 0.72

_GRASS = Material((132, 168, 88), (250, 236, 160), Pattern.SPOTS, 0.085, contrast=0.85)
_EARTH = Material((158, 122, 92), (84, 62, 50), Pattern.COBBLES, 0.17)
_PAVING = Material((205, 190, 165), (115, 105, 92), Pattern.COBBLES, 0.085)
_STONE = Material((200, 194, 184), (118, 112, 108), Pattern.BRICKS, 0.12)
_ROCK = Material((175, 172, 168), (112, 118, 112), size=0.04)
_WOOD = Material((132, 90, 58), (84, 56, 40), size=0.03)
_CANVAS = Material((245, 238, 220), (150, 110, 75), Pattern.BRICKS, 0.09, contrast=0.7)
_WATER = Material((52, 140, 190), (130, 205, 220), size=0.04, contrast=0.7)
_GLASS = Material((50, 80, 115), (110, 155, 190), size=0.03)
_NEEDLES = Material((44, 104, 72), (92, 150, 84), size=0.03)
_WALLS = [
    Material((238, 222, 188), (178, 152, 120), Pattern.BRICKS, 0.11),
    Material((228, 178, 112), (240, 225, 195), Pattern.BRICKS, 0.1),
    Material((232, 228, 218), (150, 145, 140), Pattern.COBBLES, 0.08),
]
_ROOFS = [
    Material((200, 88, 58), (112, 48, 38), Pattern.BRICKS, 0.085),
    Material((88, 116, 152), (46, 58, 84), Pattern.BRICKS, 0.085),
    Material((214, 122, 66), (125, 62, 40), Pattern.BRICKS, 0.085),
]
_LEAVES = [
    Material((98, 158, 62), (52, 104, 52), Pattern.COBBLES, 0.05),
    Material((232, 160, 52), (178, 88, 38), Pattern.COBBLES, 0.05),
    Material((238, 165, 182), (255, 238, 238), Pattern.SPOTS, 0.05),
]


def diorama(seed: int = 0) -> World:
    """A village 4.6 m across, centred on the origin, whose plan and textures follow from `seed`. It suits `orbit`."""
    rng = np.random.default_rng(seed)
    solids = [
        lathe([(_RADIUS - 0.08, -0.42), (_RADIUS - 0.02, -0.06)], 28, _EARTH),
        lathe([(_RADIUS, -0.06), (_RADIUS, 0)], 28, _GRASS),
        cylinder(_SQUARE_RADIUS, 0.012, _PAVING, sides=20),
        *_fountain(),
    ]
    taken = [(0j, _SQUARE_RADIUS)]

    buildings: list[_Builder] = [_tower, _cottage, _cottage, _windmill, _cottage, _cottage]
    bearings = rng.uniform(0, 2 * np.pi) + np.linspace(0, 2 * np.pi, len(buildings), endpoint=False)
    for build, bearing in zip(buildings, bearings + rng.uniform(-0.12, 0.12, len(buildings)), strict=True):
        distance = rng.uniform(1.25, 1.6)
        lane = box(0.2, distance, 0.008, _PAVING).moved(0, -distance / 2, 0)
        solids += [part.moved(0, distance, 0).turned(bearing) for part in [*build(rng), lane]]
        taken += [(1j * np.exp(1j * bearing) * distance, 0.46), (1j * np.exp(1j * bearing) * 0.9, 0.15)]

    scattered: list[tuple[_Builder, float]] = [(_tree, 0.2), (_pine, 0.16)] * 8
    for build, radius in scattered + [(_boulder, 0.08), (_bush, 0.08)] * 10:
        spots = (_RADIUS - radius) * np.sqrt(rng.uniform(size=30)) * np.exp(2j * np.pi * rng.uniform(size=30))
        spot = next((s for s in spots if all(abs(s - other) > radius + reach for other, reach in taken)), None)
        if spot is not None:
            heading = rng.uniform(0, 2 * np.pi)
            solids += [part.turned(heading).moved(spot.real, spot.imag, 0) for part in build(rng)]
            taken.append((spot, radius))
    return World(solids, seed=seed)


def _any(materials: list[Material], rng: Generator) -> Material:
    material = materials[rng.integers(len(materials))]
    return replace(material, size=material.size * rng.uniform(0.85, 1.2))


def _window(x: float, y: float, z: float) -> list[Solid]:
    return [box(0.125, 0.02, 0.145, _CANVAS).moved(x, y, z), box(0.09, 0.03, 0.11, _GLASS).moved(x, y, z + 0.018)]


def _door(y: float) -> Solid:
    return box(0.13, 0.04, 0.24, _WOOD).moved(0, y, 0)


def _fountain() -> list[Solid]:
    return [
        lathe([(0.3, 0), (0.3, 0.1), (0.25, 0.1), (0.25, 0.04)], 12, _STONE),
        cylinder(0.255, 0.07, _WATER, sides=12),
        lathe([(0.05, 0), (0.03, 0.2), (0.12, 0.26), (0.025, 0.26), (0.015, 0.36)], 8, _ROCK),
    ]


def _cottage(rng: Generator) -> list[Solid]:
    width, depth, height = rng.uniform(0.6, 0.78), rng.uniform(0.44, 0.54), rng.uniform(0.36, 0.52)
    wall, roof, rise = _any(_WALLS, rng), _any(_ROOFS, rng), rng.uniform(0.26, 0.34)
    pitch, slope = np.arctan2(rise, depth / 2), np.hypot(rise, depth / 2) + 0.07
    slab = box(width + 0.1, slope, 0.025, roof).moved(0, 0.012 - slope / 2, 0).turned(pitch, axis=0)
    half = [
        slab.moved(0, 0, height + rise),
        *_window(-0.3 * width, -depth / 2, height - 0.24),
        *_window(0.3 * width, -depth / 2, height - 0.24),
        *(part.turned(np.pi / 2) for part in _window(0, -width / 2, height - 0.14)),
    ]
    return [
        box(width, depth, height, wall),
        gable(width, depth, rise, wall).moved(0, 0, height),
        box(0.09, 0.09, rise + 0.08, _STONE).moved(rng.uniform(-0.3, 0.3) * width, 0.2 * depth, height),
        _door(-depth / 2),
        *half,
        *(part.turned(np.pi) for part in half),
    ]


def _tower(rng: Generator) -> list[Solid]:
    height = rng.uniform(0.85, 1.0)
    shaft = lathe([(0.27, 0), (0.27, height - 0.1), (0.32, height - 0.04), (0.32, height + 0.06)], 8, _STONE)
    windows = [
        part.turned(np.pi / 4 + side * np.pi / 2)
        for side in range(4)
        for part in _window(0, -0.25, 0.35 + side % 2 / 4)
    ]
    spire = cone(0.38, 0.48, _any(_ROOFS, rng), sides=8).moved(0, 0, height + 0.06)
    return [shaft, spire, _door(-0.25), *windows]


def _windmill(rng: Generator) -> list[Solid]:
    sail = [box(0.03, 0.03, 0.56, _WOOD), box(0.15, 0.012, 0.42, _CANVAS).moved(0.085, 0, 0.13)]
    angles = rng.uniform(0, np.pi) + np.arange(4) * np.pi / 2
    return [
        lathe([(0.33, 0), (0.22, 0.75)], 8, _any(_WALLS, rng)),
        lathe([(0.27, 0.75), (0.2, 0.92), (0, 1.04)], 8, _any(_ROOFS, rng)),
        cylinder(0.035, 0.38, _WOOD, sides=6).turned(np.pi / 2, axis=0).moved(0, 0, 0.8),
        _door(-0.29),
        *(part.turned(angle, axis=1).moved(0, -0.34, 0.8) for angle in angles for part in sail),
    ]


def _tree(rng: Generator) -> list[Solid]:
    leaves, size = _any(_LEAVES, rng), rng.uniform(0.16, 0.22)
    crown = [ball(size, leaves, 10).moved(0, 0, 0.22), ball(0.7 * size, leaves, 8).moved(0.7 * size, 0, 0.19)]
    return [cylinder(0.035, 0.3, _WOOD, sides=6), *crown]


def _pine(rng: Generator) -> list[Solid]:
    size = rng.uniform(0.16, 0.22)
    tiers = [
        cone(size * (1 - tier / 4), 1.6 * size, _NEEDLES, 8).moved(0, 0, 0.1 + 0.8 * size * tier) for tier in range(3)
    ]
    return [cylinder(0.03, 0.12, _WOOD, sides=6), *tiers]


def _boulder(rng: Generator) -> list[Solid]:
    return [ball(0.07, _ROCK, sides=6).scaled(rng.uniform(0.7, 1.4), rng.uniform(0.7, 1.4), 0.8).moved(0, 0, -0.03)]


def _bush(rng: Generator) -> list[Solid]:
    return [ball(rng.uniform(0.06, 0.1), _LEAVES[0], sides=8).moved(0, 0, -0.03)]
