"""A route over a data set."""

import json
from dataclasses import replace

import numpy as np
import pytest

import equiview
from equiview import Camera, InputError
from equiview.datasets import Frame, Sequence, open_sequences
from equiview.evaluation import Evaluation, Scores
from equiview.evaluation.estimates import Estimate
from equiview.evaluation.measure import measure
from equiview.evaluation.protocols import PROTOCOLS, choose_frames, choose_protocol
from equiview.evaluation.scores import pooled, with_spread
from tests.datasets import on_disk
from tests.datasets.on_disk import Shots
from tests.known_capture import known


@pytest.fixture(scope="module")
def weights(tmp_path_factory):
    pytest.importorskip("torch")
    from tests.pi3.stand_in import tiny_network

    equiview.pi3.save_network(tiny_network(extended=False), folder := tmp_path_factory.mktemp("network") / "tiny")
    return folder


def chosen(dataset, count, listing=None, pose=None, **options):
    frames = [Frame(str(n), world_from_camera=np.eye(4) if pose is None else pose) for n in range(count)]
    plans = [(Sequence(dataset, f"kind/{name}", lambda: frames), choose_protocol(dataset, **options)) for name in "ab"]
    return [[int(frame.name) for frame in frames] for _, frames, _ in choose_frames(plans, listing)]


def test_frames_are_chosen_as_in_the_paper(tmp_path):
    assert chosen("7-Scenes", 1000)[0] == [0, 200, 400, 600, 800]
    assert chosen("7-Scenes", 1000, every=40)[0] == list(range(0, 1000, 40))
    assert chosen("ScanNet", 1000)[0] == list(range(0, 268, 3))
    draws = np.random.RandomState(42)
    assert chosen("RealEstate10K", 60) == [draws.choice(60, 10, replace=False).tolist() for _ in range(2)]
    assert len(chosen("CO3Dv2", 50)) == 2 and chosen("CO3Dv2", 49) == []
    assert chosen("CO3Dv2", 50, pose=np.eye(4) + np.eye(4, k=3) * 1e6) == []

    (listing := tmp_path / "frames.json").write_text(json.dumps({"b": [7, 2], "c": [1]}))
    assert chosen("CO3Dv2", 8, listing) == [[7, 2]]
    with pytest.raises(InputError, match="frame 7 of kind/b, which has 7"):
        chosen("CO3Dv2", 7, listing)


def test_scores_are_pooled_as_in_the_paper():
    a = Scores("a", 2, 2, {"auc@5": 100, "abs_rel": 0.1, "ate": 1}, pairs=1, pixels=30)
    b = Scores("b", 3, 3, {"auc@5": 0, "abs_rel": 0.5, "ate": 3}, pairs=3, pixels=10)
    assert pooled("both", [a, b]).metrics == pytest.approx({"auc@5": 25, "abs_rel": 0.2, "ate": 2})
    assert with_spread([a, b]).spread == pytest.approx({"auc@5": 50, "abs_rel": 0.2, "ate": 1})
    once = Evaluation("", [with_spread([replace(a, metrics={"ate": 1, "rpe_rotation": 1}), b])])
    assert str(once).split()[-3:] == ["spread", "1", "-"]


def test_point_maps_are_compared_on_the_papers_grid(tmp_path, monkeypatch):
    monkeypatch.setattr("equiview.evaluation.clouds._PROBES", 500)
    shots = Shots()
    on_disk.seven_scenes(tmp_path, replace(shots, depths=np.full_like(shots.depths, 2.0)))
    frames = open_sequences(tmp_path)[0].frames[:2]

    def points(samples):
        assert samples[:2] == (518, 392)
        scale = 392 / 480
        pixels = np.c_[samples.columns, samples.rows] - (scale * np.array([320.5, 240.5]) - 0.5)
        return 2 * np.c_[pixels / (scale * 525), np.ones(len(pixels))]

    scores = measure("", frames, [Estimate(frame.world_from_camera, points) for frame in frames], PROTOCOLS["7-Scenes"])
    assert scores.metrics["accuracy"] < 1e-9


