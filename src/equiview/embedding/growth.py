"""Affine cameras from tracks with wrong matches: a first pair of views, and then the others as points reach them."""

from dataclasses import dataclass

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.embedding.consensus import LEAST_NOISE, REJECT, Consensus, find_consensus
from equiview.embedding.overlap import LEAST_SHARED, Overlap
from equiview.embedding.refinement import AFFINE, refine
from equiview.embedding.robust import Relation, regression, subspace
from equiview.tracks import Tracks, group_rows

_PAIRS_RATED, _PAIRS_TRIED = 24, 3
_MOST_LOOSE_PAIRS = 2_000


@dataclass(frozen=True, eq=False)
class Growth:
    fit: Consensus
    rank: int  # 2 when no pair of views shows depth; points then have z = 0.


def grow(tracks: Tracks, overlap: Overlap, group: Ints) -> Growth:
    """Place as many views of the connected `group` as the tracks determine."""
    rng, views, points = np.random.default_rng(0), len(overlap.shared), tracks.point_count
    order, starts = group_rows(tracks.view, views)
    rows = np.split(order, starts[1:-1])
    pairs = group[np.argwhere(np.triu(overlap.shared[np.ix_(group, group)] >= LEAST_SHARED))]
    cameras, rank = _first_pair(tracks, rows, overlap, pairs, rng)
    fit, refined_at = find_consensus(tracks, cameras, points), 2
    while (widened := _with_more_views(tracks, rows, fit, group, rank, rng)) is not None:
        fit = find_consensus(tracks, widened, points, fit.noise)
        if fit.noise > LEAST_NOISE and fit.placed.sum() >= 2 * refined_at:  # Noise would pile up along a chain.
            fit, refined_at = refine(tracks, fit, AFFINE, 1), fit.placed.sum()
    if rank == 3 and 0 < len(loose := pairs[~fit.placed[pairs].all(1)]) <= _MOST_LOOSE_PAIRS:
        fit = find_consensus(tracks, _with_unreached_views(tracks, rows, fit, loose, rng), points, fit.noise)
    if fit.noise > LEAST_NOISE:
        fit = refine(tracks, fit, AFFINE)
    return Growth(fit, rank)


def _first_pair(
    tracks: Tracks, rows: list[Ints], overlap: Overlap, pairs: Ints, rng: np.random.Generator
) -> tuple[Floats, int]:
    """Cameras for the pair that shows the most depth. A point's four coordinates in two views span three dimensions."""
    chances = overlap.shared[*pairs.T] / overlap.shared[*pairs.T].sum()
    pairs = rng.choice(pairs, min(len(pairs), _PAIRS_RATED), replace=False, p=chances)
    tables = [_common(tracks, rows[first], rows[second]) for first, second in pairs]
    spreads = np.linalg.eigvalsh([(table - table.mean(0)).T @ (table - table.mean(0)) for table in tables])
    ranking = np.argsort(spreads[:, 0] - spreads[:, 1], kind="stable")[:_PAIRS_TRIED]

    planes = []
    for index in ranking:
        space, plane = subspace(tables[index], 3, rng), subspace(tables[index], 2, rng)
        if _shows_depth(space, plane):
            return _factorize(tables[index][space.inliers], 3, pairs[index], len(rows)), 3
        planes.append(tables[index][plane.inliers])
    return _factorize(planes[0], 2, pairs[ranking[0]], len(rows)), 2


def _common(tracks: Tracks, first: Ints, second: Ints) -> Floats:
    _, a, b = np.intersect1d(tracks.point[first], tracks.point[second], assume_unique=True, return_indices=True)
    return np.hstack([tracks.xy[first[a]], tracks.xy[second[b]]])


def _shows_depth(space: Relation, plane: Relation) -> bool:
    """Whether more points stand off the plane than noise and wrong matches explain."""
    off_plane = np.count_nonzero(space.inliers & (plane.errors > 0.7 * REJECT * space.noise))
    by_noise = 0.02 * len(space.errors) if space.noise > LEAST_NOISE else 0
    return bool(off_plane >= 1 + by_noise + 0.2 * np.count_nonzero(~space.inliers))


