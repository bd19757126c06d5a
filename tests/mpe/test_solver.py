from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from equiview import Camera, Tracks, parallel
from equiview.geometry import fit_similarity, invert_poses, transform_points
from equiview.mpe import BLOCK, Estimate, Linearization, Perspective, Prior, Problem, SolverOptions, solve
from equiview.mpe.layout import Layout
from equiview.mpe.normal_equations import NormalEquations, cost
from equiview.mpe.pinhole import LensTerm, Pinhole, block_poses, lens_block, pose_blocks

CAMERA = Camera(640, 480, 500, 505, 325, 236, -0.1, 0.02)


def bundle(seed=0, views=6, points=60, lenses=1):
    """Exact tracks of a ball of points, and the estimate that made them."""
    rng = np.random.default_rng(seed)
    rotations = Rotation.from_quat(rng.normal(size=(views, 4)))
    poses = np.hstack([rotations.as_rotvec(), rng.normal([0, 0, 4], 0.3, (views, 3))])
    cloud = rng.uniform(-1, 1, (points, 3))
    view, point = np.nonzero(rng.random((views, points)).argsort(0) < 4)
    xy = CAMERA.project(transform_points(invert_poses(block_poses(poses))[view], cloud[point]))
    truth = Estimate(np.vstack([poses, np.tile(lens_block(CAMERA), (lenses, 1))]), cloud)
    return Tracks(view, point, xy), views + np.arange(views) % lenses, truth


def disturbed(estimate, free, size=0.02):
    rng = np.random.default_rng(1)
    return Estimate(
        estimate.blocks + free * rng.normal(0, size, free.shape),
        estimate.points + rng.normal(0, size, estimate.points.shape),
    )


def everything(estimate):
    return np.ones(estimate.blocks.shape, bool)


def shape_error(found, true):
    return np.linalg.norm(fit_similarity(found, true).points(found) - true, axis=1)


def numeric_jacobian(perspective, estimate, h=1e-6):
    rows, cut = np.arange(len(perspective.view)), estimate.blocks.size
    flat = np.concatenate([estimate.blocks.ravel(), estimate.points.ravel()])

    def at(x):
        return perspective.residuals(Estimate(x[:cut].reshape(-1, BLOCK), x[cut:].reshape(-1, 3)), rows).ravel()

    return at(flat), np.stack([(at(flat + d) - at(flat - d)) / (2 * h) for d in h * np.eye(len(flat))], 1)


class Surveyed(Perspective):
    """Points measured directly, in a frame that is shifted by the start of one block."""

    def __init__(self, point, xyz, block):
        self.view, self.point, self.weight = np.zeros(len(point), int), point, np.full(len(point), 100.0)
        self.xyz, self.view_blocks, self.loss_scale = xyz, np.array([[block]]), None

    def residuals(self, estimate, rows):
        return estimate.points[self.point[rows]] + estimate.blocks[self.view_blocks[0, 0], :3] - self.xyz[rows]

    def linearize(self, estimate, rows):
        by_point, by_block = (np.tile(np.eye(3, n), (len(rows), 1, 1)) for n in (3, BLOCK))
        return Linearization(self.residuals(estimate, rows), by_point, by_block)


@settings(max_examples=10, deadline=None, derandomize=True)
@given(st.integers(0, 2**31), st.sampled_from([0.0, 1e-5, 1.0]))
def test_pinhole_jacobians_match_finite_differences(seed, turn):
    tracks, lenses, truth = bundle(seed, views=4, points=5)
    truth.blocks[0, :3] *= turn  # Rotations near the identity take another formula.
    perspective = Pinhole(tracks, lenses, pivots=truth.points[:4] / 2, tangential=np.tile([0.01, -0.02], (4, 1)))
    model = perspective.linearize(truth, np.arange(len(tracks)))
    numeric = numeric_jacobian(perspective, truth)[1].reshape(len(tracks), 2, -1)
    for row, (view, point) in enumerate(zip(tracks.view, tracks.point, strict=True)):
        columns = (perspective.view_blocks[view, :, None] * BLOCK + np.arange(BLOCK)).ravel()
        np.testing.assert_allclose(model.by_blocks[row], numeric[row][:, columns], atol=1e-5)
        np.testing.assert_allclose(
            model.by_point[row], numeric[row][:, truth.blocks.size + 3 * point :][:, :3], atol=1e-5
        )


def test_pinhole_projects_as_the_camera_does():
    tracks, lenses, truth = bundle()
    camera, poses = replace(CAMERA, p1=0.01, p2=-0.02), block_poses(truth.blocks[:6])
    xy = camera.project(transform_points(invert_poses(poses)[tracks.view], truth.points[tracks.point]))
    perspective = Pinhole(Tracks(tracks.view, tracks.point, xy), lenses, tangential=np.tile([0.01, -0.02], (6, 1)))
    assert perspective.errors(truth).max() < 1e-9


def test_poses_survive_the_round_trip_through_blocks():
    poses = block_poses(bundle()[2].blocks[:6])
    pivots = np.random.default_rng(0).normal(size=(6, 3))
    np.testing.assert_allclose(block_poses(pose_blocks(poses, pivots), pivots), poses, atol=1e-12)


