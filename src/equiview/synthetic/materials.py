"""What a surface looks like."""

from dataclasses import dataclass
from enum import IntEnum

import numpy as np

Color = tuple[float, float, float]  # sRGB, from 0 to 255.


class Pattern(IntEnum):
    GRAIN = 0  # Fractal noise, which also lies over every other pattern.
    BRICKS = 1
    COBBLES = 2
    SPOTS = 3


@dataclass(frozen=True)
class Material:
    """A texture that never repeats. `accent` is the colour of mortar, spots or stains."""

    color: Color
    accent: Color
    pattern: Pattern = Pattern.GRAIN
    size: float = 0.1  # Of one brick, cobble or spot's cell.
    contrast: float = 1.0  # 0 leaves the plain colour.

    @classmethod
    def random(cls, rng: np.random.Generator, contrast: float = 1.0) -> "Material":
        color, accent = (tuple(rng.uniform(low, low + 90, 3)) for low in rng.permutation([60, 135]))
        return cls(color, accent, Pattern(int(rng.integers(len(Pattern)))), rng.uniform(0.08, 0.25), contrast)