def _factorize(table: Floats, rank: int, pair: Ints, views: int) -> Floats:
    """Tomasi and Kanade's factorisation. Its points have a variance of 1 in every direction."""
    _, values, directions = np.linalg.svd(table - table.mean(0), full_matrices=False)
    rows = np.zeros((4, 4))
    rows[:, :rank], rows[:, 3] = directions[:rank].T * values[:rank] / np.sqrt(len(table)), table.mean(0)
    cameras = np.full((views, 2, 4), np.nan)
    cameras[pair] = rows.reshape(2, 2, 4)
    return cameras


def _with_more_views(
    tracks: Tracks, rows: list[Ints], fit: Consensus, group: Ints, rank: int, rng: np.random.Generator
) -> Floats | None:
    """The cameras, with those added that see the most placed points. None when no view can be added."""
    known = np.bincount(tracks.point[fit.kept], minlength=len(fit.points)) > 0
    counts = np.bincount(tracks.view[known[tracks.point]], minlength=len(rows))
    waiting = group[~fit.placed[group] & (counts[group] > rank)]
    cameras, enough = fit.cameras.copy(), 0.0
    for view in waiting[np.argsort(-counts[waiting], kind="stable")]:
        if counts[view] < enough:
            break
        seen = rows[view][known[tracks.point[rows[view]]]]
        spread = fit.spread[tracks.point[seen]]
        if (sharp := spread <= 30 * np.quantile(spread, 0.3, method="lower")).sum() >= 30:
            tries = [seen[sharp], seen][: 1 + (not sharp.all())]
        else:
            tries = [seen]
        for chosen in tries:
            if (camera := _resect(fit.points[tracks.point[chosen], :rank], tracks.xy[chosen], rng)) is not None:
                cameras[view], enough = camera, enough or min(0.6 * counts[view], 100)
                break
    return cameras if enough else None


def _resect(points: Floats, xy: Floats, rng: np.random.Generator) -> Floats | None:
    """The camera that sees the points at `xy`, unless those that agree lie on a plane and so leave it open."""
    relation, rank = regression(points, xy, rng), points.shape[1]
    agreeing = points[relation.inliers]
    if len(agreeing) <= rank:
        return None
    axes = np.linalg.svd(agreeing - agreeing.mean(0), full_matrices=False)[2]
    heights = np.sort(np.abs((agreeing - agreeing.mean(0)) @ axes[-1]))
    # One point off the plane would fit even if it were a wrong match.
    if heights[-1 if relation.inliers.all() else -2] < 1e-5:
        return None
    camera = np.zeros((2, 4))
    camera[:, :rank], camera[:, 3] = relation.matrix[:rank].T, relation.matrix[-1]
    return camera


def _with_unreached_views(
    tracks: Tracks, rows: list[Ints], fit: Consensus, pairs: Ints, rng: np.random.Generator
) -> Floats:
    """Add the views that too few placed points reach, where the points that `pairs` share determine them after all.

    A pair's points satisfy a·x₁ + b·x₂ + c = 0, so its cameras satisfy aᵀC₁ + bᵀC₂ + (0, 0, 0, c) = 0.
    """
    cameras, system, constants = fit.cameras.copy(), np.zeros((len(pairs), len(rows), 2)), np.zeros((len(pairs), 4))
    for index, (first, second) in enumerate(pairs):
        table = _common(tracks, rows[first], rows[second])
        if _shows_depth(space := subspace(table, 3, rng), subspace(table, 2, rng)):
            system[index, [first, second]], constants[index, 3] = space.matrix[:4].reshape(2, 2), space.matrix[4, 0]
    constants += np.einsum("pva,vac->pc", system[:, fit.placed], cameras[fit.placed])
    unreached = np.setdiff1d(pairs, np.flatnonzero(fit.placed))
    matrix = system[:, unreached].reshape(len(pairs), -1)
    inverse = np.linalg.pinv(matrix, min(30 * fit.noise, 0.03))
    determined = np.diag(inverse @ matrix).reshape(-1, 2).min(1) > 0.999
    cameras[unreached[determined]] = (-inverse @ constants).reshape(-1, 2, 4)[determined]
    return cameras
