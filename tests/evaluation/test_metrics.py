import numpy as np
import pytest
from scipy.optimize import linprog
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from equiview import InputError
from equiview.evaluation import accuracy, auc, cloud_errors, depth_errors, pair_errors, trajectory_errors
from equiview.evaluation.depth import fit_depth
from equiview.geometry import Similarity, invert_poses, make_poses, unit

ELSEWHERE = Similarity(3.7, Rotation.from_rotvec([0.4, -1.1, 2.0]).as_matrix(), np.array([5.0, -2, 1]))


def poses(count=12, noise=0.0, seed=0):
    rng, jitter = np.random.default_rng(seed), noise * np.random.default_rng(99).normal(size=(2, count, 3))
    turns = Rotation.from_rotvec(jitter[0]) * Rotation.random(count, rng=rng)
    return make_poses(turns.as_matrix(), rng.normal(size=(count, 3)) + jitter[1])


@pytest.mark.parametrize("strict", [False, True])
def test_pair_errors_ignore_the_world_frame(strict):
    plain, moved = (
        pair_errors(found, poses(), strict=strict) for found in (poses(noise=0.1), ELSEWHERE.poses(poses(noise=0.1)))
    )
    np.testing.assert_allclose(plain, moved, atol=1e-9)
    assert len(plain.worst) == 66 and plain.worst.min() > 1


def test_pair_errors_follow_the_papers_formulas():
    found, true = poses(noise=0.5), poses()
    later, earlier = np.tril_indices(12, -1)
    a, b = (invert_poses(each)[later] @ each[earlier] for each in (found, true))
    turn = (Rotation.from_matrix(a[:, :3, :3]).inv() * Rotation.from_matrix(b[:, :3, :3])).magnitude()
    heading = np.arccos(np.abs(np.sum(unit(a[:, :3, 3]) * unit(b[:, :3, 3]), axis=1)))
    errors = pair_errors(found, true)
    np.testing.assert_allclose(errors, np.degrees([turn, heading]), atol=1e-6)
    assert auc(errors.worst, 30) == pytest.approx(np.mean([accuracy(errors.worst, k) for k in range(1, 31)]))
    exact = np.mean([accuracy(errors.worst, k) for k in np.linspace(0, 30, 3001)])
    assert auc(errors.worst, 30, strict=True) == pytest.approx(exact, abs=0.02)


def test_only_the_strict_error_sees_a_reversed_direction():
    true = poses()
    mirrored = make_poses(true[:, :3, :3], -true[:, :3, 3])
    np.testing.assert_allclose(pair_errors(mirrored, true).worst, 0, atol=1e-9)
    np.testing.assert_allclose(pair_errors(mirrored, true, strict=True).worst, 180)


def test_cameras_in_one_spot_have_no_direction():
    true = poses()
    huddled = make_poses(true[:, :3, :3], np.ones(3))
    np.testing.assert_allclose(pair_errors(huddled, true).translation, 90)
    np.testing.assert_allclose(pair_errors(huddled, true, strict=True).translation, 180)
    assert trajectory_errors(huddled, true) == {}


@pytest.mark.parametrize("strict", [False, True])
def test_every_pair_of_an_unplaced_view_fails(strict):
    found = poses(5)
    found[2] = np.nan
    errors = pair_errors(found, poses(5), strict=strict)
    assert accuracy(errors.rotation, 30) == accuracy(errors.translation, 30) == 60


@pytest.mark.parametrize("seed", range(3))
def test_ate_and_rpe_equal_evos(seed, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))  # Where evo puts its settings on import.
    metrics = pytest.importorskip("evo.core.metrics")
    from evo.core.trajectory import PosePath3D

    found, true = ELSEWHERE.poses(poses(40, 0.05, seed)), poses(40, seed=seed)
    estimate, reference = PosePath3D(poses_se3=list(found.copy())), PosePath3D(poses_se3=list(true.copy()))
    estimate.align(reference, correct_scale=True)
    relation = metrics.PoseRelation
    theirs = {
        "ate": metrics.APE(relation.translation_part),
        "rpe_translation": metrics.RPE(relation.translation_part, 1, all_pairs=True),
        "rpe_rotation": metrics.RPE(relation.rotation_angle_deg, 1, all_pairs=True),
    }
    for metric in theirs.values():
        metric.process_data((reference, estimate))
    expected = {name: metric.get_statistic(metrics.StatisticsType.rmse) for name, metric in theirs.items()}
    assert trajectory_errors(found, true) == pytest.approx(expected, rel=1e-9)


