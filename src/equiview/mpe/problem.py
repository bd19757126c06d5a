"""What the solver is asked: points and parameter blocks that agree with the observations of some perspectives."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equiview.arrays import Bools, Floats, Ints

BLOCK = 6  # Parameters per block: a pose or a lens. A smaller block is padded, and the padding held fixed.


@dataclass(frozen=True, eq=False)
class Estimate:
    """A value for every unknown. Steps are added, so a rotation is stored as a rotation vector."""

    blocks: Floats  # (blocks, BLOCK)
    points: Floats  # (points, 3)


class Linearization(NamedTuple):
    """Unweighted residuals of some observations, with their derivatives."""

    residuals: Floats  # (rows, size)
    by_point: Floats  # (rows, size, 3)
    by_blocks: Floats  # (rows, size, BLOCK * blocks per view), in the order of `view_blocks`


class Perspective(ABC):
    """Observations of one kind, and how views of that kind see a point.

    Observation `i` ties point `point[i]` to the distinct blocks `view_blocks[view[i]]`, which other views may share.
    With s its squared residual times its weight, it costs c² log(1 + s / c²) for a `loss_scale` c, or s for none.
    """

    view: Ints
    point: Ints
    weight: Floats
    view_blocks: Ints  # (views, blocks per view)
    loss_scale: float | None

    @abstractmethod
    def residuals(self, estimate: Estimate, rows: Ints) -> Floats:
        """Predicted minus observed, (rows, size), for the observations `rows`."""

    @abstractmethod
    def linearize(self, estimate: Estimate, rows: Ints) -> Linearization:
        """The same residuals with their Jacobians."""

    def errors(self, estimate: Estimate) -> Floats:
        """The length of every observation's residual."""
        return np.linalg.norm(self.residuals(estimate, np.arange(len(self.view))), axis=1)


@dataclass(frozen=True, eq=False)
class Prior:
    """Pulls each parameter toward `mean`, at a cost of `stiffness` times the squared distance."""

    mean: Floats  # (blocks, BLOCK)
    stiffness: Floats  # (blocks, BLOCK); zero for no pull


@dataclass(frozen=True, eq=False)
class Problem:
    """Perspectives on one set of points. No view needs fixing: damping settles the freedom of the world frame."""

    perspectives: Sequence[Perspective]
    free: Bools  # (blocks, BLOCK); the other parameters keep their starting values.
    prior: Prior | None = None
    ties: Ints | None = None  # (blocks, BLOCK); free parameters with the same number take the same steps.
    points_free: bool = True
