"""The whole joined route, with a stand-in for the network."""

from dataclasses import replace

import numpy as np
import pytest

from equiview import ReconstructionError, synthetic
from equiview.capture import Photo
from equiview.evaluation import auc, pair_errors
from equiview.geometry import Camera, make_poses
from tests.pipeline import walks
from tests.pipeline.stand_in import Spoiling, StandIn, reconstruct, shared_set

WORLD, POSES = synthetic.clutter(0), synthetic.orbit(8, arc=110)
CALM = Spoiling(blunders=0)


@pytest.fixture(scope="module")
def orbit():
    return walks.photographed(WORLD, POSES)


def errors(scene, truth):
    true = np.array([truth[view.photo.name].world_from_camera for view in scene.views])
    return pair_errors(scene.world_from_camera, true, strict=True).worst


def told_wrongly(truth, poses):
    """The truth with other poses for some views."""
    return truth | {f"{i:04}.png": replace(truth[f"{i:04}.png"], world_from_camera=pose) for i, pose in poses.items()}


def blanked(photo, grey=128):
    return Photo.from_array(photo.name, np.full((photo.height, photo.width), grey, np.uint8))


def test_tracks_make_poses_lens_and_depth_precise_in_the_networks_metres(orbit):
    photos, truth = orbit
    scene = reconstruct(StandIn(truth, CALM, pixels=76_800, metric=True), photos, window=6)
    assert errors(scene, truth).max() < 0.3
    assert scene.views[0].lens.fx == pytest.approx(walks.CAMERA.fx, rel=0.005)
    assert all(row.confirmed and not row.reason for row in scene.report.photos)
    assert (len(scene.report.windows), scene.report.scale.source, scene.report.warnings) == (3, "network", [])

    metre = np.linalg.norm(scene.world_from_camera[:, :3, 3].std(0)) / np.linalg.norm(POSES[:, :3, 3].std(0))
    assert metre == pytest.approx(1, abs=0.04)
    view = scene.views[3]
    true, known = WORLD.render(view.camera, POSES[3])[1], view.depth > 0
    assert np.median(np.abs(view.depth[known] / np.maximum(metre * true[known], 1e-9) - 1)) < 0.006


def test_the_photos_put_a_blunder_right_and_a_bare_view_stays_in_place(orbit):
    photos, truth = orbit
    network = StandIn(told_wrongly(truth, {3: POSES[7]}), CALM)
    scene = reconstruct(network, [blanked(photos[0]), *photos[1:]], sparse=True)
    assert [row.confirmed for row in scene.report.photos] == [False] + 7 * [True]
    assert "the network's word alone" in scene.report.photos[0].reason
    assert errors(replace(scene, views=scene.views[1:]), truth).max() < 0.3
    assert errors(scene, truth).max() < 8
    assert scene.views[0].depth is None


def test_shuffled_and_repeated_photos_give_the_same_scene(orbit):
    (photos, truth), order = orbit, [4, 0, 3, 1, 2]
    network = StandIn(truth, CALM)
    straight = reconstruct(network, photos[:5], window=4, sparse=True)
    shuffled = reconstruct(network, [photos[i] for i in order], window=4, sparse=True)
    assert shuffled.report.windows == straight.report.windows
    np.testing.assert_allclose(shuffled.world_from_camera, straight.world_from_camera[order], atol=1e-9)
    doubled = reconstruct(network, [*photos[:3], replace(photos[0], name="copy.png")])
    np.testing.assert_array_equal(doubled.views[0].world_from_camera, doubled.views[3].world_from_camera)


def test_a_network_that_is_wrong_throughout_is_not_used_and_says_so(orbit):
    photos, truth = orbit
    network = StandIn(told_wrongly(truth, dict(enumerate(POSES[[3, 0, 4, 1, 2]]))), CALM, metric=True)
    scene = reconstruct(network, [*photos[:5], blanked(photos[5])], sparse=True)
    assert [row.status for row in scene.report.photos] == 5 * ["placed"] + ["not placed"]
    assert errors(scene, truth).max() < 0.3
    assert "the photos contradict the network" in scene.report.warnings[0]
    assert scene.report.scale.source == "none"


