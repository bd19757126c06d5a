from dataclasses import replace

import cv2
import numpy as np
import pytest

from equiview import Camera, InputError, ReconstructionError, synthetic
from equiview.capture import read_capture
from equiview.geometry import invert_poses, transform_points
from equiview.sfm import place_photos
from tests.sfm.shots import CAMERA, arc, photos, render, worst_error
from tests.shared_data import shared


@pytest.fixture(scope="module")
def plain():
    return place_photos(photos(arc()[0]))


def test_an_orbit_gives_poses_lens_and_points_that_reproject(plain):
    assert worst_error(plain.world_from_camera, arc()[1]) < 0.3
    (camera,) = set(plain.cameras)
    assert camera.fx == pytest.approx(CAMERA.fx, rel=0.005)
    seen = plain.tracks
    xy = camera.project(transform_points(invert_poses(plain.world_from_camera)[seen.view], plain.points[seen.point]))
    assert np.median(np.linalg.norm(xy - seen.xy, axis=1)) < 0.15
    assert not plain.warnings


def test_order_changes_nothing(plain):
    order = np.random.default_rng(0).permutation(8)
    shuffled = place_photos(photos([arc()[0][index] for index in order]))
    assert np.array_equal(shuffled.world_from_camera, plain.world_from_camera[order])


def test_two_photos_make_a_scene():
    images, poses = arc()
    found = place_photos([replace(photo, focal=CAMERA.fx) for photo in photos(images[2:4])])
    assert worst_error(found.world_from_camera, poses[2:4]) < 1


def test_a_wide_lens_is_calibrated_on_a_walk_along_a_line():
    camera, poses = Camera(480, 270, 240, 240, 246, 131, -0.25, 0.06), synthetic.walk(10, pan=60)
    found = place_photos(photos(render(synthetic.room(2), poses, camera)))
    assert worst_error(found.world_from_camera, poses) < 0.5
    (lens,) = set(found.cameras)
    np.testing.assert_allclose([lens.fx, lens.cx, lens.cy], [240, 246, 131], atol=1)
    np.testing.assert_allclose([lens.k1, lens.k2], [-0.25, 0.06], atol=0.01)


def round_a_corner(seed, reach):
    """Photos of a walk, a turn with the camera held `reach` ahead, and another walk."""
    heading = np.r_[np.zeros(4), np.linspace(0, 2, 9), np.full(4, 2.0)]
    ahead = np.c_[np.cos(heading), np.sin(heading), 0 * heading]
    strides = ahead * np.r_[np.full(4, 0.25), np.zeros(9), np.full(4, 0.25)][:, None]
    eyes = np.array([-0.6, -0.8, 1.4]) + np.cumsum(strides, 0) + reach * ahead
    poses = synthetic.look_at(eyes, eyes + ahead - (0, 0, 0.25))
    return photos(render(synthetic.room(seed, 0.15), poses, Camera(400, 300, 325, 325, 202, 149, 0.03)))


@pytest.mark.parametrize(("seed", "reach"), [(4, 0.15), (9, 0.15), (2, 0.05)])
def test_scale_is_carried_through_a_turn_almost_on_the_spot(seed, reach):
    found = place_photos(round_a_corner(seed, reach))
    steps = np.linalg.norm(np.diff(found.world_from_camera[:, :3, 3], axis=0), axis=1)
    assert steps[-1] == pytest.approx(steps[0], rel=0.05)


def test_a_leg_that_only_a_turn_on_the_spot_joins_is_left_out():
    found = place_photos(round_a_corner(1, 0))
    assert {*found.placed[:3]} == {not found.placed[-1]}
    assert all("turn on the spot" in reason for reason in found.reasons.values())


def test_a_long_lens_is_not_turned_inside_out():
    poses = synthetic.look_at(synthetic.orbit(8, radius=28, arc=90)[:, :3, 3], [0, 0, 0])
    found = place_photos(photos(render(synthetic.clutter(2), poses, Camera.centred(400, 300, 2200))))
    assert worst_error(found.world_from_camera, poses) < 1


@pytest.mark.parametrize("zooms", [[1, 1, 1, 1.25, 1, 1, 1, 1], [1, 1.5, 0.8, 1.2, 1.7, 0.9, 1.35, 1.1]])
def test_photos_of_one_size_get_their_own_lenses_when_they_differ(zooms):
    world, poses = synthetic.clutter(0), arc()[1]
    images = [
        world.render(Camera.centred(400, 300, 380 * zoom), pose)[0] for zoom, pose in zip(zooms, poses, strict=True)
    ]
    found = place_photos(photos(images))
    np.testing.assert_allclose([camera.fx / 380 for camera in found.cameras], zooms, rtol=0.02)
    assert len(set(found.cameras)) == len(set(zooms))