def test_the_geometric_route_over_good_and_hopeless_sequences(tmp_path):
    shoot = known(lens := Camera.centred(320, 240, 300), 5, 50)
    on_disk.truth_folder(tmp_path / "good", Shots(shoot.placement.world_from_camera, shoot.images, shoot.depths), lens)
    on_disk.truth_folder(tmp_path / "plain", Shots())
    scores = equiview.evaluate(tmp_path, views=5, orders=2, sparse=True)
    good, plain = scores.sequences
    assert good.metrics["auc@5"] > 95 and good.metrics["fps"] > 0 and good.spread["strict_auc@1"] < 1e-6
    assert (plain.placed, plain.metrics["auc@30"]) == (0, 0) and f"plain failed: {plain.failure}" in str(scores)
    assert scores["auc@30"] == good.metrics["auc@30"] / 2 and "abs_rel" not in good.metrics
    dense = equiview.evaluate(tmp_path, sequences=1, depth_pixels=20_000)
    assert dense["abs_rel"] < 0.03 and dense["coverage"] > 50 and dense["accuracy_median"] < 0.05


def test_a_raw_network_covers_every_pixel_whatever_the_order(tmp_path, weights):
    on_disk.sintel(tmp_path, Shots())
    scores = equiview.evaluate(tmp_path, model=weights, raw=True, every=3, orders=2)
    assert (scores.total.placed, scores["coverage"]) == (4, 100)
    assert scores.total.spread["abs_rel"] < 1e-4 and scores.total.spread["ate"] < 1e-3 < scores["ate"]


def test_a_raw_pass_that_cannot_fit_is_refused(tmp_path, weights, monkeypatch):
    monkeypatch.setattr("equiview.pi3.memory.memory_limit", lambda: 1e7)
    on_disk.sintel(tmp_path, Shots())
    with pytest.raises(InputError, match=r"11 views at a time are more than the \d .* fewer --views"):
        equiview.evaluate(tmp_path, model=weights, raw=True, device="cpu")


def test_single_images_are_aligned_one_by_one(tmp_path, weights):
    shots = Shots()
    on_disk.kitti(tmp_path / "even", shots)
    on_disk.kitti(tmp_path / "uneven", replace(shots, depths=shots.depths * np.arange(1, 12)[:, None, None]))
    even, uneven = equiview.evaluate(tmp_path, model=weights, single=True, every=5).sequences
    assert uneven.metrics["abs_rel"] == pytest.approx(even.metrics["abs_rel"], rel=0.01)


def test_options_reach_the_route_and_the_truth_does_not(tmp_path, monkeypatch):
    def refuse(photos, **options):
        calls.append(options)
        assert not any(photo.camera or photo.depth_file or photo.world_from_camera is not None for photo in photos)
        raise equiview.ReconstructionError("no")

    calls = []
    monkeypatch.setattr("equiview.evaluation.routes.reconstruct", refuse)
    on_disk.realestate10k(tmp_path, Shots())
    assert equiview.evaluate(tmp_path, model="pi3x", refine=False, window=4)["auc@30"] == 0
    assert calls == [{"model": "pi3x", "refine": False, "window": 4, "sparse": True, "depth_pixels": None}]


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"raw": True}, "--raw applies only to a network"),
        ({"model": "pi3", "raw": True, "refine": False}, "--no-refine has no effect with --raw"),
        ({"views": 0}, "--views must be at least 1"),
        ({"alignment": "affine"}, "choose from scale"),
        ({}, "needs a network"),
        ({"sparse": True, "depth_pixels": 5000}, "--depth-pixels has no effect with --sparse"),
        ({"sparse": True, "model": "never-loaded"}, "nothing can be measured"),
    ],
)
def test_senseless_options_are_refused(tmp_path, options, cause):
    on_disk.nyu(tmp_path, Shots())
    with pytest.raises(InputError, match=cause):
        equiview.evaluate(tmp_path, **options)
