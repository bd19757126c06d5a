"""The input of `embed` as the user gave it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import ArrayLike

from equiview.arrays import Floats
from equiview.errors import InputError
from equiview.tracks import Tracks


@dataclass(frozen=True)
class Labels:
    """What the user calls the views and points. Without labels, they go by their numbers."""

    views: Sequence[str] | None = None
    points: Sequence[str] | None = None

    def view(self, index: int) -> str:
        return str(index) if self.views is None else self.views[index]

    def point(self, index: int) -> str:
        return str(index) if self.points is None else self.points[index]


@dataclass(frozen=True, eq=False)
class Given:
    data: Tracks | ArrayLike
    labels: Labels = field(default_factory=Labels)
    visible: ArrayLike | None = None
    projections: ArrayLike | None = None
    image_size: tuple[int, int] | None = None


def numbers(values: ArrayLike, name: str) -> Floats:
    try:
        return np.ascontiguousarray(values, np.float64)
    except (TypeError, ValueError) as error:
        raise InputError(f"`{name}` must be an array of numbers with the same shape for every view") from error
