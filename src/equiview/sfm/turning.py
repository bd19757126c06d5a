"""Whether a camera only turned. A model cannot say: it trades lens errors for depths that are not there."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.geometry import Camera, make_poses
from equiview.geometry.two_view import fit_turn
from equiview.matching.linking import Pair
from equiview.mpe import BLOCK, Estimate, Problem, SolverOptions, solve
from equiview.mpe.pinhole import LensTerm, Pinhole, pose_blocks
from equiview.sfm.lenses import GUESSED, Lens, LensBlocks
from equiview.sfm.model import Model
from equiview.tracks import Tracks

_PAIRS, _MATCHES = 20, 30


def only_turned(lenses: list[Lens], keypoints: Tracks, pairs: Sequence[Pair]) -> bool:
    """Whether rotations alone explain nearly all pairs, through these lenses or the ones that suit rotations best."""
    if not pairs:
        return False
    keypoints, pairs = _only(keypoints, pairs[:: len(pairs) // _PAIRS + 1])

    def explained(table: Model, tolerance: float) -> bool:
        rays, noise = table.rays(), tolerance * table.ray_noise()
        turns = [_turn(rays, pair.inliers, float(np.median(noise[pair.inliers]))) for pair in pairs]
        return sum(turn is not None for turn in turns) > 0.9 * len(pairs)

    table = Model.unplaced(lenses, keypoints)
    if explained(table, 1.0):
        return True
    suited = _lenses_for_turning(replace(table, lenses=[_afresh(lens) for lens in lenses]), pairs)
    return all(_is_ordinary(lens.camera) for lens in suited) and explained(replace(table, lenses=suited), 0.7)


def _only(keypoints: Tracks, pairs: Sequence[Pair]) -> tuple[Tracks, list[Pair]]:
    """The few keypoints that `pairs` match, and the pairs renumbered to suit."""
    rows = np.unique(np.concatenate([pair.matches for pair in pairs]))
    kept = Tracks(keypoints.view[rows], np.arange(len(rows)), keypoints.xy[rows], keypoints.weight[rows])
    return kept, [replace(pair, matches=np.searchsorted(rows, pair.matches)) for pair in pairs]


def _turn(rays: Floats, matches: Ints, noise: float) -> Floats | None:
    return fit_turn(rays[matches[:, 0]], rays[matches[:, 1]], noise)


def _afresh(lens: Lens) -> Lens:
    """Without what a false model has taught it."""
    if lens.doubt != GUESSED:
        return lens
    return Lens.of(lens.camera.width, lens.camera.height, lens.optics)


def _is_ordinary(camera: Camera) -> bool:
    """Through a long or far off-centre lens, a turn looks like a step past a flat scene."""
    side, off_centre = (
        max(camera.width, camera.height),
        np.hypot(camera.cx - camera.width / 2, camera.cy - camera.height / 2),
    )
    return bool(0 < camera.fx < 2.5 * side and off_centre < 0.05 * side)


def _lenses_for_turning(table: Model, pairs: Sequence[Pair]) -> list[Lens]:
    """Adjust the lenses with each pair as a bundle of its own, in which both cameras stand at the origin."""
    matches = [pair.inliers[:: len(pair.inliers) // _MATCHES + 1] for pair in pairs]
    rows, rays = np.concatenate(matches), table.rays()
    turns = np.array([(np.eye(3), _turn(rays, each, np.inf)) for each in matches]).reshape(-1, 3, 3)
    view = 2 * np.repeat(np.arange(len(pairs)), [len(each) for each in matches])[:, None] + (0, 1)
    seen = table.tracks[rows.ravel()]
    tracks = Tracks(view.ravel(), np.arange(rows.size) // 2, seen.xy, seen.weight)

    lenses = LensBlocks.of(table.freeing(LensTerm.CX, LensTerm.CY, LensTerm.K1, LensTerm.K2).lenses)
    of_view = len(turns) + lenses.of_view[np.ravel([(pair.first, pair.second) for pair in pairs])]
    poses = pose_blocks(make_poses(turns.swapaxes(1, 2), np.zeros(3)))
    turning = np.zeros((len(turns), BLOCK), bool)
    turning[1::2, :3] = True
    problem = Problem([Pinhole(tracks, of_view, 1.0)], np.vstack([turning, lenses.free()]), lenses.prior(len(turns), 1))
    start = Estimate(np.vstack([poses, lenses.values()]), rays[rows[:, 0]])
    return lenses.of_views(solve(problem, start, SolverOptions(20, 3e-3)).estimate.blocks[len(turns) :])
