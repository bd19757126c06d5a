"""Bundle adjustment: a model, put to the solver and read back."""

from dataclasses import dataclass, replace

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.mpe import BLOCK, Estimate, Problem, SolverOptions, solve
from equiview.mpe.pinhole import Pinhole, block_poses, pose_blocks
from equiview.sfm.lenses import LensBlocks
from equiview.sfm.model import Model
from equiview.sfm.scaffold import Bracing, Sightings
from equiview.tracks import Tracks, group_rows, rank_within, sum_rows

_LOSS_SCALE = 2.0  # Times the median error.
# Neighbouring observations err alike, so they are worth less against a prior than their number says.
_OVERCOUNT = 10.0


@dataclass(frozen=True, eq=False)
class Bundle:
    """The solver's problem for some points of a model. Its blocks are poses, lenses, then a scaffold's."""

    model: Model
    lenses: LensBlocks
    points: Ints  # The model's numbers for the problem's points.
    pivots: Floats
    problem: Problem
    start: Estimate
    variance: float  # Of a weighted residual, allowing for the overcount.
    bracing: Bracing | None

    @classmethod
    def of(cls, model: Model, per_view: int | None = None) -> "Bundle":
        """With `per_view`, only about that many observations of each view take part."""
        rows = np.flatnonzero(model.used if per_view is None else _thinned(model, per_view))
        seen = model.tracks[rows]
        first = np.diff(seen.point, prepend=-1) != 0
        points, views, lenses = seen.point[first], model.view_count, LensBlocks.of(model.lenses)
        pivots = _pivots(model, seen)
        renumbered = Tracks(seen.view, np.cumsum(first) - 1, seen.xy, seen.weight)
        pinhole = Pinhole(renumbered, views + lenses.of_view, pivots=pivots, tangential=model.tangential)

        poses = np.zeros((views, BLOCK))
        poses[model.placed] = pose_blocks(model.world_from_camera[model.placed], pivots[model.placed])
        start = Estimate(np.vstack([poses, lenses.values()]), model.points[points])
        median = max(float(np.median(pinhole.errors(start) * np.sqrt(seen.weight))), 1e-6)
        pinhole.loss_scale, variance = _LOSS_SCALE * median, _OVERCOUNT * median**2

        moving = model.placed & ~model.held
        free = np.vstack([np.repeat(moving[:, None], BLOCK, 1), lenses.free()])
        ties = np.vstack([np.arange(poses.size).reshape(-1, BLOCK), poses.size + lenses.ties()])
        problem = Problem([pinhole], free, lenses.prior(views, variance), ties)
        if not model.scaffold:
            return cls(model, lenses, points, pivots, problem, start, variance, None)
        bracing = Bracing(model.scaffold, problem, start, pivots, median**2, _sightings(model, rows, first))
        return cls(model, lenses, points, pivots, bracing.problem, bracing.start, variance, bracing)

    @property
    def lens_blocks(self) -> slice:
        return slice(self.model.view_count, self.model.view_count + len(self.lenses.lenses))

    def model_at(self, estimate: Estimate) -> Model:
        """The model with these values. Points that took no part are forgotten until it is next triangulated."""
        model, views = self.model, self.model.view_count
        poses = np.where(model.placed[:, None, None], block_poses(estimate.blocks[:views], self.pivots), np.nan)
        points = np.full_like(model.points, np.nan)
        points[self.points] = estimate.points[: len(self.points)]
        used = model.used & np.isfinite(points[model.tracks.point, 0])
        lenses = self.lenses.of_views(estimate.blocks[self.lens_blocks])
        scaffold = self.bracing.scaffold_at(estimate) if self.bracing else None
        return Model(lenses, poses, model.tracks, points, used, model.held, scaffold)


def adjust(model: Model, steps: int, per_view: int | None = None, tolerance: float = 1e-3) -> Model:
    """Move poses, points and the free lens terms to fit the used observations."""
    if not model.used.any():
        return model
    bundle = Bundle.of(model, per_view)
    return bundle.model_at(solve(bundle.problem, bundle.start, SolverOptions(steps, tolerance, 1e-6)).estimate)


def errors(model: Model) -> Floats:
    """The reprojection error of each used observation, in units of its noise."""
    bundle = Bundle.of(replace(model, scaffold=None))
    (pinhole,) = bundle.problem.perspectives
    return pinhole.errors(bundle.start) * np.sqrt(pinhole.weight)


def view_errors(model: Model) -> Floats:
    """Each view's median error in units of noise; NaN where it uses no observation."""
    rows, starts = group_rows(model.tracks.view[model.used], model.view_count)
    return np.array([np.median(part) if len(part) else np.nan for part in np.split(errors(model)[rows], starts[1:-1])])


def _pivots(model: Model, seen: Tracks) -> Floats:
    """The middle of what each view sees. Near points count for more, so that the horizon does not drag it away."""
    points = model.points[seen.point]
    nearness = 1 / np.sum((points - model.world_from_camera[seen.view, :3, 3]) ** 2, axis=1)
    sums = sum_rows(seen.view, nearness[:, None] * points, model.view_count)
    totals = np.bincount(seen.view, nearness, model.view_count)[:, None]
    return np.divide(sums, totals, out=np.nan_to_num(model.world_from_camera[:, :3, 3]), where=totals > 0)


def _sightings(model: Model, rows: Ints, first: Bools) -> Sightings:
    """One of the observations `rows` for each point, from its views by turns. `first` marks where points start."""
    starts = np.flatnonzero(first)
    point = np.arange(len(starts))
    chosen = replace(model, tracks=model.tracks[rows[starts + point % np.diff(starts, append=len(rows))]])
    return Sightings(chosen.tracks.view, point, chosen.places(), chosen.rays())


def _thinned(model: Model, per_view: int) -> Bools:
    """The used observations of each view's best points: long tracks first, but from all over the picture."""
    rows = np.flatnonzero(model.used)
    view, point = model.tracks.view[rows], model.tracks.point[rows]
    lengths = model.track_lengths()[point]
    turn = rank_within(model.cells(8)[rows], np.maximum(6 - lengths, 0))
    # A point brings all its observations along, so each view needs to choose only a part of its quota.
    chosen = np.zeros(len(model.points), bool)
    chosen[point[rank_within(view, turn) < per_view // 3]] = True
    return model.used & chosen[model.tracks.point]
