from dataclasses import replace

import numpy as np
import pytest

from equiview import synthetic
from equiview.capture import read_capture
from equiview.sfm import place_photos
from tests.sfm.shots import arc, photos, render, worst_error
from tests.shared_data import shared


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
    np.testing.assert_allclose([lens.fx, lens.fy, lens.cx, lens.cy], [380, 380, 200 - left, 150 - top], atol=6)


@pytest.mark.parametrize("posed", [(0, 3), (0, 1, 3)])
def test_two_given_poses_or_three_on_a_line_fix_the_frame(posed):
    eyes = np.array([(x, -4.0, 2.5) for x in (-0.9, -0.3, 0.3, 0.9)])
    poses = synthetic.look_at(eyes, [0, 0, 0])
    given = photos(render(synthetic.clutter(0), poses))
    found = place_photos([replace(p, world_from_camera=poses[n]) if n in posed else p for n, p in enumerate(given)])
    np.testing.assert_allclose(found.world_from_camera, poses, atol=0.02)
    assert np.abs(np.quantile(found.points[:, 2], 0.2)) < 0.1  # The floor, which a turn about the line would tilt.


def test_a_few_views_through_a_long_lens_are_not_taken_for_a_short_one():
    folder = shared("data/photos/middlebury-dino")
    truth, chosen = np.load(folder / "truth.npz"), [27, 32, 130, 281, 290]
    found = place_photos(read_capture([folder / "images" / name for name in truth["names"][chosen]]).photos)
    assert worst_error(found.world_from_camera, truth["cam_to_world"][chosen]) < 4