def test_a_window_that_is_wrong_is_dropped_and_the_others_serve(orbit):
    photos, truth = orbit

    class Lapsing(StandIn):
        def predict(self, framings, windows):
            for number, (poses, *maps) in enumerate(super().predict(framings, windows)):
                yield poses[[2, 0, 3, 1]] if number == 0 else poses, *maps

    scene = reconstruct(Lapsing(truth, CALM, metric=True), photos, window=4, sparse=True)
    assert (len(scene.views), scene.report.scale.source, scene.report.warnings) == (8, "network", [])
    assert errors(scene, truth).max() < 0.3


def test_wrong_depth_gives_way_to_stereo(orbit):
    photos, truth = orbit
    rng = np.random.default_rng(0)
    bumps = np.kron(rng.uniform(0.8, 1.25, (24, 32)), np.ones((10, 10), np.float32))
    network = StandIn({name: replace(each, depth=each.depth * bumps) for name, each in truth.items()}, CALM)
    scene = reconstruct(network, photos[:4], depth_pixels=20_000)
    assert scene.report.warnings == ["the photos do not bear out the network's depth, so depth comes from them alone"]
    assert len(scene.points) > 5000


def test_unrelated_photos_that_the_network_puts_together_are_refused(orbit):
    photos, truth = orbit
    rng = np.random.default_rng(0)
    blotches = [np.kron(rng.integers(0, 255, (12, 16), np.uint8), np.ones((20, 20), np.uint8)) for _ in range(3)]
    with pytest.raises(ReconstructionError, match="the photos contradict the network, and alone they give no scene"):
        reconstruct(StandIn(truth, CALM), [Photo.from_array(p.name, b) for p, b in zip(photos, blotches, strict=False)])


def test_a_camera_that_only_turned_gets_the_networks_depth():
    headings = synthetic.look_at((0, 0, 1.4), [(np.cos(a), np.sin(a), 1.2) for a in np.radians([0, 20, 40, 60])])
    photos, truth = walks.photographed(synthetic.room(0), make_poses(headings[:, :3, :3], np.array([0, 0, 1.4])))
    scene = reconstruct(StandIn(truth, CALM), photos)
    assert pair_errors(scene.world_from_camera, headings).rotation.max() < 0.5
    assert all(row.confirmed for row in scene.report.photos)
    assert all(np.mean(view.depth > 0) > 0.8 for view in scene.views)


def test_given_poses_set_the_frame_and_a_wrong_one_is_named(orbit):
    photos, truth = orbit
    given = {0: POSES[0], 1: POSES[1], 2: POSES[5], 4: POSES[4]}
    told = [replace(photo, world_from_camera=given.get(index)) for index, photo in enumerate(photos[:5])]
    scene = reconstruct(StandIn(truth, CALM), told, sparse=True)
    np.testing.assert_allclose(scene.world_from_camera, POSES[:5], atol=0.02)
    assert "contradict the given poses of 0002.png" in scene.report.warnings[0]


def test_rooms_are_precise_and_the_network_carries_them_through_a_blank_corridor():
    photos, truth = walks.photographed(*walks.rooms(2, step=0.8), Camera.centred(240, 180, 180.0))
    refined, alone = (reconstruct(StandIn(truth), photos, sparse=True, refine=refine) for refine in (True, False))
    assert len(refined.views) == len(photos)
    assert auc(errors(refined, truth), 5) > auc(errors(alone, truth), 5) + 3
    assert {(row.confirmed, row.group) for row in refined.report.photos} == {(True, None), (False, None), (False, 1)}


def test_a_repeating_wallpaper_does_not_overrule_the_network():
    photos, truth = shared_set("pi3-room")
    refined, alone = (reconstruct(StandIn(truth), photos, sparse=True, refine=refine) for refine in (True, False))
    assert [row.confirmed for row in refined.report.photos] == 3 * [True] + 5 * [False]
    assert auc(errors(refined, truth), 30) > auc(errors(alone, truth), 30)
