"""Plain scenes: a flat picture, a heap of shapes, and a furnished room."""

import numpy as np

from equiview.synthetic.materials import Material, Pattern
from equiview.synthetic.shapes import Solid, ball, box, cone, cylinder, gable
from equiview.synthetic.world import Light, World


def plane(seed: int = 0, width: float = 20.0) -> World:
    """A square of paving at z = 0, and nothing else."""
    paving = Material((190, 170, 145), (80, 85, 75), Pattern.COBBLES, 0.2)
    return World([box(width, width, 1e-6, paving).moved(0, 0, -1e-6)], seed=seed)


def clutter(seed: int = 0) -> World:
    """Random shapes within 2 m of the origin, on a wide floor, under a random sun. It suits `orbit`."""
    rng = np.random.default_rng(seed)
    floor = cylinder(6, 0.1, Material.random(rng), sides=24).moved(0, 0, -0.1)
    shapes = [
        _shape(rng, 1.0).moved(rng.uniform(-1.6, 1.6), rng.uniform(-1.6, 1.6), 0) for _ in range(rng.integers(8, 20))
    ]
    toward_sun = rng.normal(), rng.normal(), rng.uniform(0.6, 2)
    return World([floor, *shapes], Light(toward_sun), seed)


def room(seed: int = 0, texture: float = 1.0) -> World:
    """A room of 7 × 6 × 2.8 m with things along its walls. It suits `walk`.

    `texture` scales the contrast of the walls, floor and ceiling, down to blank at 0; the things keep half of theirs.
    """
    rng = np.random.default_rng(seed)
    plaster = Material((215, 205, 185), (150, 140, 130), Pattern.GRAIN, 0.15, texture)
    boards = Material((175, 130, 90), (85, 60, 40), Pattern.BRICKS, 0.35, texture)
    solids = [box(7, 6, 2.9, plaster).inside_out().moved(0, 0, -0.1), box(7, 6, 0.05, boards).moved(0, 0, -0.05)]
    contrast = (1 + texture) / 2
    for wall, (distance, length) in enumerate([(3, 7), (3.5, 6)] * 2):
        for along in np.linspace(-0.33, 0.33, 3) * length:
            picture = box(rng.uniform(0.5, 1.1), 0.08, rng.uniform(0.4, 0.8), Material.random(rng, contrast))
            thing = _shape(rng, contrast).moved(along + rng.uniform(-0.4, 0.4), distance - rng.uniform(0.5, 0.9), 0)
            hung = picture.moved(along + rng.uniform(-0.4, 0.4), distance, rng.uniform(1.2, 1.7))
            solids += [solid.turned(wall * np.pi / 2) for solid in (thing, hung)]
    lamps = Light((0.35, 0.2, 0.9), sun=(0.5, 0.46, 0.4), sky=(0.65, 0.65, 0.68), ground=(0.6, 0.57, 0.52))
    return World(solids, lamps, seed)


def _shape(rng: np.random.Generator, contrast: float) -> Solid:
    material, (width, depth, height) = Material.random(rng, contrast), rng.uniform(0.4, 1.1, size=3)
    choices = (
        lambda: box(width, depth, height, material),
        lambda: gable(width, depth, height, material),
        lambda: cylinder(width / 2, height, material),
        lambda: cone(width / 2, 1.4 * height, material),
        lambda: ball(width / 2, material),
    )
    return choices[rng.integers(len(choices))]().turned(rng.uniform(0, 2 * np.pi))
