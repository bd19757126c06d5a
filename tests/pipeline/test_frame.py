from dataclasses import replace

import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from equiview.capture import Gps
from equiview.geometry import Similarity, angle_between, fit_similarity, invert_poses, transform_points
from equiview.pipeline.depths import with_given_depths
from equiview.pipeline.frame import settle_frame
from equiview.pipeline.gps import east_north_up, fit_gps
from equiview.pipeline.scale import Distance
from tests.known_capture import known

ASKEW = Similarity(0.37, Rotation.random(rng=1).as_matrix(), np.array([3.0, -20, 7]))
TRUE_POSES = known().placement.world_from_camera


def askew(**priors):
    """The known scene in an arbitrary frame; each prior is a list with an entry for each photo."""
    photos = [replace(photo, **{k: v[i] for k, v in priors.items()}) for i, photo in enumerate(known().photos())]
    return known().scene(photos).moved(ASKEW)


def from_truth(scene):
    return fit_similarity(TRUE_POSES[:, :3, 3], scene.world_from_camera[:, :3, 3])


def fixes(positions, with_altitude=True):
    """At 45° north, a degree is 78,847 m to the east and 111,132 m to the north."""
    return [Gps(45 + y / 111_132, 7 + x / 78_847, 20 + z if with_altitude else None) for x, y, z in positions]


def depth_files(folder, depths):
    for index, depth in enumerate(depths):
        np.save(folder / f"{index}.npy", depth)
    return [folder / f"{index}.npy" for index in range(len(depths))]


def test_the_frame_is_centred_upright_and_belongs_to_no_view():
    scene, other = settle_frame(askew()), known().scene()
    backwards = settle_frame(replace(other, views=other.views[::-1]))
    np.testing.assert_allclose(scene.world_from_camera, backwards.world_from_camera[::-1], atol=1e-9)
    np.testing.assert_allclose(np.median(scene.points, axis=0), 0, atol=1e-9)
    assert np.degrees(angle_between(from_truth(scene).rotation[:, 2], scene.up)) < 3
    assert (scene.report.scale.source, scene.report.up) == ("none", "photos")


def test_one_distance_scales_cameras_points_and_depth_alike():
    scene = askew()
    view, seen = scene.views[0], scene.sparse.tracks.point[0]
    depth = transform_points(invert_poses(view.world_from_camera), scene.points[seen])[2]
    scene = replace(scene, views=[replace(view, depth=np.full((2, 2), depth, np.float32)), *scene.views[1:]])
    metres = np.linalg.norm(TRUE_POSES[1, :3, 3] - TRUE_POSES[4, :3, 3])
    scene = settle_frame(scene, Distance(scene.views[1].photo, scene.views[4].photo, metres))
    assert (from_truth(scene).scale, scene.report.scale.source) == (pytest.approx(1), "distance")
    local = transform_points(invert_poses(scene.world_from_camera[0]), scene.points[seen])
    assert scene.views[0].depth == pytest.approx(local[2])


def test_a_distance_to_a_photo_that_was_not_placed_is_reported():
    scene = askew()
    report = settle_frame(scene, Distance(scene.views[0].photo, known().photos()[1], 2.0)).report
    assert report.scale.source == "none"
    assert "not both placed" in report.warnings[0]


def test_two_given_poses_keep_the_frame_and_one_anchors_it():
    scene = askew(world_from_camera=[*ASKEW.poses(TRUE_POSES[:2]), *[None] * 4])
    np.testing.assert_array_equal(settle_frame(scene).world_from_camera, scene.world_from_camera)
    anchored = settle_frame(askew(world_from_camera=[None, TRUE_POSES[1], *[None] * 4]))
    np.testing.assert_allclose(anchored.world_from_camera[1], TRUE_POSES[1], atol=1e-9)
    assert (anchored.report.scale.source, anchored.report.up) == ("none", "given")


@pytest.mark.parametrize("with_altitude", [True, False])
def test_gps_gives_metres_and_north(with_altitude):
    scene = settle_frame(askew(gps=fixes(20 * TRUE_POSES[:, :3, 3], with_altitude)))
    motion = from_truth(scene)
    assert motion.scale == pytest.approx(20, rel=0.01)
    np.testing.assert_allclose(motion.rotation, np.eye(3), atol=1e-3 if with_altitude else 0.05)
    assert (scene.report.scale.source, scene.report.up) == ("gps", "gps" if with_altitude else "photos")


@pytest.mark.parametrize("noise", [0, 5])
def test_gps_that_is_coarse_for_the_scene_gives_nothing(noise):
    positions = TRUE_POSES[:, :3, 3] / 2 + np.random.default_rng(0).normal(0, noise, (6, 3))
    scale = settle_frame(askew(gps=fixes(positions))).report.scale
    assert scale.source == "none"
    assert "GPS" in scale.note


def test_a_wild_fix_does_not_bend_the_scale_and_a_line_gives_no_up():
    centres = np.outer(np.arange(12), [1, 0.5, 0])
    positions = 10 * centres + np.random.default_rng(0).normal(0, 0.5, (12, 3))
    positions[3] += 4000
    fit = fit_gps(centres, fixes(positions))
    assert (fit.scale, fit.gives_up) == (pytest.approx(10, rel=0.02), False)


def test_fixes_across_the_date_line():
    west, east = east_north_up([Gps(0, 179.9995, 0), Gps(0, -179.9995, 0)])
    np.testing.assert_allclose(east - west, (111.32, 0, 0), atol=0.01)


def test_depth_maps_give_the_unit_and_wrong_ones_are_reported(tmp_path):
    depths = [*known().depths[:3], 1 / np.maximum(known().depths[3], 1), 2 * known().depths[4]]
    scene = with_given_depths(settle_frame(askew(depth_file=[*depth_files(tmp_path, depths), None])))
    assert (from_truth(scene).scale, scene.report.scale.source) == (pytest.approx(1, rel=0.003), "depths")
    assert [view.depth is not None for view in scene.views] == [True] * 3 + [False] * 3
    assert "view3.png, view4.png" in scene.report.warnings[0]


def test_depth_maps_in_another_unit_than_the_poses_are_scaled_with_a_warning(tmp_path):
    files = depth_files(tmp_path, [1000 * depth for depth in known().depths])
    scene = with_given_depths(settle_frame(askew(depth_file=files, world_from_camera=ASKEW.poses(TRUE_POSES))))
    assert np.median(scene.views[0].depth) == pytest.approx(ASKEW.scale * np.median(known().depths[0]), rel=0.05)
    assert "check their unit" in scene.report.warnings[0]