def test_portrait_and_landscape_share_a_focal_length():
    found = place_photos(photos([np.rot90(image, index % 2) for index, image in enumerate(arc()[0])]))
    assert found.placed.all()
    assert len(set(found.cameras)) == 2
    assert found.cameras[0].fx == pytest.approx(found.cameras[1].fx, abs=1e-9)


def test_copies_share_a_pose():
    images = arc()[0][:5]
    recompressed = cv2.imdecode(cv2.imencode(".jpg", images[3])[1], cv2.IMREAD_COLOR)
    poses = place_photos(photos([*images, images[1], recompressed])).world_from_camera
    assert np.array_equal(poses[5], poses[1])
    assert np.linalg.norm(poses[6, :3, 3] - poses[3, :3, 3]) < 0.01 * np.linalg.norm(poses[2, :3, 3] - poses[3, :3, 3])


def test_a_flat_scene_stays_flat_and_its_focal_length_is_called_unsure():
    eyes = np.array([(x, y, 3.0) for y in (-0.4, 0.4) for x in (-0.9, -0.3, 0.3, 0.9)])
    found = place_photos(photos(render(synthetic.plane(1), synthetic.look_at(eyes, eyes * (1, 1, 0) + (0, 0.02, 0)))))
    extent = np.linalg.svd(found.points - found.points.mean(0), compute_uv=False)
    assert found.placed.all()
    assert extent[2] < 0.005 * extent[0]
    assert (found.cameras[0].cx, found.cameras[0].cy) == (200, 150)
    assert "focal length" in found.warnings[0]


def test_moving_ahead_over_flat_ground_is_not_taken_for_its_mirror_motion():
    angle = 0.015 * np.arange(12)
    eyes, targets = (np.c_[25 * np.cos(a) - 25, 25 * np.sin(a), 0 * a + z] for a, z in ((angle, 2), (angle + 0.04, 0)))
    poses = synthetic.look_at(eyes, targets + np.random.default_rng(0).normal(0, 0.15, targets.shape))
    assert worst_error(place_photos(photos(render(synthetic.plane(1), poses))).world_from_camera, poses) < 2


def test_the_largest_group_wins_and_the_others_and_strays_are_named():
    stray = render(synthetic.room(5), synthetic.walk(1))
    found = place_photos(photos(arc(1, 3)[0] + stray + arc()[0][:5]))
    assert found.placed.tolist() == [False] * 4 + [True] * 5
    assert np.isnan(found.world_from_camera[:4, :3]).all()
    assert found.other_groups == [[0, 1, 2]]
    assert "separate group of 3" in found.reasons[0]
    assert "overlaps no other" in found.reasons[3]
    assert found.tracks.view.min() == 4


def test_a_watermark_does_not_tie_a_stray_photo_in():
    images = [image.copy() for image in arc()[0][:4] + render(synthetic.room(5), synthetic.walk(1))]
    for image in images:
        image[240:, :250] = 255
        for row, text in ((262, "2027-01-02 Qy#7&"), (290, "(c) Kx@Wg%3Bz?")):
            cv2.putText(image, text, (5, row), cv2.FONT_HERSHEY_SIMPLEX, 0.8, (0, 0, 0), 2)
    assert place_photos(photos(images)).placed.tolist() == [True] * 4 + [False]


def test_cameras_follow_the_background_while_something_moves():
    images, poses = arc()
    images, sprite = [image.copy() for image in images], render(synthetic.plane(3), synthetic.orbit(1))[0][:110, :110]
    for index, image in enumerate(images):
        image[20 + 17 * index :, 250 - 25 * index :][:110, :110] = sprite
    assert worst_error(place_photos(photos(images)).world_from_camera, poses) < 0.5


def test_masked_pixels_give_no_observations():
    alpha = np.full((300, 400, 1), 255, np.uint8)
    alpha[100:200, 150:250] = 0
    xy = place_photos(photos([np.dstack([image, alpha]) for image in arc()[0][:4]])).tracks.xy
    assert not (np.abs(xy - (200, 150)) < 50).all(1).any()


def test_photos_that_do_not_overlap_are_refused():
    with pytest.raises(ReconstructionError, match=r"do not overlap.*closer together"):
        place_photos(photos([arc()[0][0], arc(1, 3)[0][0], np.full((300, 400), 90, np.uint8)]))


