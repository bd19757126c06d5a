"""Point maps as terms of a problem: they hold the views in place wherever tracks do not.

Each view carries a few *anchors*: its centre, and a grid of points on its surface. Its camera sees them stiffly, and
every window that has the view sees them loosely, through one similarity for the whole window. So no window and no view
is a reference. A view's own map also sees the points of its tracks, which ties the maps' scale to theirs.
"""

from dataclasses import dataclass, replace

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.geometry import Similarity, transform_points
from equiview.mpe import BLOCK, Estimate, Prior, Problem
from equiview.mpe.pinhole import block_poses
from equiview.mpe.point_map import SCALE_TERMS, PointMap
from equiview.sfm.maps import Maps, cell_centres, cells_at, lattice
from equiview.tracks import sum_rows

_GRID = lattice(3)
_SURFACE_NOISE = 0.07  # Of an anchor, over its distance. Those of one map err alike, so this is more than any one does.
_CENTRE_NOISE = 0.015  # Of a camera's centre, over the typical depth.
_TRACK_NOISE = 0.35  # Likewise for the point of a track: a map's many depths are worth only a few.
_STIFFNESS = 30.0
_LOSS_SCALE = 1.5  # In units of noise.


@dataclass(frozen=True, eq=False)
class Scaffold:
    """Maps in the world's frame and unit."""

    windows: Maps
    own: Maps  # One row for each view. Its poses are those of the join: a model has better ones.

    def holds(self) -> Bools:
        """Which views are in a window."""
        return np.bincount(self.windows.view, minlength=len(self.own)) > 0

    def moved(self, motion: Similarity) -> "Scaffold":
        scale = np.array([motion.scale])
        return Scaffold(*(maps.moved(scale, motion.rotation, motion.translation) for maps in (self.windows, self.own)))


@dataclass(frozen=True, eq=False)
class Sightings:
    """Points of tracks, each with one view that sees it."""

    view: Ints
    point: Ints
    places: Floats  # (M, 2)
    rays: Floats  # (M, 3) at depth 1


class Bracing:
    """A scaffold added to a problem whose first blocks are the views' poses about `pivots`.

    After the problem's own blocks come a scale for each view, a pose for each window, and a scale for each window.
    """

    def __init__(
        self,
        scaffold: Scaffold,
        problem: Problem,
        start: Estimate,
        pivots: Floats,
        variance: float = 1.0,
        sightings: Sightings | None = None,
    ) -> None:
        own, windows, views = scaffold.own, scaffold.windows, len(scaffold.own)
        self._scaffold, self._first = scaffold, len(start.blocks)
        self._window = np.unique(windows.window, return_inverse=True)[1]
        count = int(self._window.max()) + 1
        self._pivots = sum_rows(self._window, windows.pose[:, :3, 3], count) / np.bincount(self._window)[:, None]
        view_blocks = np.column_stack([np.arange(views), self._first + np.arange(views)])
        window_blocks = self._first + views + np.arange(2 * count).reshape(2, -1).T
        loss_scale = _LOSS_SCALE * np.sqrt(variance)

        held = np.flatnonzero(scaffold.holds())
        local, noise = _anchors(own[held])
        anchors = transform_points(block_poses(start.blocks[held], pivots[held])[:, None], local)
        numbers = len(start.points) + np.arange(noise.size).reshape(noise.shape)
        stiff = _observed(held, numbers, local, _STIFFNESS * variance / noise**2)
        local, noise = _anchors(windows)
        weight = variance * windows.trust[:, None] * np.c_[np.ones(len(windows)), windows.confidence[:, _GRID] + 0.05]
        in_world = transform_points(windows.pose[:, None], local) - self._pivots[self._window, None]
        loose = _observed(self._window, numbers[np.searchsorted(held, windows.view)], in_world, weight / noise**2)
        perspectives = [
            PointMap(*stiff, view_blocks, None, pivots),
            PointMap(*loose, window_blocks, loss_scale, self._pivots),
        ]
        if sightings is not None:
            view, cells = sightings.view, cells_at(sightings.places)
            local = sightings.rays * own.depth[view, cells, None]
            weight = variance * (own.confidence[view, cells] + 0.01) / (_TRACK_NOISE**2 * np.sum(local**2, 1))
            perspectives.append(PointMap(view, sightings.point, local, weight, view_blocks, loss_scale / 5, pivots))

        free = np.repeat([SCALE_TERMS, np.ones(BLOCK, bool), SCALE_TERMS], [views, count, count], axis=0)
        none, prior, ties = np.zeros(free.shape), problem.prior, problem.ties
        self.start = Estimate(np.vstack([start.blocks, none]), np.vstack([start.points, anchors.reshape(-1, 3)]))
        self.problem = Problem(
            [*problem.perspectives, *perspectives],
            np.vstack([problem.free, free]),
            prior and Prior(np.vstack([prior.mean, none]), np.vstack([prior.stiffness, none])),
            None if ties is None else np.vstack([ties, ties.size + np.arange(free.size).reshape(free.shape)]),
        )

    def scaffold_at(self, estimate: Estimate) -> Scaffold:
        own, windows = self._scaffold.own, self._scaffold.windows
        sizes = np.cumsum([len(own), len(self._pivots)])
        view_scales, poses, scales = np.split(estimate.blocks[self._first :], sizes)
        scale, motion = np.exp(scales[self._window, 0]), block_poses(poses, self._pivots)[self._window]
        translation = transform_points(motion, -scale[:, None] * self._pivots[self._window])
        own = replace(own, depth=own.depth * np.exp(view_scales[:, :1]))
        return Scaffold(windows.moved(scale, motion[:, :3, :3], translation), own)


def _anchors(maps: Maps) -> tuple[Floats, Floats]:
    """Each row's anchors (rows, anchors, 3) in its camera's frame, and their noise."""
    surface, typical = maps.local_points(np.arange(len(maps))[:, None], cell_centres(_GRID)), maps.typical_depth
    noise = np.column_stack([_CENTRE_NOISE * typical, _SURFACE_NOISE * np.linalg.norm(surface, axis=2)])
    return np.concatenate([np.zeros((len(maps), 1, 3)), surface], 1), noise


def _observed(view: Ints, point: Ints, xyz: Floats, weight: Floats) -> tuple[Ints, Ints, Floats, Floats]:
    return np.repeat(view, point.shape[1]), point.ravel(), xyz.reshape(-1, 3), weight.ravel()
