from dataclasses import replace

import cv2
import numpy as np
import pytest
from scipy.spatial import KDTree

from equiview import InputError, synthetic
from equiview.scene import Scene, View
from equiview.stereo import fuse
from tests.stereo.scenes import CAMERA, nearest_surface, views_with_depth


@pytest.fixture(scope="module")
def village():
    world = synthetic.diorama()
    return world, views_with_depth(world, synthetic.orbit(10))


@pytest.fixture(scope="module")
def floor():
    return views_with_depth(synthetic.plane(), synthetic.orbit(8, radius=3, elevation=75))


def fused(views):
    return fuse(Scene(views, np.zeros((0, 3)), np.zeros((0, 3), np.uint8)))


def sample(array, count=1000):
    return array[:: len(array) // count]


def test_points_lie_on_the_surface_and_normals_stand_on_it(village):
    world, views = village
    cloud = fused(views)
    distance, normals = nearest_surface(world, sample(cloud.points))
    assert np.quantile(distance, 0.95) < 0.01
    assert np.median(np.sum(normals * sample(cloud.normals), axis=1)) > 0.98
    assert cloud.confidence.min() > 0
    assert cloud.confidence.max() <= 1


def test_each_surface_appears_once_and_without_holes(floor):
    def middle(cloud):
        return cloud.points[np.abs(cloud.points[:, :2]).max(axis=1) < 0.5]

    alone, together = middle(fused(floor[:1])), middle(fused(floor))
    assert 0.9 < len(together) / len(alone) < 1.3
    assert KDTree(together).query(alone)[0].max() < 0.025  # A pixel is 0.01 wide.


def test_a_repeated_view_adds_nothing(floor):
    assert len(fused([floor[0], floor[0]]).points) == len(fused(floor[:1]).points)


def test_colours_are_those_of_the_photo(floor):
    np.testing.assert_array_equal(fused(floor[:1]).colors, floor[0].image.reshape(-1, 3))


def test_order_does_not_matter(village):
    _, views = village
    first, second = fused(views), fused(views[3:][::-1] + views[:3])
    for name in ("points", "colors", "normals", "confidence"):
        np.testing.assert_array_equal(getattr(first, name), getattr(second, name))


@pytest.mark.parametrize("factor", [0.7, 0.98, 1.02])
def test_a_wrong_depth_map_is_outvoted(floor, factor):
    points = fused([replace(floor[0], depth=floor[0].depth * factor), *floor[1:]]).points
    assert np.abs(points[np.abs(points[:, :2]).max(axis=1) < 0.5, 2]).max() < 0.01


def test_noise_is_averaged_away(floor):
    rng = np.random.default_rng(0)
    noisy = [replace(view, depth=view.depth * rng.normal(1, 0.002, view.depth.shape)) for view in floor]
    alone, together = (np.median(np.abs(fused(views).points[:, 2])) for views in (noisy[:1], noisy))
    assert together < 0.5 * alone


def test_blurred_edges_do_not_fly():
    stone = synthetic.Material((200, 200, 200), (50, 50, 50))
    world = synthetic.World([synthetic.box(20, 20, 1, stone).moved(0, 0, -1), synthetic.box(1, 1, 1, stone)])
    (view,) = views_with_depth(world, [synthetic.look_at((0, 0, 3), (0, 0, 0))])
    heights = fused([replace(view, depth=cv2.blur(view.depth, (3, 3)))]).points[:, 2]
    assert not np.any((heights > 0.15) & (heights < 0.85))


def test_masked_unsure_and_unknown_pixels_give_no_points(floor):
    view = floor[0]
    alpha, confidence, depth = np.full((240, 320), 255, np.uint8), np.ones((120, 160)), view.depth[::2, ::2].copy()
    alpha[:, :80], confidence[:, 40:80], depth[:, 80:100], depth[:, 100:120] = 0, 0, np.nan, np.inf
    masked = View.from_image("a.png", CAMERA, view.world_from_camera, np.dstack([view.image, alpha]))
    assert len(fused([replace(masked, depth=depth, confidence=confidence)]).points) == 40 * 120


def test_a_frame_far_from_the_origin_loses_no_precision(floor):
    shift = np.eye(4)
    shift[:3, 3] = 5e5, 4e6, 100
    points = fused([replace(view, world_from_camera=shift @ view.world_from_camera) for view in floor]).points
    assert np.abs(points[:, 2] - 100).max() < 1e-4


def test_views_without_depth_are_refused(floor):
    with pytest.raises(InputError, match="no view has a depth map"):
        fused([replace(floor[0], depth=None)])