def test_depth_errors_by_hand():
    errors = depth_errors(np.array([1.0, 3, 0, 9]), np.array([1.0, 2, 4, 0]), "metric")
    shares = {"delta_1": 100 / 3, "delta_2": 200 / 3, "delta_3": 200 / 3, "coverage": 200 / 3}
    lengths = {"abs_rel": 0.25, "sq_rel": 0.25, "rmse": 0.5**0.5, "log_rmse": np.log(1.5) / 2**0.5}
    assert errors == pytest.approx(shares | lengths)
    assert depth_errors(np.zeros(3), np.ones(3)) == dict.fromkeys(shares, 0)
    assert depth_errors(np.array([500.0]), np.array([60.0]), "metric", cap=70)["rmse"] == 10
    assert depth_errors(np.array([1.0, 3, np.inf, 9]), np.array([1.0, 2, 4, np.inf]), "metric") == errors
    with pytest.raises(InputError, match="choose from"):
        depth_errors(np.ones(3), np.ones(3), "affine")


@pytest.mark.parametrize(("alignment", "shift"), [("scale", 0), ("median", 0), ("scale-shift", 0.7)])
def test_alignment_undoes_its_own_kind_of_change_despite_outliers(alignment, shift):
    true = np.random.default_rng(0).uniform(1, 5, 2000)
    found = (true - shift) / 40
    found[:20] *= 2
    assert fit_depth(found, true, alignment) == pytest.approx((40, shift), rel=0.01)


def test_scale_and_shift_have_the_least_absolute_error():
    x, noise = np.random.default_rng(0).uniform(1, 5, (2, 60))
    y, line, gaps = 2 * x + noise**2, np.c_[x, np.ones(60)], np.eye(60)
    best = linprog([0, 0, *[1] * 60], np.block([[line, -gaps], [-line, -gaps]]), np.r_[y, -y], bounds=(None, None))
    assert np.abs(line @ fit_depth(x, y, "scale-shift") - y).sum() == pytest.approx(best.fun, rel=1e-5)


def sheet(count=6000):
    x, y = np.random.default_rng(0).uniform(-1, 1, (2, count))
    return np.c_[x, y, 0.3 * np.sin(3 * x) * np.cos(2 * y)]


def test_a_missing_part_costs_completion_alone():
    true = sheet()
    found = np.where(true[:, :1] < 0.5, ELSEWHERE.points(true), np.nan)
    errors = cloud_errors(found, true, 0.1)
    assert errors["accuracy"] < 1e-9 and errors["completion_median"] < 1e-9
    assert errors["completion"] == pytest.approx(KDTree(true[true[:, 0] < 0.5]).query(true)[0].mean())
    assert errors["normal_consistency_median"] == pytest.approx(1)


def test_icp_recovers_from_outliers_that_pull_the_first_fit():
    true = sheet()
    found = true.copy()
    found[np.hypot(*(true[:, :2] - 0.7).T) < 0.15, 2] += 0.3
    assert cloud_errors(found, true, 0.1)["accuracy_median"] < 0.7 * cloud_errors(found, true, 1e-9)["accuracy_median"]


def test_noise_costs_accuracy_and_normals():
    errors = cloud_errors(sheet() + np.random.default_rng(1).normal(0, 0.05, (6000, 3)), sheet(), 0.1)
    assert errors["accuracy"] == pytest.approx(0.05 * np.sqrt(2 / np.pi), rel=0.2)
    assert errors["normal_consistency"] < 0.9
