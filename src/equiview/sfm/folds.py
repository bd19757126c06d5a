"""Taking apart two places that look alike, after a model has laid one onto the other."""

from collections.abc import Sequence
from itertools import compress
from typing import NamedTuple

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.matching.linking import FIRM, Pair
from equiview.progress import stage
from equiview.sfm.conflicts import conflicts, suspects
from equiview.sfm.mapping import map_through
from equiview.sfm.model import Model
from equiview.sfm.pictures import Pictures
from equiview.tracks import Tracks

_SUSPECTS = 16
# Shares in conflict. Occlusion, gloss or moving shadows now and then reach the first, and hardly the second.
_DOUBTFUL, _PLAIN = 0.5, 0.65
_CUTS = 4
_OBEYED = 0.1  # A model obeys a pair if its views share this many points for each of their matches.


class Discord(NamedTuple):
    """The pairs of a model's views that a fold would show in, and how much each is in conflict."""

    pairs: Ints
    shares: Floats

    @classmethod
    def of(cls, model: Model, pictures: Pictures, most: int = _SUSPECTS) -> "Discord":
        pairs = suspects(model, most)
        return cls(pairs, conflicts(model, pictures, pairs))

    def above(self, share: float) -> Ints:
        return self.pairs[self.shares > share]

    def warnings(self, pictures: Pictures) -> list[str]:
        if not len(self.above(_PLAIN)):
            return []
        first, second = (pictures.views[view].name for view in self.pairs[self.shares.argmax()])
        return [
            f"{first} and {second} show different things in the same place. Unless the scene changed between them, "
            "two places that look alike were taken for one. Mask one of the two, or reconstruct them apart."
        ]


def unfolded(
    model: Model, discord: Discord, pictures: Pictures, keypoints: Tracks, pairs: Sequence[Pair]
) -> Model | None:
    """Another way to place the views that is free of the `discord`, if there is one.

    It may leave out only as many views as are in plain conflict, so that a scene that merely changed stays whole.
    """
    if not len(discord.above(_DOUBTFUL)):
        return None
    least, false = model.placed.sum() - len(np.unique(discord.above(_PLAIN))), set[Pair]()
    with stage("Parting look-alikes"):
        for _ in range(_CUTS):
            trusted = _cut(model, pictures, [pair for pair in pairs if pair not in false])
            rival = map_through(model.lenses, keypoints, pairs, trusted)
            if rival.placed.sum() < max(least, 2):
                break
            if not len(Discord.of(rival, pictures).above(_DOUBTFUL)):
                return rival
            false |= set(trusted) - set(_cut(rival, pictures, trusted))  # They have only made another fold.
    return None


def _cut(model: Model, pictures: Pictures, pairs: Sequence[Pair]) -> list[Pair]:
    """The pairs that are left when the views in conflict are parted, along the pairs that look least true.

    To close a fold, the model had to overrule true pairs. So their views are parted too, and they get another say.
    """
    views = np.array([(pair.first, pair.second) for pair in pairs])
    placed, strength = model.placed[views].all(1), np.array([len(pair.inliers) for pair in pairs])
    obeyed = model.tracks[model.used].shared_points(model.view_count)[*views.T] > _OBEYED * strength
    opposed = Discord.of(model, pictures, 4 * model.view_count).above(_DOUBTFUL)
    parted = np.vstack([opposed, views[placed & ~obeyed & (strength >= FIRM)]])
    truest = np.flatnonzero(obeyed)[np.lexsort((-strength[obeyed], conflicts(model, pictures, views[obeyed])))]
    kept = ~obeyed
    kept[truest] = _joinable(views[truest], parted, model.view_count)
    return list(compress(pairs, kept))


def _joinable(edges: Ints, parted: Ints, count: int) -> Bools:
    """Which `edges`, taken in turn, can join their ends without connecting the two ends of one of `parted`."""
    group = np.arange(count)
    for a, b in edges:
        joined = np.where(group == group[a], group[b], group)
        if np.diff(joined[parted]).all():
            group = joined
    return group[edges[:, 0]] == group[edges[:, 1]]
