"""First poses for all views at once, from the motions between pairs: rotations, then baselines, then centres.

A pair is a small point map known up to scale. Pairs that share a view and some of its keypoints must agree on their
distances, which gives the ratio of their baselines. Unlike directions alone, this also places cameras along a line.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.geometry import make_poses
from equiview.matching.linking import FIRM, Pair
from equiview.parallel import thread_map
from equiview.sfm.averaging import average, average_rotations, components
from equiview.sfm.edges import LEAST_DISTANCES, Edge, match_counts, read_edges, revised, views_of
from equiview.sfm.model import Model

_ROTATION_TOLERANCE = 8.0  # In deviations.
_CENTRE_TOLERANCE = 6.0  # In units of the noise that `_centres` expects.
_CELLS = 16  # Along each side of a picture.


def start_poses(model: Model, pairs: Sequence[Pair]) -> tuple[Floats, list[Ints]]:
    """`world_from_camera` for the largest rigid set of views, NaN for the rest, and the matches that agree with it.

    `model` supplies the lenses, and as its tracks the keypoint table that `pairs` refer to.
    """
    rays, noise, count = model.rays(), model.ray_noise(), model.view_count
    edges = read_edges(pairs, rays, noise)
    poses = np.full((count, 4, 4), np.nan)
    if not any(edge.moved for edge in edges):
        return poses, []

    relative, covariance = np.array([(edge.motion.rotation, edge.covariance) for edge in edges]).swapaxes(0, 1)
    camera_from_world, misses = average_rotations(
        views_of(edges), relative, covariance, np.sqrt(match_counts(edges)), count
    )
    closest = {edges[index].pair: index for index in np.argsort(-misses) if misses[index] < _ROTATION_TOLERANCE}
    edges = thread_map(lambda index: revised(edges[index], camera_from_world, rays), sorted(closest.values()))
    if not any(edge.moved for edge in edges):
        return poses, []

    edges, baselines = _baselines(edges, model.cells(_CELLS))
    centres, agrees = _centres(edges, baselines, camera_from_world)
    edges = [edge for edge, kept in zip(edges, agrees, strict=True) if kept]
    labels = components(views_of(edges), count)
    placed = labels == np.bincount(labels).argmax()
    poses[placed] = make_poses(camera_from_world.swapaxes(1, 2), centres - centres[placed].mean(0))[placed]
    return poses, [edge.matches for edge in edges if placed[edge.pair.first]]


def _baselines(edges: list[Edge], cells: Ints) -> tuple[list[Edge], Floats]:
    """The edges whose baselines can be put in one unit, and those baselines. The typical distance to a point is 1."""
    moved, still = [edge for edge in edges if edge.moved], [edge for edge in edges if not edge.moved]
    ratios = _baseline_ratios(moved, np.arange(len(cells)))
    logs, labels = _log_baselines(ratios, len(moved))
    firm = match_counts(moved) >= FIRM
    if len(np.unique(labels[firm])) > 1:
        # Across wide baselines no keypoint may be in two pairs, but neighbouring keypoints lie about equally far away.
        rough = _baseline_ratios(moved, cells)
        bridges = firm[rough.couples].all(1) & (np.ptp(labels[rough.couples], axis=1) > 0) & (rough.noise < 0.2)
        ratios = _Ratios._make(np.concatenate([own, near[bridges]]) for own, near in zip(ratios, rough, strict=True))
        logs, labels = _log_baselines(ratios, len(moved))

    reach = np.bincount(np.unique(np.column_stack([np.repeat(labels, 2), views_of(moved).ravel()]), axis=0)[:, 0])
    chosen = np.flatnonzero(labels == np.lexsort((np.bincount(labels, match_counts(moved)), reach))[-1])
    moved = [moved[index] for index in chosen]
    baselines = np.exp(logs[chosen] - logs[chosen].mean())
    baselines /= np.median(baselines * [np.median(edge.distances[edge.precision > 0]) for edge in moved])
    return moved + still, np.concatenate([baselines, np.zeros(len(still))])


class _Ratios(NamedTuple):
    couples: Ints  # (C, 2) edges
    logs: Floats  # Of the second's baseline over the first's.
    noise: Floats
    shared: Ints  # How many distances were compared.


def _baseline_ratios(edges: Sequence[Edge], places: Ints) -> _Ratios:
    """Compare the edges' distances to keypoints that have the same number in `places`."""
    place = places[np.concatenate([edge.matches.ravel() for edge in edges])]
    distance = np.concatenate([edge.distances.ravel() for edge in edges])
    precision = np.concatenate([np.repeat(edge.precision, 2) for edge in edges])
    index = np.repeat(np.arange(len(edges)), [edge.matches.size for edge in edges])

    rows = np.flatnonzero(precision > 0)
    rows = rows[np.argsort(place[rows] + 1 / (2 + precision[rows]))]
    best = rows[np.searchsorted(place[rows], place[rows])]  # The most precise distance to each place.
    once = np.unique(place[rows] * len(edges) + index[rows], return_index=True)[1]  # Each edge has one say per place.
    once = once[index[rows[once]] != index[best[once]]]
    rows, best = rows[once], best[once]
    logs, key = np.log(distance[best] / distance[rows]), index[best] * len(edges) + index[rows]

    order = np.lexsort((logs, key))
    keys, starts, counts = np.unique(key[order], return_index=True, return_counts=True)
    keys, starts, counts = (column[counts >= LEAST_DISTANCES] for column in (keys, starts, counts))
    low, median, high = (order[starts + counts * quarter // 4] for quarter in (1, 2, 3))
    noise = 0.01 + logs[high] - logs[low] + 1 / precision[rows[median]]
    return _Ratios(np.column_stack(np.divmod(keys, len(edges))), logs[median], noise, counts)


def _log_baselines(ratios: _Ratios, count: int) -> tuple[Floats, Ints]:
    """The log of each edge's baseline, and a label that is equal where they are in the same unit."""
    logs, misses = average(ratios.couples, ratios.logs[:, None], ratios.noise, np.sqrt(ratios.shared), count)
    return logs[:, 0], components(ratios.couples[misses < 4], count)


def _centres(edges: Sequence[Edge], baselines: Floats, camera_from_world: Floats) -> tuple[Floats, Bools]:
    views = views_of(edges)
    translations = np.array([edge.motion.translation for edge in edges])
    steps = -np.einsum("eji,ej->ei", camera_from_world[views[:, 1]], translations) * baselines[:, None]
    centres, misses = average(views, steps, 0.04 * baselines + 0.004, match_counts(edges), len(camera_from_world))
    return centres, misses < _CENTRE_TOLERANCE
