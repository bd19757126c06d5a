"""First poses for all views at once, from the motions between pairs: rotations, then baselines, then centres.

A pair is a small point map known up to scale. Pairs that share a view and some of its keypoints must agree on their
distances, which gives the ratio of their baselines. Unlike directions alone, this also places cameras along a line.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.geometry import make_poses, unit
from equiview.geometry.two_view import (
    LEAST_MATCHES,
    TOLERANCE,
    Motion,
    distances_along_rays,
    epipolar_errors,
    essential,
    fit_motions,
)
from equiview.matching.linking import FIRM, Pair
from equiview.parallel import thread_map
from equiview.sfm.averaging import average, average_rotations, components
from equiview.sfm.model import Model

_ROTATION_TOLERANCE = np.radians(6)
_CENTRE_TOLERANCE = 6.0  # In units of the noise that `_centres` expects.
_CELLS = 20  # Along each side of a picture.
_LEAST_SHARED = 3  # Keypoints that two pairs need in common for their baselines to be compared.


@dataclass(frozen=True, eq=False)
class _Edge:
    """One reading of a pair, with the matches that bear it out."""

    pair: Pair
    motion: Motion
    matches: Ints  # (M, 2)
    distances: Floats  # (M, 2) from either camera, for a baseline of 1
    precision: Floats  # (M,) parallax over noise: one over the distances' relative error

    @property
    def moved(self) -> bool:
        return bool(self.motion.translation.any())


def start_poses(model: Model, pairs: Sequence[Pair]) -> tuple[Floats, list[Ints]]:
    """`world_from_camera` for the largest rigid set of views, NaN for the rest, and the matches that agree with it.

    `model` supplies the lenses, and as its tracks the keypoint table that `pairs` refer to.
    """
    rays, noise, count = model.rays(), model.ray_noise(), model.view_count
    edges = [edge for readings in thread_map(lambda pair: _read(pair, rays, noise), pairs) for edge in readings]
    poses = np.full((count, 4, 4), np.nan)
    if not any(edge.moved for edge in edges):
        return poses, []

    relative = np.array([edge.motion.rotation for edge in edges])
    camera_from_world, misses = average_rotations(_views(edges), relative, _trust(edges), count)
    closest = {edges[index].pair: index for index in np.argsort(-misses) if misses[index] < _ROTATION_TOLERANCE}
    edges = [edges[index] for index in sorted(closest.values())]
    if not any(edge.moved for edge in edges):
        return poses, []

    edges, baselines = _baselines(edges, model.cells(_CELLS))
    centres, agrees = _centres(edges, baselines, camera_from_world)
    edges = [edge for edge, kept in zip(edges, agrees, strict=True) if kept]
    labels = components(_views(edges), count)
    placed = labels == np.bincount(labels).argmax()
    poses[placed] = make_poses(camera_from_world.swapaxes(1, 2), centres - centres[placed].mean(0))[placed]
    return poses, [edge.matches for edge in edges if placed[edge.pair.first]]


def _read(pair: Pair, rays: Floats, ray_noise: Floats) -> list[_Edge]:
    matches = pair.inliers
    first, second, noise = rays[matches[:, 0]], rays[matches[:, 1]], float(np.median(ray_noise[matches]))
    edges = []
    for motion in fit_motions(first, second, noise, pair.epipolar.flat):
        distances, parallax = distances_along_rays(motion, unit(first), unit(second))
        measured = (distances > 0).all(1) & (parallax > 2 * noise)
        fits = measured | (parallax < 2 * TOLERANCE * noise)
        if motion.translation.any():
            fits &= (
                epipolar_errors(essential(motion.rotation, motion.translation), first, second) < 2 * TOLERANCE * noise
            )
        if fits.sum() >= max(LEAST_MATCHES, 0.4 * len(matches)):
            motion = motion if (measured & fits).sum() >= _LEAST_SHARED else Motion(motion.rotation, np.zeros(3))
            edges.append(_Edge(pair, motion, matches[fits], distances[fits], (measured * parallax / noise)[fits]))
    return edges


def _views(edges: Sequence[_Edge]) -> Ints:
    return np.array([(edge.pair.first, edge.pair.second) for edge in edges], np.int64).reshape(-1, 2)


def _trust(edges: Sequence[_Edge]) -> Floats:
    return np.array([len(edge.matches) for edge in edges], float)


def _baselines(edges: list[_Edge], cells: Ints) -> tuple[list[_Edge], Floats]:
    """The edges whose baselines can be put in one unit, and those baselines. The typical distance to a point is 1."""
    moved, still = [edge for edge in edges if edge.moved], [edge for edge in edges if not edge.moved]
    ratios = _baseline_ratios(moved, np.arange(len(cells)))
    logs, labels = _log_baselines(ratios, len(moved))
    firm = _trust(moved) >= FIRM
    if len(np.unique(labels[firm])) > 1:
        # Across wide baselines no keypoint may be in two pairs, but neighbouring keypoints lie about equally far away.
        rough = _baseline_ratios(moved, cells)
        bridges = firm[rough.couples].all(1) & (np.ptp(labels[rough.couples], axis=1) > 0) & (rough.noise < 0.2)
        ratios = _Ratios(*(np.concatenate([exact, near[bridges]]) for exact, near in zip(ratios, rough, strict=True)))
        logs, labels = _log_baselines(ratios, len(moved))

    reach = np.bincount(np.unique(np.column_stack([np.repeat(labels, 2), _views(moved).ravel()]), axis=0)[:, 0])
    chosen = np.flatnonzero(labels == np.lexsort((np.bincount(labels, _trust(moved)), reach))[-1])
    moved = [moved[index] for index in chosen]
    baselines = np.exp(logs[chosen] - logs[chosen].mean())
    baselines /= np.median(baselines * [np.median(edge.distances[edge.precision > 0]) for edge in moved])
    return moved + still, np.concatenate([baselines, np.zeros(len(still))])


class _Ratios(NamedTuple):
    couples: Ints  # (C, 2) edges
    logs: Floats  # Of the second's baseline over the first's.
    noise: Floats
    shared: Ints  # How many distances were compared.


def _baseline_ratios(edges: Sequence[_Edge], places: Ints) -> _Ratios:
    """Compare the edges' distances to keypoints that have the same number in `places`."""
    place = places[np.concatenate([edge.matches.ravel() for edge in edges])]
    distance = np.concatenate([edge.distances.ravel() for edge in edges])
    precision = np.concatenate([np.repeat(edge.precision, 2) for edge in edges])
    index = np.repeat(np.arange(len(edges)), [edge.matches.size for edge in edges])

    rows = np.flatnonzero(precision > 0)
    rows = rows[np.argsort(place[rows] + 1 / (2 + precision[rows]))]
    best = rows[np.searchsorted(place[rows], place[rows])]  # The most precise distance to each place.
    rows, best = rows[index[rows] != index[best]], best[index[rows] != index[best]]
    logs, key = np.log(distance[best] / distance[rows]), index[best] * len(edges) + index[rows]

    order = np.lexsort((logs, key))
    keys, starts, counts = np.unique(key[order], return_index=True, return_counts=True)
    keys, starts, counts = (column[counts >= _LEAST_SHARED] for column in (keys, starts, counts))
    low, median, high = (order[starts + counts * quarter // 4] for quarter in (1, 2, 3))
    noise = 0.01 + logs[high] - logs[low] + 1 / precision[rows[median]]
    return _Ratios(np.column_stack(np.divmod(keys, len(edges))), logs[median], noise, counts)


def _log_baselines(ratios: _Ratios, count: int) -> tuple[Floats, Ints]:
    """The log of each edge's baseline, and a label that is equal where they are in the same unit."""
    logs, misses = average(ratios.couples, ratios.logs[:, None], ratios.noise, np.sqrt(ratios.shared), count)
    return logs[:, 0], components(ratios.couples[misses < 4], count)


def _centres(edges: Sequence[_Edge], baselines: Floats, camera_from_world: Floats) -> tuple[Floats, Bools]:
    views = _views(edges)
    translations = np.array([edge.motion.translation for edge in edges])
    steps = -np.einsum("eji,ej->ei", camera_from_world[views[:, 1]], translations) * baselines[:, None]
    centres, misses = average(views, steps, 0.04 * baselines + 0.004, _trust(edges), len(camera_from_world))
    return centres, misses < _CENTRE_TOLERANCE
