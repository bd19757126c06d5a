"""First focal lengths, from pairs: the right ones turn each fundamental matrix into an essential matrix."""

from collections.abc import Sequence

import numpy as np

from equiview.arrays import Floats
from equiview.matching.linking import Pair
from equiview.sfm.lenses import GUESSED, Lens, number

_ZOOMS = np.linspace(-1.3, 2.1, 35)  # Logs of factors on the first guess: fields of view from 125° down to 7°.
_PAIRS_PER_LENS = 60
_SWEEPS = 4
# The share by which the singular values may differ is at least what distortion and an off-centre principal point
# cause, and at most what the linearised noise model can be trusted for.
_FLOOR, _CEILING = 0.005, 0.15


def estimate_focals(lenses: Sequence[Lens], pairs: Sequence[Pair]) -> list[Lens]:
    """Replace guessed focal lengths, and stop sharing them if the pairs plainly come from different cameras."""
    if not pairs or all(lens.doubt != GUESSED for lens in lenses):
        return list(lenses)
    if np.mean([pair.epipolar.flat for pair in pairs]) > 0.6:  # Then the others are all but flat too.
        return _as_if_turning(lenses, pairs) or list(lenses)
    pairs = [pair for pair in pairs if not pair.epipolar.flat]
    if len(pairs) == 1:  # It can point to a lens so short that the motion is read backwards. Adjusting is safer.
        return list(lenses)
    shared, shared_cost = _search(lenses, pairs)
    if len(pairs) > 1.5 * len(lenses) and not all(lens.vouched for lens in lenses) and shared_cost > 1:
        apart, apart_cost = _search([each if each.vouched else each.alone(v) for v, each in enumerate(lenses)], pairs)
        if apart_cost < 0.5 * shared_cost:
            return apart
    return shared


def _as_if_turning(lenses: Sequence[Lens], pairs: Sequence[Pair]) -> list[Lens] | None:
    """The focal length, if there is one, that makes most homographies rotations."""
    flat = [pair for pair in pairs if pair.epipolar.flat]
    flat = flat[:: len(flat) // _PAIRS_PER_LENS + 1]
    zooms = np.exp(np.linspace(_ZOOMS[0], _ZOOMS[-1], 10 * len(_ZOOMS)))
    scales = np.stack([zooms, zooms, np.ones_like(zooms)], 1)[:, None, None, :]
    first, second = np.array([(lenses[p.first].camera.matrix, lenses[p.second].camera.matrix) for p in flat]).swapaxes(
        0, 1
    )
    turns = np.linalg.inv(second * scales) @ np.array([pair.epipolar.homography for pair in flat]) @ (first * scales)
    values = np.linalg.svd(turns, compute_uv=False)
    stretch = np.log(values[..., 0] / values[..., 2]).mean(1)
    if stretch.min() > min(0.02, 0.3 * np.median(stretch)):
        return None
    zoom = float(zooms[stretch.argmin()])
    return [lens.with_focal(lens.camera.fx * zoom) if lens.doubt == GUESSED else lens for lens in lenses]


def _search(lenses: Sequence[Lens], pairs: Sequence[Pair]) -> tuple[list[Lens], float]:
    """Scan each guessed focal length in turn, then all together. Also returns the median cost of a pair."""
    views = np.array([(pair.first, pair.second) for pair in pairs])
    matrices = np.array([lens.camera.matrix for lens in lenses])
    fundamental = np.array([pair.epipolar.fundamental for pair in pairs])
    covariance = np.array([pair.epipolar.covariance for pair in pairs])

    def costs(rows: np.ndarray, zooms: Floats) -> Floats:
        cameras = np.broadcast_to(matrices[views[rows]], (*zooms.shape[:-1], len(rows), 2, 3, 3)).copy()
        cameras[..., :2] *= np.exp(zooms[..., views[rows], None, None])
        return _costs(fundamental[rows], covariance[rows], cameras[..., 0, :, :], cameras[..., 1, :, :])

    optics, guessed = number([lens.optics for lens in lenses]), np.array([lens.doubt == GUESSED for lens in lenses])
    groups = [optics == label for label in np.unique(optics[guessed])]
    zooms = np.zeros(len(lenses))
    for moving in [guessed] if len(groups) == 1 else [*groups, guessed] * _SWEEPS:
        rows = np.flatnonzero(moving[views].any(1))
        rows = rows[:: len(rows) // _PAIRS_PER_LENS + 1]
        trials = zooms + np.where(moving, _ZOOMS[:, None] - zooms[moving].mean(), 0)
        total = costs(rows, trials).sum(1) + (1 + 0.02 * len(rows)) * _ZOOMS**2
        zooms = trials[np.argmin(total)]
    found = [lens.with_focal(lens.camera.fx * float(np.exp(zoom))) for lens, zoom in zip(lenses, zooms, strict=True)]
    return found, float(np.median(costs(np.arange(len(pairs)), zooms)))


def _costs(fundamental: Floats, covariance: Floats, first: Floats, second: Floats) -> Floats:
    """How far secondᵀ F first is from having two equal singular values, for what is known of F: a robust χ².

    The bare gap between them would favour short lenses, through which noise in F shows less.
    """
    u, values, vt = np.linalg.svd(second.swapaxes(-1, -2) @ fundamental @ first)
    left, right = second @ u, first @ vt.swapaxes(-1, -2)

    def entry(i: int, j: int) -> Floats:
        """The gradient by F of entry (i, j) of the essential matrix, in the axes that make it diagonal."""
        return (left[..., :, i, None] * right[..., None, :, j]).reshape(*values.shape[:-1], 9)

    # The gap, the matching off-diagonal sum and the third singular value must all vanish; the last two do already.
    gradients = np.stack([entry(0, 0) - entry(1, 1), entry(0, 1) + entry(1, 0), entry(2, 2)], -2)
    gradients /= values[..., :1, None]
    spread = gradients @ covariance @ gradients.swapaxes(-1, -2) + np.diag([_FLOOR**2, _FLOOR**2, 1e-14])
    return np.log1p((1 - values[..., 1] / values[..., 0]) ** 2 * (np.linalg.inv(spread)[..., 0, 0] + _CEILING**-2))
