from dataclasses import replace

import cv2
import numpy as np
import pytest

from equiview import Camera, synthetic
from equiview.geometry import transform_points
from equiview.sfm import place_photos
from tests.sfm.shots import arc, photos, render, worst_error


def test_a_room_with_two_identical_walls_is_right_or_flagged():
    camera, turns = Camera.centred(320, 240, 260), np.arange(16) * np.pi / 8
    ahead = np.c_[np.cos(turns), np.sin(turns), 0 * turns]
    poses = synthetic.look_at((0, 0, 1.4) - 0.9 * ahead, (0, 0, 1.3) + 0.1 * ahead)
    (paper,) = render(synthetic.plane(1), [synthetic.look_at([0, 0, 5], [0, 0.01, 0])], Camera.centred(700, 280, 500))
    room, images = synthetic.room(2), []
    for pose in poses:
        image, depth = room.render(camera, pose)
        points = transform_points(pose, camera.rays(camera.pixel_centres()) * depth[..., None])
        x, y, z = points.astype(np.float32).transpose(2, 0, 1)
        papered = cv2.remap(paper, 100 * (x * np.sign(y) + 3.5), 100 * z, cv2.INTER_LINEAR)
        images.append(np.where(np.abs(y[..., None]) > 2.99, papered, image))
    found = place_photos(photos(images))
    right = worst_error(found.world_from_camera[found.placed], poses[found.placed]) < 2
    assert right != any("look alike" in warning for warning in found.warnings)


@pytest.mark.parametrize(
    ("which", "left", "top", "right"),
    [([3], 50, 0, 350), ([3], 110, 40, 400), (range(5), 110, 40, 400)],
    ids=["one square", "one off centre", "all off centre"],
)
def test_cropped_photos_keep_the_focal_length_and_find_their_principal_point(which, left, top, right):
    images, poses = arc()[0][:5], arc()[1][:5]
    found = place_photos(photos([each[top:, left:right] if n in which else each for n, each in enumerate(images)]))
    assert worst_error(found.world_from_camera, poses) < 0.6
    lens = found.cameras[3]
    np.testing.assert_allclose([lens.fx, lens.fy, lens.cx, lens.cy], [380, 380, 200 - left, 150 - top], atol=4)


@pytest.mark.parametrize("posed", [(0, 3), (0, 1, 3)])
def test_two_given_poses_or_three_on_a_line_fix_the_frame(posed):
    eyes = np.array([(x, -4.0, 2.5) for x in (-0.9, -0.3, 0.3, 0.9)])
    poses = synthetic.look_at(eyes, [0, 0, 0])
    given = photos(render(synthetic.clutter(0), poses))
    found = place_photos([replace(p, world_from_camera=poses[n]) if n in posed else p for n, p in enumerate(given)])
    np.testing.assert_allclose(found.world_from_camera, poses, atol=0.02)
    assert np.abs(np.quantile(found.points[:, 2], 0.2)) < 0.1  # The floor, which a turn about the line would tilt.
