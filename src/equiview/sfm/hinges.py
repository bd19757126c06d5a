"""Parts of a model that could grow or shrink against the rest, as when only a turn on the spot joins them to it."""

from collections.abc import Sequence

import numpy as np
from scipy import sparse

from equiview.arrays import Bools, Ints
from equiview.geometry import angle_between
from equiview.matching.linking import Pair
from equiview.sfm.averaging import components
from equiview.sfm.model import LEAST_PARALLAX, Model
from equiview.tracks import Tracks

_CELLS = 8  # Along each side of a picture.
_SHELL = 0.4  # The thickness of a place, in the log of its distance.
_LEAST_PLACES = 2
_LEAST_POINTS = 20  # That tie a pair or a view in. Look-alike parts, such as columns, can share a dozen.


def hinged(model: Model, pairs: Sequence[Pair]) -> Bools:
    """The placed views that see too little of the largest part that has one scale.

    Two pairs of views have one scale if both measure the depth of the same places: in the same cell of a picture, and
    about equally far away.
    """
    seen, noise = model.tracks[model.used], model.ray_noise()[model.used]
    rays = model.points[seen.point] - model.world_from_camera[seen.view, :3, 3]
    pair, rows = _in_common(seen, model.view_count, pairs)
    measured = angle_between(*rays[rows]) > LEAST_PARALLAX * noise[rows].max(0)
    measured &= np.bincount(pair, measured)[pair] >= _LEAST_POINTS
    pair, rows = pair[measured], rows[:, measured]

    shells = np.floor(np.log(np.linalg.norm(rays, axis=1)) / _SHELL)
    place = np.unique(model.cells(_CELLS)[model.used] + 1j * shells, return_inverse=True)[1]
    entries = np.ones(rows.size, bool), (np.tile(pair, 2), place[rows].ravel())
    measures = sparse.csr_array(entries, (len(pairs), len(seen))).astype(np.int32)
    part = components(np.column_stack((measures @ measures.T >= _LEAST_PLACES).nonzero()), len(pairs))[pair]
    fixed = np.zeros(len(model.points), bool)
    fixed[seen.point[rows[0, part == np.bincount(part, minlength=1).argmax()]]] = True
    return model.placed & (np.bincount(seen.view, fixed[seen.point], model.view_count) < _LEAST_POINTS)


def _in_common(seen: Tracks, views: int, pairs: Sequence[Pair]) -> tuple[Ints, Ints]:
    """For each point that both views of a pair observe: the pair, and (2, N) its rows in `seen`."""
    numbers = sparse.csr_array((np.arange(1, len(seen) + 1), (seen.view, seen.point)), (views, seen.point_count))
    first, second = numbers[[pair.first for pair in pairs]], numbers[[pair.second for pair in pairs]]
    first, second = (first * second.astype(bool)).tocoo(), (second * first.astype(bool)).tocoo()
    return first.row, np.stack([first.data, second.data]) - 1
