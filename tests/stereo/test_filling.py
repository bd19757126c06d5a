from dataclasses import replace

import cv2
import numpy as np
import pytest

from equiview import synthetic
from equiview.geometry import Camera
from equiview.scene import View
from equiview.stereo import densify
from tests.stereo.scenes import nearest_surface, shares, sparse_scene, views_with_depth

CAMERA = Camera.centred(320, 240, 240)
ALONG_THE_WALL = synthetic.look_at(np.linspace((-0.9, -0.5, 1.2), (0.9, -0.5, 1.7), 7), (0, 3, 1.1))
STONE = synthetic.Material((150, 140, 130), (50, 50, 50), synthetic.Pattern.BRICKS, 0.2)
GROUND = synthetic.box(40, 40, 1, STONE).moved(0, 0, -1)


def photographed(views):
    """With the blur and the noise of a cheap camera."""
    rng = np.random.default_rng(0)
    images = [cv2.GaussianBlur(view.image, (0, 0), 0.6) + rng.normal(0, 1.5, view.image.shape) for view in views]
    return [with_image(view, image.clip(0, 255).astype(np.uint8)) for view, image in zip(views, images, strict=True)]


def with_image(view, image):
    return replace(View.from_image(view.name, view.camera, view.world_from_camera, image), depth=view.depth)


@pytest.fixture(scope="module")
def blank_room():
    world = synthetic.room(texture=0)
    return world, photographed(views_with_depth(world, ALONG_THE_WALL, CAMERA))


def test_blank_walls_are_filled_and_nothing_is_strung_between_the_furniture(blank_room):
    world, true = blank_room
    dense = densify(sparse_scene(true))
    found, right = shares(dense.views, true, tolerance=0.02)
    assert found > 0.6
    assert right > 0.9
    assert np.mean(nearest_surface(world, dense.points[:: len(dense.points) // 1000])[0] > 0.1) < 0.02


def test_a_glossy_door_lies_at_its_seams_and_not_at_its_reflection():
    paint, dark = (synthetic.Material(color, color, contrast=0) for color in [(170, 40, 50), (60, 15, 20)])
    seams = [synthetic.box(0.03, 0.004, 3, dark).moved(x, 2.5, 0) for x in np.arange(-3, 3, 0.75)]
    door = synthetic.World([synthetic.box(12, 1, 4, paint).moved(0, 3, 0), GROUND, *seams])
    mirrored = synthetic.World([synthetic.box(20, 1, 12, synthetic.Material((255,) * 3, (0,) * 3)).moved(0, 4, -5)])
    fronts, backs = (views_with_depth(world, ALONG_THE_WALL, CAMERA) for world in (door, mirrored))
    images = [cv2.addWeighted(a.image, 1, b.image, 0.03, 0) for a, b in zip(fronts, backs, strict=True)]
    true = photographed([with_image(view, image) for view, image in zip(fronts, images, strict=True)])
    found, right = shares(densify(sparse_scene(true)).views, true, tolerance=0.02)
    assert found > 0.7
    assert right > 0.9


def test_walls_respect_masks_and_given_depth(blank_room):
    _, true = blank_room
    alpha, given = np.full((240, 320), 255, np.uint8), np.zeros((240, 320), np.float32)
    alpha[110:125, 100:160], given[110:125, 160:220] = 0, 5
    scene = sparse_scene(true)
    marked = replace(with_image(true[3], np.dstack([true[3].image, alpha])), depth=given)
    depth = densify(replace(scene, views=[*scene.views[:3], marked, *scene.views[4:]])).views[3].depth
    assert not depth[alpha == 0].any()
    np.testing.assert_allclose(depth[given > 0], 5, rtol=1e-6)
    assert np.mean(depth[126:130, 100:220] > 0) > 0.8


@pytest.mark.parametrize(
    ("color", "outdoors"),
    [((90, 120, 170), True), ((205, 205, 205), True), ((120, 120, 120), False)],
    ids=["blue sky", "grey sky", "studio"],
)
def test_the_gap_between_two_towers_stays_open(color, outdoors):
    towers = [synthetic.box(0.4, 0.1, 2, STONE).moved(x, 3, 0.3) for x in (-1, 1)]
    scenery = [GROUND, synthetic.box(40, 0.1, 1.6, STONE).moved(0, 3, 0)] if outdoors else []
    world = synthetic.World(towers + scenery, synthetic.Light(backdrop=(color, color)))
    true = views_with_depth(world, ALONG_THE_WALL[1:-1], CAMERA)
    for view, exact in zip(densify(sparse_scene(true)).views, true, strict=True):
        open_air = cv2.erode((exact.depth == 0).view(np.uint8), np.ones((11, 11), np.uint8)) > 0
        assert np.mean(view.depth[open_air] > 0) < 0.02
