from dataclasses import replace

import numpy as np
import pytest
import torch
from scipy.spatial.transform import Rotation

from equiview.geometry import make_poses
from equiview.pi3 import Prediction
from equiview.training.batch import Batch
from equiview.training.losses import Comparison
from tests.pi3.stand_in import generator
from tests.shared_data import shared
from tests.training.scenes import batch, prediction

TERMS = ("points", "normals", "rotation", "translation", "confidence", "rays", "depth")


def terms(found, truth):
    compared = Comparison(found, truth)
    return torch.stack([getattr(compared, name)() for name in TERMS])


def moved(poses, scale):
    motion = torch.tensor(make_poses(Rotation.random(rng=0).as_matrix(), np.array([3, -2, 5]))).float()
    poses = motion @ poses
    poses[..., :3, 3] *= scale
    return poses


def test_the_worked_value_of_the_authors_code():
    scene = {name: torch.from_numpy(values) for name, values in generator().scene().items()}
    intrinsics = scene["intrinsics"] + torch.tensor([[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]])  # Theirs count from 0.
    yes = torch.ones(1, dtype=torch.bool)
    truth = Batch(scene["images"], scene["depths"], scene["depths"] < 0, intrinsics, scene["poses"], yes, yes)
    with np.load(shared("pi3/pi3.npz")) as stored:
        points, poses = torch.from_numpy(stored["local_points"]), torch.from_numpy(stored["camera_poses"])
    compared = Comparison(Prediction(points, points[..., 0], poses, None), truth)
    assert compared.points() == pytest.approx(0.4559, abs=1e-4)
    assert compared.normals() == pytest.approx(0.0048, abs=5e-5)
    assert compared.rotation() == pytest.approx(2.2307, abs=5e-5)


def test_the_truth_in_another_frame_and_scale_costs_nothing():
    exact = prediction(batch())
    found = replace(exact, local_points=7 * exact.local_points, world_from_camera=moved(exact.world_from_camera, 7))
    values = dict(zip(TERMS, terms(found, batch()).max(1).values, strict=True))
    assert max(values[name] for name in ("points", "translation", "rays", "depth")) < 1e-5
    assert values["rotation"] < 2e-3  # The floors of the two clamps.
    assert values["normals"] < 1e-4
    assert (torch.tensor([0.01, 1e-4, 0.1, 1e-4]) < terms(prediction(batch(), 0.1), batch())[:4].T).all()


def test_no_term_depends_on_order_frames_or_scales():
    truth, found = batch(), prediction(batch(), 0.05)
    expected, order = terms(found, truth), [2, 0, 3, 1]
    shuffled = Prediction(
        found.local_points[:, order], found.confidence_logits[:, order], found.world_from_camera[:, order], None
    )
    cases = [
        (shuffled, truth.of_views(torch.tensor([order, order]))),
        (
            replace(
                found, local_points=found.local_points / 8, world_from_camera=moved(found.world_from_camera, 1 / 8)
            ),
            truth,
        ),
        (found, replace(truth, depth=64 * truth.depth, world_from_camera=moved(truth.world_from_camera, 64))),
    ]
    for case in cases:
        torch.testing.assert_close(terms(*case), expected, rtol=1e-4, atol=1e-6)


def test_growing_the_whole_prediction_has_no_gradient():
    found, size = prediction(batch(), 0.2), torch.ones((), requires_grad=True)
    poses = found.world_from_camera * torch.cat([torch.ones(3), size[None]])
    terms(replace(found, local_points=size * found.local_points, world_from_camera=poses), batch()).sum().backward()
    assert abs(size.grad) < 1e-5


def test_the_scale_ignores_a_minority_of_wild_points():
    found = prediction(batch())
    found.local_points[:, :, :8] *= 3
    compared = Comparison(found, batch())
    torch.testing.assert_close(compared.found_factor * compared.true_size, torch.ones(2))


def test_a_scene_without_depth_gives_finite_gradients_and_disturbs_no_other():
    truth, found = batch(), prediction(batch(), 0.05)
    blank = replace(truth, depth=truth.depth * torch.tensor([1, 0]).view(2, 1, 1, 1))
    found.local_points.requires_grad_()
    values = terms(found, blank)
    values.sum().backward()
    assert found.local_points.grad.isfinite().all()
    torch.testing.assert_close(values[:, 0], terms(found, truth)[:, 0])


def test_rough_depth_gives_no_normals():
    truth = replace(batch(), clean=torch.tensor([True, False]))
    assert (Comparison(prediction(truth, 0.05), truth).normals() > 0).tolist() == [True, False]


@pytest.mark.parametrize("soft", [False, True])
def test_confidence_rises_on_right_points_and_falls_on_wrong_and_empty_ones(soft):
    truth = batch()
    found = prediction(truth)
    found.local_points[:, 0, 40:] *= 1.5
    found.confidence_logits.requires_grad_()
    Comparison(found, truth).confidence(soft).sum().backward()
    right = truth.depth > 0
    right[:, 0, 40:] = False
    assert truth.empty.any()
    assert torch.equal(found.confidence_logits.grad < 0, right)


def test_each_metric_scene_is_held_to_its_own_metres():
    truth, exact = replace(batch(), metric=torch.tensor([True, True])), prediction(batch())
    factor = torch.tensor([1.0, 3.0], requires_grad=True)
    found = replace(exact, local_points=exact.local_points * factor.view(2, 1, 1, 1, 1), metric=factor)
    values = Comparison(found, truth).metric()
    assert values.tolist() == pytest.approx([0, np.log(4 / 2) ** 2], abs=1e-6)
    values.sum().backward()
    assert factor.grad[1] == pytest.approx(2 * np.log(2) / 4, rel=1e-4)
    assert not Comparison(found, batch()).metric().any()


def test_posed_pairs_count_apart():
    truth, found = batch(), prediction(batch())
    found.world_from_camera[:, 0] = prediction(truth, 0.2).world_from_camera[:, 0]
    compared, posed = Comparison(found, truth), torch.tensor([True, True, False, False]).expand(2, 4)
    angle = 2 * compared.rotation()  # Half of the 12 pairs hold the wrong view: both posed ones, and 4 of the other 10.
    torch.testing.assert_close(compared.rotation(posed), 1.4 * angle, atol=5e-3, rtol=0)