def test_blank_photos_are_refused():
    with pytest.raises(ReconstructionError, match="too little texture"):
        place_photos(photos([np.full((60, 80), level, np.uint8) for level in (0, 90)]))


@pytest.mark.parametrize(("count", "k1"), [(2, 0.0), (5, 0.0), (5, -0.15), (9, -0.25)])
def test_a_camera_that_only_turned_is_refused(count, k1):
    poses = synthetic.look_at([0, 0, 1.4], [(np.cos(0.25 * n), np.sin(0.25 * n), 1.2 + 0.03 * n) for n in range(count)])
    with pytest.raises(ReconstructionError, match=r"only turned.*step sideways"):
        place_photos(photos(render(synthetic.room(2), poses, Camera(400, 300, 300, 300, 200, 150, k1))))


def test_copies_of_one_photo_are_refused():
    with pytest.raises(ReconstructionError, match="copies of one picture"):
        place_photos(photos([arc()[0][0]] * 3))


def posed(poses):
    given = [pose if np.isfinite(pose).all() else None for pose in poses]
    return [replace(photo, world_from_camera=pose) for photo, pose in zip(photos(arc()[0]), given, strict=True)]


def test_given_poses_are_held_and_set_the_frame_unless_the_photos_contradict_them():
    true = arc()[1]
    given = true.copy()
    given[1::2], given[4] = np.nan, true[5]
    found = place_photos(posed(given))
    np.testing.assert_allclose(found.world_from_camera[[0, 2, 6]], true[[0, 2, 6]], atol=1e-12)
    np.testing.assert_allclose(found.world_from_camera, true, atol=0.01)
    assert "given poses of 4," in found.warnings[0]


def test_inverted_poses_are_refused():
    with pytest.raises(InputError, match="inverted"):
        place_photos(posed(invert_poses(arc()[1])))


def test_a_given_lens_is_held_and_reported_when_wrong():
    wrong = Camera.centred(400, 300, 450)
    found = place_photos([replace(photo, camera=wrong) for photo in photos(arc()[0])])
    assert set(found.cameras) == {wrong}
    assert "held at 450 pixels, but fits 38" in found.warnings[0]


@pytest.mark.parametrize(
    ("name", "step", "limit"), [("strecha-fountain-p11", 2, 0.5), ("middlebury-temple-ring", 4, 2)]
)
def test_real_photos_across_wide_baselines(name, step, limit):
    truth = np.load(shared(f"data/photos/{name}/truth.npz"))
    capture = read_capture([shared(f"data/photos/{name}/images/{file}") for file in truth["names"][::step]])
    assert worst_error(place_photos(capture.photos).world_from_camera, truth["cam_to_world"][::step]) < limit


def test_a_photo_that_matches_only_a_repeat_of_the_wallpaper_is_left_out():
    names = np.load(shared("data/photos/fox/truth.npz"))["names"][[3, 37, 38, 39, 40, 47]]
    found = place_photos(read_capture([shared(f"data/photos/fox/images/{name}") for name in names]).photos)
    assert found.placed.tolist() == [False] + [True] * 5


def test_two_groups_of_views_are_not_joined_by_a_few_look_alike_columns():
    folder = shared("data/photos/middlebury-temple-ring")
    truth = np.load(folder / "truth.npz")
    found = place_photos(read_capture([folder / "images" / name for name in truth["names"][::5]]).photos)
    assert worst_error(found.world_from_camera[found.placed], truth["cam_to_world"][::5][found.placed]) < 3


def test_photos_that_show_little_but_water_are_kept():
    assert place_photos(read_capture(shared("data/wild/drone-brighton-beach")).photos).placed.all()


@pytest.mark.parametrize("chosen", [[3, 7], [23, 24, 25]])
def test_two_or_three_photos_of_a_facade_do_not_settle_on_a_wrong_lens(chosen):
    folder = shared("data/photos/strecha-castle-p30")
    found = place_photos(read_capture([folder / f"images/{number:04}.jpg" for number in chosen]).photos)
    assert worst_error(found.world_from_camera, np.load(folder / "truth.npz")["cam_to_world"][chosen]) < 5


def test_given_poses_that_all_stand_in_one_spot_are_refused():
    placeholders = [replace(photo, world_from_camera=np.eye(4)) for photo in photos(arc()[0][:4])]
    with pytest.raises(InputError, match="contradict 4 of the 4 given poses"):
        place_photos(placeholders)
