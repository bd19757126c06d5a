from dataclasses import replace

import numpy as np
import pytest

from equiview import Camera, View
from equiview.capture import Photo
from equiview.scene import undistort
from equiview.scene.undistort import ideal_camera


def test_an_ideal_lens_is_left_alone():
    assert ideal_camera(Camera.centred(1001, 667, 812.3)) == Camera.centred(1001, 667, 812.3)


@pytest.mark.parametrize("seed", range(20))
def test_the_ideal_camera_sees_only_the_photo_and_most_of_it(seed):
    rng = np.random.default_rng(seed)
    cx, cy, k1, k2, p1 = rng.uniform([150, 110, -0.3, 0, -0.01], [170, 130, 0.2, 0.05, 0.01])
    lens = Camera(320, 240, 260, 262, cx, cy, k1, k2, p1)
    camera = ideal_camera(lens)
    source = lens.project(camera.rays(camera.pixel_centres()))
    assert np.all((source > 0) & (source < (320, 240)))
    assert camera.width * camera.height > 0.7 * 320 * 240


@pytest.mark.parametrize("shrink", [1, 2.7])
def test_a_spot_lands_where_the_camera_says_at_any_size(shrink, monkeypatch):
    monkeypatch.setattr(undistort, "_BAND_PIXELS", 5000)
    lens = replace(Camera.centred(401, 303, 350), cx=207.2, k1=-0.2, p2=0.01)
    point = np.array([0.4, -0.25, 1])
    spot = np.exp(-np.sum((lens.pixel_centres() - lens.project(point)) ** 2, axis=-1) / 30)
    view = View("a", ideal_camera(lens), np.eye(4), photo=Photo.from_array("a", spot), lens=lens)
    camera = view.camera.resized(round(view.camera.width / shrink), round(view.camera.height / shrink))
    weights = view.image_at(camera.width, camera.height)[..., 0].ravel()
    centre = np.average(camera.pixel_centres().reshape(-1, 2), axis=0, weights=weights)
    np.testing.assert_allclose(centre, camera.project(point), atol=0.1)
