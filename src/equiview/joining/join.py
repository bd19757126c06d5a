"""All windows into one frame at once, so that loops close. No window is the reference."""

from dataclasses import replace

import numpy as np
from scipy import sparse

from equiview.arrays import Floats, Ints
from equiview.geometry import rotation_angles
from equiview.mpe import Estimate, Problem, SolverOptions, solve
from equiview.mpe.pinhole import block_poses, pose_blocks
from equiview.parallel import thread_map
from equiview.sfm.averaging import average, average_rotations, components
from equiview.sfm.maps import Maps, cell_centres, lattice
from equiview.sfm.scaffold import Bracing, Scaffold

_TURN_NOISE, _SCALE_NOISE, _SHIFT_NOISE = np.radians(2), 0.03, 0.03  # Between two windows' accounts of one view.
_SAME_TURN = np.radians(10)
_SAME_DEPTH = 0.1
_PROBES = cell_centres(lattice(10))


def join(windows: Maps, home: Ints) -> Scaffold:
    """Join windows that each have a frame of their own. Each view keeps the depth that its `home` window gave it."""
    own = windows.in_windows(home)
    if not windows.window.any():
        return Scaffold(windows, own)
    scaffold = aligned(replace(windows, trust=_consistency(windows)), own)

    pivots = scaffold.own.pose[:, :3, 3]
    poses = Estimate(pose_blocks(scaffold.own.pose, pivots), np.zeros((0, 3)))
    bracing = Bracing(scaffold, Problem([], np.ones(poses.blocks.shape, bool)), poses, pivots)
    estimate = solve(bracing.problem, bracing.start, SolverOptions(30, 1e-4, 1e-7)).estimate
    scaffold = bracing.scaffold_at(estimate)
    return replace(scaffold, own=replace(scaffold.own, pose=block_poses(estimate.blocks[: len(own)], pivots)))


def aligned(windows: Maps, own: Maps) -> Scaffold:
    """A start for the solver: the windows' rotations, then scales, then places, from the views that they share.

    Only the largest connected set of windows is kept. The views of the others get NaN for a pose.
    """
    count, couples = int(windows.window.max()) + 1, _couples(windows.view)
    labels = components(windows.window[couples], count)[windows.window]
    windows = windows[labels == np.bincount(labels).argmax()]
    if len(couples := _couples(windows.view)):
        windows = _in_one_frame(windows, couples, count)

    a, b = couples.T
    agree = _alike(windows.pose[a, :3, :3], windows.pose[b, :3, :3])
    backing = windows.trust + np.bincount(np.r_[a, b], np.tile(agree, 2) * windows.trust[np.r_[b, a]], len(windows))
    order = np.lexsort((-backing, windows.view))
    views, first = np.unique(windows.view[order], return_index=True)
    best, pose, scale = windows[order[first]], np.full_like(own.pose, np.nan), np.ones(len(own))
    pose[views], scale[views] = best.pose, np.median(best.depth / own.depth[views], axis=1)
    return Scaffold(windows, replace(own, pose=pose, depth=scale[:, None] * own.depth))


def _in_one_frame(maps: Maps, couples: Ints, count: int) -> Maps:
    edges, (a, b), window = maps.window[couples], couples.T, maps.window
    relative = maps.pose[b, :3, :3] @ maps.pose[a, :3, :3].mT
    # Of the views that two windows share, one that either has misplaced finds no other to agree with.
    first, second = _couples(edges @ (count, 1)).T
    agreeing = np.bincount(np.r_[first, second], np.tile(_alike(relative[first], relative[second]), 2), len(edges))
    trust = np.minimum(maps.trust[a], maps.trust[b]) * (0.1 + agreeing)

    covariance = np.tile(_TURN_NOISE**2 * np.eye(3), (len(edges), 1, 1))
    window_from_world, misses = average_rotations(edges, relative, covariance, trust, count)
    logs = np.median(np.log(maps.depth[a] / maps.depth[b]), axis=1, keepdims=True)
    scales = np.exp(average(edges, logs, np.full(len(edges), _SCALE_NOISE), trust, count)[0][window, 0])
    maps = maps.moved(scales / np.median(scales), window_from_world[window].mT, np.zeros(3))

    gaps, noise = maps.pose[a, :3, 3] - maps.pose[b, :3, 3], _SHIFT_NOISE * maps.typical_depth[a]
    shifts = average(edges, gaps, noise, trust / (1 + (misses / 4) ** 2), count)[0][window]
    return maps.moved(np.ones(1), np.eye(3), shifts - np.mean(shifts + maps.pose[:, :3, 3], axis=0))


def _consistency(maps: Maps) -> Floats:
    """Trust in each row by how much of what it has in sight its window's other views put at the same depth."""

    def of_window(window: int) -> tuple[Ints, Floats]:
        rows = np.flatnonzero(maps.window == window)
        source, target = np.nonzero(rows[:, None] != rows)
        gaps = maps.transfer(rows[source], rows[target], _PROBES)[1]
        agreeing, in_sight = (
            np.bincount(np.r_[source, target], np.tile(test.mean(1), 2))
            for test in (np.abs(gaps) < _SAME_DEPTH, np.isfinite(gaps))
        )
        return rows, (agreeing + 0.1) / (in_sight + 0.2)

    shares = np.empty(len(maps))
    for rows, share in thread_map(of_window, np.unique(maps.window).tolist()):
        shares[rows] = share
    return np.clip(shares / np.median(shares), 0.1, 1) ** 2


def _couples(labels: Ints) -> Ints:
    """Every two rows that have the same label, (couples, 2)."""
    members = sparse.csr_array(
        (np.ones(len(labels)), (np.arange(len(labels)), labels)), (len(labels), labels.max() + 1)
    )
    return np.column_stack(sparse.triu(members @ members.T, 1).nonzero()).astype(np.int64)


def _alike(first: Floats, second: Floats) -> Floats:
    return 1.0 * (rotation_angles(first.mT @ second) < _SAME_TURN)
