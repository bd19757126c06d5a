from dataclasses import replace

import numpy as np
import pytest

from equiview import InputError, ReconstructionError, synthetic
from equiview.geometry import Camera
from equiview.scene import SparsePoints, View
from equiview.stereo import densify
from tests.stereo.scenes import CAMERA, nearest_surface, shares, sparse_scene, views_with_depth


@pytest.fixture(scope="module")
def village():
    world = synthetic.diorama()
    true = views_with_depth(world, synthetic.orbit(6, radius=6, arc=50))
    return world, true, densify(sparse_scene(true))


@pytest.fixture(scope="module")
def floor():
    return views_with_depth(synthetic.plane(), synthetic.orbit(4, radius=3, elevation=60, arc=70))


def test_depth_is_complete_and_right(village):
    _, true, dense = village
    found, right = shares(dense.views, true)
    assert found > 0.8
    assert right > 0.9


def test_confidence_marks_the_known_depths_and_tells_good_from_bad(village):
    _, true, dense = village
    view = dense.views[2]
    assert view.depth.dtype == view.confidence.dtype == np.float32
    np.testing.assert_array_equal(view.confidence > 0, view.depth > 0)
    assert view.confidence.max() <= 1
    confidence, wrong = view.confidence[view.depth > 0], (np.abs(view.depth - true[2].depth) > 0.05)[view.depth > 0]
    assert wrong[confidence > np.median(confidence)].mean() < 0.3 * wrong[confidence < np.median(confidence)].mean()


def test_the_cloud_has_no_sky_and_no_floaters(village):
    world, _, dense = village
    distance, _ = nearest_surface(world, dense.points[:: len(dense.points) // 2000])
    assert np.mean(distance > 0.06) < 0.01


def test_order_and_names_do_not_matter(village):
    _, true, dense = village
    order = [3, 0, 5, 1, 4, 2]
    scene = sparse_scene(true)
    tracks = scene.sparse.tracks
    shuffled = replace(
        scene,
        views=[replace(scene.views[i], name=f"{place}.png") for place, i in enumerate(order)],
        sparse=replace(scene.sparse, tracks=type(tracks)(np.argsort(order)[tracks.view], tracks.point, tracks.xy)),
    )
    again = densify(shuffled)
    np.testing.assert_array_equal(again.points, dense.points)
    np.testing.assert_array_equal(again.views[0].depth, dense.views[3].depth)


@pytest.mark.parametrize(
    ("make", "poses", "least_found"),
    [
        pytest.param(synthetic.room, synthetic.walk(6, (0, -0.5, 1.4), (1.5, 0, 1.4)), 0.6, id="forward"),
        pytest.param(synthetic.plane, synthetic.orbit(4, radius=3, elevation=55, arc=200), 0.5, id="wide"),
        pytest.param(synthetic.plane, synthetic.orbit(2, radius=3, elevation=60, arc=30), 0.6, id="two views"),
        pytest.param(
            synthetic.plane,
            synthetic.look_at([(x, -1, 3) for x in (-0.6, -0.2, 0.2, 0.6)], (0, 0, 0), roll=[0, 180, 90, 0]),
            0.7,
            id="turned over",
        ),
        pytest.param(
            lambda: synthetic.room(texture=0.05),
            synthetic.look_at([(x, 0, 1.4) for x in np.linspace(-0.8, 0.8, 6)], (0, 3, 1)),
            0.75,
            id="plain walls",
        ),
    ],
)
def test_hard_cases(make, poses, least_found):
    true = views_with_depth(make(), poses)
    found, right = shares(densify(sparse_scene(true)).views, true, tolerance=0.02)
    assert found > least_found
    assert right > 0.85


def test_views_may_differ_in_size_and_maps_follow_the_setting():
    world, poses = synthetic.plane(), synthetic.orbit(3, radius=3, elevation=60, arc=40)
    cameras = [Camera.centred(640, 480, 600), Camera.centred(400, 700, 700), Camera.centred(200, 150, 190)]
    true = [views_with_depth(world, [pose], camera)[0] for pose, camera in zip(poses, cameras, strict=True)]
    dense = densify(sparse_scene(true), 120_000)
    assert [view.depth.shape for view in dense.views] == [(300, 400), (458, 262), (150, 200)]
    assert np.quantile(np.abs(dense.points[:, 2]), 0.9) < 0.02


def test_masked_pixels_get_no_depth(floor):
    alpha = np.full((240, 320), 255, np.uint8)
    alpha[100:160, 120:200] = 0
    scene = sparse_scene(floor)
    masked = View.from_image("masked.png", CAMERA, floor[1].world_from_camera, np.dstack([floor[1].image, alpha]))
    depth = densify(replace(scene, views=[scene.views[0], masked, *scene.views[2:]])).views[1].depth
    assert not depth[alpha == 0].any()
    assert np.mean(depth[alpha > 0] > 0) > 0.7


def test_given_depth_is_kept_and_the_rest_filled_in(floor):
    given = floor[1].depth * np.float32(1.002)
    given[:, 160:] = 0
    scene = sparse_scene(floor)
    view = densify(
        replace(scene, views=[scene.views[0], replace(scene.views[1], depth=given), *scene.views[2:]])
    ).views[1]
    np.testing.assert_allclose(view.depth[:, :160], given[:, :160], rtol=1e-6)
    assert (view.confidence[:, :160] == 1).all()
    assert np.mean(np.abs(view.depth / floor[1].depth - 1)[:, 160:] < 0.01) > 0.7


def test_a_view_without_neighbours_gets_an_empty_map(floor):
    stray = views_with_depth(synthetic.plane(), [synthetic.look_at((8, 8, 1), (8, 8, 0))])
    dense = densify(sparse_scene(floor + stray))
    assert not dense.views[-1].depth.any()
    assert len(dense.points) > 50_000


def test_cameras_in_one_place_are_told_why_there_is_no_depth():
    true = views_with_depth(synthetic.plane(), synthetic.look_at((0, -1, 3), [(0, 0, 0), (0.3, 0, 0)]))
    with pytest.raises(ReconstructionError, match="from different places"):
        densify(sparse_scene(true))


def test_unusable_requests_are_refused(floor):
    with pytest.raises(InputError, match="no sparse points"):
        densify(replace(sparse_scene(floor), sparse=SparsePoints()))
    with pytest.raises(InputError, match="at least one pixel"):
        densify(sparse_scene(floor), 0)
