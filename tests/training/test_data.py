from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch

from equiview import Camera, InputError
from equiview.pi3 import Ranks
from equiview.pi3.conditions import Conditions
from equiview.synthetic import clutter
from equiview.training import RECIPES
from equiview.training.augment import Crop, degrade
from equiview.training.batch import Batch
from equiview.training.conditioning import random_hints
from equiview.training.feed import Feed
from equiview.training.guides import _true_matches
from equiview.training.losses import Comparison
from equiview.training.recipes import variable_sizes
from equiview.training.sources import choose_frames, generated, open_sources
from equiview.training.validation import held_out
from tests.datasets import on_disk
from tests.known_capture import LENS, known
from tests.training.scenes import batch, prediction

ENDLESS = replace(RECIPES["tiny"], fixed=False, reuse=3, steps=7, images=6, views=(2, 3), augment=1)


def test_the_variable_sizes_are_the_papers():
    assert len(variable_sizes(255_000)) == 558


def test_a_crop_is_what_its_camera_would_have_seen():
    shots = known()
    crop = Crop(np.random.default_rng(0), LENS, 84, 70)
    image, depth = clutter(0).render(crop.camera, shots.placement.world_from_camera[0])
    assert np.median(np.abs(crop.values(shots.depths[0]) - depth)[depth > 0] / depth[depth > 0]) < 0.003
    cropped = crop.image(shots.photos()[0].rgb(crop.side))
    differences = [np.abs(np.roll(cropped, shift, 1) - image.astype(int)).mean() for shift in (-1, 0, 1)]
    assert differences[1] < 0.7 * min(differences[0], differences[2])
    with pytest.raises(InputError, match="principal point"):
        Crop(np.random.default_rng(0), Camera(100, 100, 90, 90, 10, 50), 56, 56)


def test_degrading_changes_colour_by_its_strength():
    image = known().images[0]
    changes = [
        np.mean(
            [np.abs(degrade(np.random.default_rng(n), image, strength) - image.astype(int)).mean() for n in range(8)]
        )
        for strength in (0, 0.25, 1)
    ]
    assert changes[0] == 0 < changes[1] < changes[2] / 2


def test_frames_come_from_one_window_and_repeat_only_if_they_must():
    rng = np.random.default_rng(0)
    draws = [choose_frames(rng, 200, 5, 3) for _ in range(300)]
    assert all(len(set(draw)) == 5 and np.ptp(draw) <= 30 for draw in draws)
    assert (np.min(draws), np.max(draws)) == (0, 199)
    assert max(np.ptp(choose_frames(rng, 200, 5, None)) for _ in range(20)) > 100
    assert sorted(choose_frames(rng, 2, 4, 3)) == [0, 0, 1, 1]


@pytest.mark.parametrize("layout", ["tartanair", "scannet", "co3d"])
def test_data_sets_give_their_own_poses_and_depths(layout, tmp_path):
    shots = on_disk.Shots()
    getattr(on_disk, layout)(tmp_path, shots)
    source, _ = open_sources([tmp_path])
    clip = source(np.random.default_rng(0), 4, 42, 28)
    assert clip.images.shape == (4, 28, 42, 3)
    assert 2 <= clip.depth[clip.depth > 0].min() < clip.depth.max() <= 3
    assert (clip.clean, clip.metric) == (layout != "co3d",) * 2
    for image, pose in zip(clip.images, clip.world_from_camera, strict=True):
        frame = np.abs(shots.images[:, 0, 0] - image.mean((0, 1))).sum(1).argmin()
        np.testing.assert_allclose(pose[:3, :3], shots.poses[frame, :3, :3], atol=1e-5)


def test_test_scenes_are_held_out(tmp_path):
    for scene in ("scene0001_00", "scene0700_00"):
        on_disk.scannet(tmp_path, on_disk.Shots(), scene)
    names = [[sequence.name for sequence in source.datasets["ScanNet"]] for source in open_sources([tmp_path])]
    assert names == [["scene0001_00"], ["scene0700_00"]]


def test_a_batch_depends_on_neither_the_start_nor_the_ranks_nor_the_workers():
    def images(start, ranks, workers=0):
        return [step.batch.inputs for step in Feed(generated, ENDLESS, ranks).steps(start, lambda b: b, workers)]

    whole = images(0, Ranks())
    assert all(map(torch.equal, whole[4:], images(4, Ranks(), workers=1)))
    halves = zip(images(0, Ranks(0, 2)), images(0, Ranks(1, 2)), strict=True)
    assert all(map(torch.equal, whole, map(torch.cat, halves)))
    assert len({float(step.sum()) for step in whole}) > 4


def test_a_group_is_used_as_often_as_the_recipe_says():
    feed = Feed(generated, RECIPES["small"], Ranks())
    uses = Counter(map(feed.group_of, range(2000)))
    assert {uses[group] for group in range(40, 200)} == {RECIPES["small"].reuse}


def test_held_out_scenes_are_not_trained_on():
    seen = []

    def source(rng, *shape):
        seen.append(rng.integers(1 << 62))
        return generated(rng, *shape)

    list(held_out(source, range(4), (28, 28)))
    for seed in range(4):
        Feed(source, replace(ENDLESS, seed=seed), Ranks())[0]
    assert len(set(seen)) == len(seen) > 8


def test_true_matches_follow_a_shift_of_one_patch():
    intrinsics = torch.tensor([[28, 0, 28], [0, 28, 14], [0, 0, 1.0]]).expand(1, 2, 3, 3)
    poses = torch.eye(4).repeat(1, 2, 1, 1)
    poses[0, 1, 0, 3] = 1  # At depth 2, that is 14 pixels.
    depth = torch.full((1, 2, 28, 56), 2.0)
    depth[0, 1, 14:] = 1  # Something hides the lower row.
    truth = Batch(depth, depth, depth < 0, intrinsics, poses, torch.ones(1), torch.ones(1))
    matches = _true_matches(Comparison(prediction(truth), truth))[0, 0]
    assert not matches[:, 0].any()
    assert (matches[:, 1] > 0.9).nonzero().tolist() == [[1, 0], [2, 1], [3, 2]]
    assert not matches[4:].any()


def test_hints_come_as_often_as_the_authors_give_them():
    truth = batch().of_views(torch.arange(4).repeat(2, 5))
    draws = [random_hints(truth, np.random.default_rng(seed).spawn(2)) for seed in range(25)]
    shares = [torch.cat([hints[f"{name}_mask"] for hints in draws]).float().mean() for name in ("depth", "ray", "pose")]
    assert shares == pytest.approx([0.3, 0.5, 0.2], abs=0.04)
    hints = draws[0]
    given = hints["depths"] > 0
    assert torch.equal(hints["depths"][given], truth.depth[given])
    assert not given[~hints["depth_mask"]].any()

    jittered, plain = (Conditions.check(truth.depth.shape, **hints | change) for change in ({}, {"unit_factor": None}))
    torch.testing.assert_close(jittered.mean_depth, plain.mean_depth * hints["unit_factor"])
    torch.testing.assert_close(jittered.poses[0][:, :3, 3] * hints["unit_factor"][0], plain.poses[0][:, :3, 3])