@pytest.mark.parametrize("dense", [True, False])
def test_step_and_covariance_equal_those_of_the_plain_system(dense, monkeypatch):
    if not dense:
        monkeypatch.setattr("equiview.mpe.band._SMALL", 0)
        monkeypatch.setattr("equiview.mpe.band._WIDEST", np.inf)
    tracks, lenses, truth = bundle(points=30, lenses=2)
    free = everything(truth)
    free[:2] = False
    prior = Prior(truth.blocks, np.full(free.shape, 3.0))
    start, perspective = disturbed(truth, free), Pinhole(tracks, lenses)
    layout = Layout(Problem([perspective], free, prior), start)
    equations = NormalEquations(layout, start)
    step = equations.step(0, 0)

    residuals, jacobian = numeric_jacobian(perspective, start)
    stiffness = np.concatenate([prior.stiffness.ravel(), np.zeros(start.points.size)])
    offset = np.concatenate([(start.blocks - truth.blocks).ravel(), np.zeros(start.points.size)])
    solved = np.concatenate([free.ravel(), np.ones(start.points.size, bool)])
    covariance = np.linalg.inv((jacobian.T @ jacobian + np.diag(stiffness))[solved][:, solved])
    expected = -covariance @ (jacobian.T @ residuals + stiffness * offset)[solved]
    np.testing.assert_allclose(np.concatenate([step.blocks[free], step.points.ravel()]), expected, atol=1e-6)
    lens = layout.unknown[-1]
    np.testing.assert_allclose(equations.covariance(lens), covariance[lens][:, lens], rtol=1e-2, atol=1e-6)


@pytest.mark.parametrize("refit", [False, True])
def test_exact_tracks_give_the_shape_and_the_lens(refit):
    tracks, lenses, truth = bundle()
    problem = Problem([Pinhole(tracks, lenses)], everything(truth))
    start = disturbed(truth, problem.free)
    solution = solve(problem, start, SolverOptions(refit_points=refit))
    assert shape_error(solution.estimate.points, truth.points).max() < 1e-8
    np.testing.assert_allclose(solution.estimate.blocks[-1], truth.blocks[-1], atol=1e-5)
    assert solution.cost == cost(Layout(problem, start), solution.estimate)


def test_the_robust_loss_shrugs_off_wrong_observations():
    tracks, lenses, truth = bundle(points=200)
    tracks.xy[::20] += np.random.default_rng(0).normal(0, 60, tracks.xy[::20].shape)
    start = disturbed(truth, everything(truth), 0.002)
    errors = {
        scale: shape_error(
            solve(Problem([Pinhole(tracks, lenses, scale)], everything(truth)), start).estimate.points, truth.points
        )
        for scale in (None, 0.5)
    }
    assert np.median(errors[0.5]) < 2e-3 < 5 * 2e-3 < np.median(errors[None])


def test_fixed_parameters_stay_and_tied_ones_move_together():
    tracks, lenses, truth = bundle(lenses=2)
    free, ties = everything(truth), np.arange(truth.blocks.size).reshape(-1, BLOCK)
    free[0] = free[6:, 1:] = False
    ties[7, LensTerm.FOCAL] = ties[6, LensTerm.FOCAL]
    start = disturbed(truth, free)
    start.blocks[6:, LensTerm.FOCAL] = [520, 530]
    found = solve(Problem([Pinhole(tracks, lenses)], free, ties=ties), start).estimate.blocks
    assert np.array_equal(found[~free], start.blocks[~free])
    assert found[7, LensTerm.FOCAL] - found[6, LensTerm.FOCAL] == pytest.approx(10)
    assert found[6, LensTerm.FOCAL] < 505


def test_two_perspectives_share_the_points():
    tracks, lenses, truth = bundle()
    truth = replace(truth, blocks=np.vstack([truth.blocks, np.zeros(BLOCK)]))
    free = everything(truth)
    free[-1] = False
    surveyed = Surveyed(np.arange(4), truth.points[:4], block=7)
    found = solve(Problem([Pinhole(tracks, lenses), surveyed], free), disturbed(truth, free)).estimate
    np.testing.assert_allclose(found.points, truth.points, atol=1e-7)  # The survey fixes the frame.


def test_the_number_of_threads_changes_no_bit(monkeypatch):
    tracks, lenses, truth = bundle(views=12, points=6000)
    problem = Problem([Pinhole(tracks, lenses, 1.0)], everything(truth))
    found = []
    for threads in (1, 5):
        monkeypatch.setattr(parallel, "THREADS", threads)
        found.append(solve(problem, disturbed(truth, problem.free), SolverOptions(steps=2)).estimate.points)
    assert np.array_equal(*found)


def test_indices_out_of_range_are_refused():
    tracks, lenses, truth = bundle()
    with pytest.raises(ValueError, match="point indices"):
        solve(Problem([Pinhole(tracks, lenses)], everything(truth)), replace(truth, points=truth.points[:-1]))
