"""A reconstruction in the making."""

from dataclasses import dataclass, replace

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.geometry import Similarity, angle_between, transform_points, unit
from equiview.mpe.pinhole import LensTerm
from equiview.sfm.lenses import Lens, LensBlocks
from equiview.sfm.maps import cells_at
from equiview.sfm.scaffold import Scaffold
from equiview.sfm.triangulation import triangulate
from equiview.tracks import Tracks, sum_rows

FITS = 2.0  # An observation of a settled model is used when its error is below this many times its noise.
LEAST_PARALLAX = 2.0  # In units of noise. With less, a point cannot be told from one at infinity.


@dataclass(frozen=True, eq=False)
class Model:
    """Lenses, poses and points, with every observation that might belong to them.

    An observation's *noise* is one over the root of its weight: the error, in pixels, that it may well have.
    """

    lenses: list[Lens]  # One per view.
    world_from_camera: Floats  # (views, 4, 4); NaN while a view is not placed.
    tracks: Tracks  # Sorted by point.
    points: Floats  # (points, 3); NaN while a point is not placed.
    used: Bools  # The observations that fit, of placed points in placed views.
    held: Bools  # The views whose poses the user gave. They never move.
    scaffold: Scaffold | None = None  # A network's point maps, which hold the views that tracks do not.

    @classmethod
    def unplaced(cls, lenses: list[Lens], tracks: Tracks) -> "Model":
        poses, points = np.full((len(lenses), 4, 4), np.nan), np.full((tracks.point_count, 3), np.nan)
        return cls(lenses, poses, tracks, points, np.zeros(len(tracks), bool), np.zeros(len(lenses), bool))

    @property
    def view_count(self) -> int:
        return len(self.lenses)

    @property
    def placed(self) -> Bools:
        return np.isfinite(self.world_from_camera[:, 0, 0])

    @property
    def tangential(self) -> Floats:
        return np.array([lens.camera.distortion[2:] for lens in self.lenses])

    def track_lengths(self) -> Ints:
        """For each point, how many of its observations are used."""
        return np.bincount(self.tracks.point[self.used], minlength=len(self.points))

    def rays(self) -> Floats:
        """Each observation as a point at depth 1 in its camera's frame."""
        blocks, rays = LensBlocks.of(self.lenses), np.empty((len(self.tracks), 3))
        lens_of_row = blocks.of_view[self.tracks.view]
        for index, lens in enumerate(blocks.lenses):
            rows = np.flatnonzero(lens_of_row == index)
            rays[rows] = lens.camera.rays(self.tracks.xy[rows])
        return rays

    def ray_noise(self) -> Floats:
        """Each observation's noise as an angle."""
        focals = np.array([lens.camera.fx for lens in self.lenses])
        return 1 / (np.sqrt(self.tracks.weight) * focals[self.tracks.view])

    def places(self) -> Floats:
        """Each observation's position over its picture's sides."""
        sizes = np.array([(lens.camera.width, lens.camera.height) for lens in self.lenses])
        return self.tracks.xy / sizes[self.tracks.view]

    def cells(self, side: int) -> Ints:
        """For each observation, a number for its view and its cell in a grid of `side` by `side`."""
        column, row = np.clip(side * self.places(), 0, side - 1).astype(np.int64).T
        return (self.tracks.view * side + row) * side + column

    def parallax(self) -> Floats:
        """For each point, about the angle between two of its used rays; 0 when it has none."""
        seen, lengths = self.tracks[self.used], self.track_lengths()
        directions = unit(self.points[seen.point] - self.world_from_camera[seen.view, :3, 3])
        sums = sum_rows(seen.point, directions, len(self.points))
        return 2 * np.arccos(np.minimum(np.linalg.norm(sums, axis=1) / np.maximum(lengths, 1), 1)) * (lengths > 0)

    def distances(self) -> Floats:
        """For each view, the geometric mean of the distances to its points; NaN when it has none."""
        seen = self.tracks[self.used]
        distances = np.linalg.norm(self.points[seen.point] - self.world_from_camera[seen.view, :3, 3], axis=1)
        sums, counts = (np.bincount(seen.view, weights, self.view_count) for weights in (np.log(distances), None))
        return np.exp(sums / np.where(counts, counts, np.nan))

    def triangulated(self, tolerance: float = FITS, tracks: Tracks | None = None) -> "Model":
        """Find all points afresh, of new `tracks` if given, using observations that fit to `tolerance` times noise."""
        model = self if tracks is None else replace(self, tracks=tracks)
        rows = np.flatnonzero(self.placed[model.tracks.view])
        view, point, noise = model.tracks.view[rows], model.tracks.point[rows], model.ray_noise()[rows]
        rotations, centres = self.world_from_camera[:, :3, :3], self.world_from_camera[:, :3, 3]
        directions = unit(np.einsum("nij,nj->ni", rotations[view], model.rays()[rows]))
        starts = np.searchsorted(point, np.arange(model.tracks.point_count + 1))
        points, agrees = triangulate(centres[view], directions, tolerance * noise, starts)
        used = np.zeros(len(model.tracks), bool)
        used[rows] = agrees
        model = replace(model, points=points, used=used)
        used = used.copy()
        used[rows] &= model.parallax()[point] > LEAST_PARALLAX * noise
        model = model.using(used)
        return model.lifted(tolerance * model.ray_noise()) if model.scaffold else model

    def lifted(self, tolerance: Floats | float) -> "Model":
        """Put the points that have no place at the scaffold's depth, with the rays that miss by under `tolerance`."""
        assert self.scaffold
        rows = np.flatnonzero(np.isnan(self.points[self.tracks.point, 0]) & self.placed[self.tracks.view])
        view, point = self.tracks.view[rows], self.tracks.point[rows]
        poses, depth = self.world_from_camera[view], self.scaffold.own.depth[view, cells_at(self.places()[rows])]
        guesses = transform_points(poses, self.rays()[rows] * depth[:, None])
        points, used = self.points.copy(), self.used.copy()
        points[point] = sum_rows(point, guesses, len(points))[point] / np.bincount(point)[point, None]
        misses = angle_between(guesses - poses[:, :3, 3], points[point] - poses[:, :3, 3])
        used[rows] = misses < np.broadcast_to(tolerance, len(used))[rows]
        return replace(self, points=points).using(used)

    def using(self, used: Bools) -> "Model":
        """Use only these observations, and forget the points that are left with fewer than two."""
        alive = np.bincount(self.tracks.point[used], minlength=len(self.points)) >= 2
        return replace(self, points=np.where(alive[:, None], self.points, np.nan), used=used & alive[self.tracks.point])

    def freeing(self, *terms: LensTerm) -> "Model":
        return replace(self, lenses=[replace(lens, free=lens.free.union(terms)) for lens in self.lenses])

    def without(self, views: Bools) -> "Model":
        """Take the poses from these views. Those that the scaffold holds lose their observations instead."""
        loosened = views & (self.scaffold.holds() if self.scaffold else False)
        poses = np.where((views & ~loosened)[:, None, None], np.nan, self.world_from_camera)
        kept, used = ~loosened[self.tracks.view], self.used & ~views[self.tracks.view]
        return replace(self, world_from_camera=poses, tracks=self.tracks[kept]).using(used[kept])

    def moved(self, motion: Similarity) -> "Model":
        poses, points = motion.poses(self.world_from_camera), motion.points(self.points)
        return replace(
            self, world_from_camera=poses, points=points, scaffold=self.scaffold and self.scaffold.moved(motion)
        )
