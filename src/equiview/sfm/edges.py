"""Pairs of views read as motions, through the lenses as they are known so far."""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import permutations

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.geometry import rotation_angles, unit
from equiview.geometry.two_view import (
    LEAST_MATCHES,
    TOLERANCE,
    Motion,
    distances_along_rays,
    epipolar_errors,
    essential,
    fit_motions,
    fit_translation,
    rotation_covariance,
)
from equiview.matching.linking import Pair
from equiview.parallel import thread_map

LEAST_DISTANCES = 3  # With fewer, a baseline is not measured.
_LEAST_TURN_NOISE = np.radians(0.7)  # What a lens that is not yet calibrated does to a pair's rotation.
_OTHER_PLANE = 0.3  # Radians between normals, from which they are of different planes.


@dataclass(frozen=True, eq=False)
class Edge:
    """One reading of a pair, with the matches that bear it out."""

    pair: Pair
    motion: Motion
    matches: Ints  # (M, 2)
    distances: Floats  # (M, 2) from either camera, for a baseline of 1
    precision: Floats  # (M,) parallax over noise: one over the distances' relative error
    noise: float  # Of its rays, in radians.
    covariance: Floats | None = None  # Of its rotation.

    @classmethod
    def of(cls, pair: Pair, motion: Motion, rays: Floats, noise: float) -> "Edge":
        first, second = rays[pair.inliers.T]
        distances, parallax = distances_along_rays(motion, unit(first), unit(second))
        measured = (distances > 0).all(1) & (parallax > 2 * noise)
        fits = measured | (parallax < 2 * TOLERANCE * noise)
        fits &= epipolar_errors(essential(motion.rotation, motion.translation), first, second) < 2 * TOLERANCE * noise
        motion = motion if (measured & fits).sum() >= LEAST_DISTANCES else Motion(motion.rotation, np.zeros(3))
        return cls(pair, motion, pair.inliers[fits], distances[fits], (measured * parallax / noise)[fits], noise)

    @property
    def moved(self) -> bool:
        return bool(self.motion.translation.any())


def read_edges(pairs: Sequence[Pair], rays: Floats, ray_noise: Floats) -> list[Edge]:
    """An edge for each pair that a motion explains, and rival edges where a plane leaves the motion in doubt."""
    readings = thread_map(lambda pair: _read(pair, rays, ray_noise), pairs)
    flat = [edge for edges in readings for edge in edges if edge.pair.epipolar.flat and edge.moved]
    discord = dict(zip(flat, _plane_discord(flat, rays), strict=True))
    return [
        edge
        for edges in readings
        for edge in edges
        if discord.get(edge, 0) <= 1.3 * min(discord.get(rival, np.inf) for rival in edges)
    ]


def _read(pair: Pair, rays: Floats, ray_noise: Floats) -> list[Edge]:
    first, second = rays[pair.inliers.T]
    noise, edges = float(np.median(ray_noise[pair.inliers])), []
    for motion in fit_motions(first, second, noise, pair.epipolar.flat):
        edge = Edge.of(pair, motion, rays, noise)
        if len(edge.matches) >= max(LEAST_MATCHES, 0.4 * len(first)):
            covariance = rotation_covariance(edge.motion, *rays[edge.matches.T]) * noise**2
            edges.append(replace(edge, covariance=covariance + _LEAST_TURN_NOISE**2 * np.eye(3)))
    return edges


def revised(edge: Edge, camera_from_world: Floats, rays: Floats) -> Edge:
    """The edge with the rotation that all views agree on, and so with better distances, if its matches fit that."""
    rotation = camera_from_world[edge.pair.second] @ camera_from_world[edge.pair.first].T
    if not edge.moved or rotation_angles(rotation.T @ edge.motion.rotation) < _LEAST_TURN_NOISE:
        return edge
    new = Edge.of(edge.pair, fit_translation(rotation, *rays[edge.matches.T]), rays, edge.noise)
    return new if new.moved and len(new.matches) > 0.9 * len(edge.matches) else edge


def views_of(edges: Sequence[Edge]) -> Ints:
    return np.array([(edge.pair.first, edge.pair.second) for edge in edges], np.int64).reshape(-1, 2)


def match_counts(edges: Sequence[Edge]) -> Floats:
    return np.array([len(edge.matches) for edge in edges], float)


def _plane_discord(edges: Sequence[Edge], rays: Floats) -> Floats:
    """How far each edge's plane is tilted from the nearest that each other pair finds in the same views.

    A plane allows two motions, but only the true one finds the same plane whichever the second view.
    """
    planes: dict[int, dict[Pair, list[tuple[int, Floats]]]] = defaultdict(lambda: defaultdict(list))
    for index, edge in enumerate(edges):
        measured = edge.precision > 0
        for side, view in enumerate((edge.pair.first, edge.pair.second)):
            points = unit(rays[edge.matches[measured, side]]) * edge.distances[measured, side, None]
            nearness = 1 / edge.distances[measured, side]
            planes[view][edge.pair].append((index, unit(np.linalg.lstsq(points * nearness[:, None], nearness)[0])))
    discord = np.zeros(len(edges))
    for in_view in planes.values():
        for own, other in permutations(in_view.values(), 2):
            for index, normal in own:
                discord[index] += min(_OTHER_PLANE, *(math.dist(normal, rival) for _, rival in other))
    return discord
