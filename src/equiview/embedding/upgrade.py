"""From affine cameras to orthographic ones, by finding the frame in which their rows are orthonormal.

Each function takes the cameras' linear parts (views, 2, 3) and gives new ones, or None if the frame is not determined.
"""

from itertools import product

import numpy as np

from equiview.arrays import Floats
from equiview.geometry import unit
from equiview.mpe.descent import nearest_orthonormal
from equiview.mpe.orthographic import view_directions, view_scales

_DEGENERATE = 1e-9
_UPPER = np.triu_indices(3)


def with_unit_scale(affine: Floats) -> Floats | None:
    """With Q = HHᵀ for the change of frame H, the conditions AQAᵀ = I are linear in Q."""
    across, down, mixed = _conditions(affine)
    system, wanted = np.vstack([across, down, 2 * mixed]), np.repeat([1.0, 1.0, 0.0], len(affine))
    solution = _solve(system, wanted)
    return None if solution is None else nearest_orthonormal(affine @ _frame(solution))


def with_free_scales(affine: Floats) -> Floats | None:
    """The same with AQAᵀ = s²I for any s. The scales' mean is 1."""
    across, down, mixed = _conditions(affine / np.linalg.norm(affine, axis=(1, 2), keepdims=True))
    system = np.vstack([across - down, 2 * mixed, (across + down).mean(0)])
    solution = _solve(system, np.append(np.zeros(len(system) - 1), 1.0))
    if solution is None:
        return None
    rows = affine @ _frame(solution)
    return nearest_orthonormal(rows) * (view_scales(rows) / view_scales(rows).mean())[:, None, None]


def of_a_plane(affine: Floats) -> Floats | None:
    """For points with z = 0. A tilted plane keeps its lengths along one direction, so det(AQAᵀ − I) = 0.

    That is linear in det Q and the three numbers of Q. The sign of each view's tilt is left to chance.
    """
    maps = affine[:, :, :2]
    gram = maps.mT @ maps
    system = np.column_stack([gram[:, 0, 0], 2 * gram[:, 0, 1], gram[:, 1, 1], -np.linalg.det(gram)])
    solution = _solve(system, np.ones(len(maps)), 1e-3)
    if solution is None:
        return None
    values, vectors = np.linalg.eigh(solution[[[0, 1], [1, 2]]])
    if values[0] <= 0:
        return None
    maps = maps @ vectors * np.sqrt(values)
    values, vectors = np.linalg.eigh(np.eye(2) - maps @ maps.mT)
    return nearest_orthonormal(np.dstack([maps, vectors[:, :, 1] * np.sqrt(np.abs(values[:, 1:]))]))


def rolled_projections(affine: Floats, known: Floats, flat: bool) -> list[Floats]:
    """The known projections, each turned or mirrored in its image so as to agree with `affine`.

    Two views agree in four ways, which the other views must tell apart. All are returned, the likeliest first.
    Views of a `flat` shape count only within its plane, and the pair's second view may be tilted either way.
    """
    directions = view_directions(known)
    pair = list(np.unravel_index(np.abs(directions @ directions.T).argmin(), (len(known), len(known))))
    theirs, counted, ranked = _along_and_across(known[pair]), 2 if flat else 3, []
    for tilt, *signs in product([1, -1] if flat else [1], [1], [1, -1], [1, -1]):
        ours = _along_and_across(affine[pair] * np.array([[[1, 1, 1]], [[1, 1, tilt]]]))
        axes = (np.linalg.pinv(theirs) @ (np.array(signs)[:, None] * ours))[:, :counted]
        wanted = affine[:, :, :counted]
        rolled = nearest_orthonormal(wanted @ (known @ axes).mT) @ known
        ranked.append((np.sum((rolled @ axes - wanted) ** 2), rolled))
    return [rolled for _, rolled in sorted(ranked, key=lambda each: each[0])]


def _along_and_across(pair: Floats) -> Floats:
    """Three rows: the image direction that two views share, and the one across it in either."""
    first, second = unit(np.linalg.svd(pair.reshape(4, 3))[0][:, 3].reshape(2, 2))
    return np.array([first @ pair[0], [-first[1], first[0]] @ pair[0], [-second[1], second[0]] @ pair[1]])


def _conditions(affine: Floats) -> tuple[Floats, Floats, Floats]:
    """The coefficients of Q's upper triangle in aᵀQa, bᵀQb and aᵀQb, for each camera's rows a and b."""

    def of(a: Floats, b: Floats) -> Floats:
        outer = a[:, :, None] * b[:, None]
        return ((outer + outer.mT) / (1 + np.eye(3)))[:, *_UPPER]

    across, down = affine[:, 0], affine[:, 1]
    return of(across, across), of(down, down), of(across, down)


def _solve(system: Floats, wanted: Floats, degenerate: float = _DEGENERATE) -> Floats | None:
    norms = np.maximum(np.linalg.norm(system, axis=0), 1e-6 * np.linalg.norm(system))
    solution, _, rank, _ = np.linalg.lstsq(system / norms, wanted, rcond=degenerate)
    return solution / norms if rank == system.shape[1] else None


def _frame(upper: Floats) -> Floats:
    """H from Q. Noise can make the eigenvalue of depth negative; its size is then as good a start as any."""
    metric = np.zeros((3, 3))
    metric[_UPPER] = upper
    values, vectors = np.linalg.eigh(metric, "U")
    return vectors * np.sqrt(np.abs(values))
