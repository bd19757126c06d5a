"""An order of views and points that depends on the input's content alone.

They are sorted by a hash of what they observe. That makes every result independent of the input's order, and makes the
first few points a random sample.
"""

from dataclasses import dataclass

import numpy as np

from equiview.arrays import Ints
from equiview.embedding.given import Labels
from equiview.errors import some_of


@dataclass(frozen=True, eq=False)
class Order:
    """Our view `k` is the user's view `views[k]`, and likewise for points."""

    views: Ints
    points: Ints
    labels: Labels

    @classmethod
    def by_hashes(cls, view: Ints, point: Ints, hashes: Ints, views: int, points: int, labels: Labels) -> "Order":
        """From each observation's hash. Sums of integers wrap around, so unlike those of floats they have no order."""
        of_view, of_point = np.zeros(views, np.uint64), np.zeros(points, np.uint64)
        np.add.at(of_view, view, hashes)
        np.add.at(of_point, point, mix(hashes + of_view[view]))
        return cls(np.argsort(of_view, kind="stable"), np.argsort(of_point, kind="stable"), labels)

    def name_views(self, ours: Ints) -> str:
        """Such as "views 2, 5, 7"."""
        names = [self.labels.view(view) for view in np.sort(self.views[ours])]
        return f"view{'s' * (len(names) > 1)} {some_of(names, 8)}"


def ranks(order: Ints) -> Ints:
    """The inverse of a permutation."""
    inverse = np.empty_like(order)
    inverse[order] = np.arange(len(order))
    return inverse


def mix(bits: Ints) -> Ints:
    for _ in range(2):
        bits = (bits ^ (bits >> np.uint64(32))) * np.uint64(0x9E3779B97F4A7C15)
    return bits
