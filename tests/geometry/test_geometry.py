import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from equiview import Camera, InputError, Tracks
from equiview.geometry import (
    Similarity,
    fit_similarity,
    invert_poses,
    make_poses,
    nearest_rotations,
    rotation_angles,
    transform_points,
    unit,
)
from equiview.geometry.two_view import distances_along_rays, fit_epipolar, fit_motions
from tests.chance import rngs, rotations, seeded

CAMERA = Camera(640, 480, 500, 503, 322, 237, -0.2, 0.05, 1e-3, -2e-3)


@seeded
@given(rngs)
def test_projection_is_opencvs_and_rays_undo_it(rng):
    pixels = rng.uniform(0, (640, 480), (50, 2))
    points = CAMERA.rays(pixels) * rng.uniform(1, 9, (50, 1))
    np.testing.assert_allclose(CAMERA.project(points), pixels, atol=1e-6)
    np.testing.assert_allclose(CAMERA.resized(320, 120).project(points), pixels / (2, 4), atol=1e-6)
    theirs = cv2.projectPoints(points, np.zeros(3), np.zeros(3), CAMERA.matrix, CAMERA.distortion)[0]
    np.testing.assert_allclose(theirs.reshape(-1, 2), pixels, atol=1e-6)


@seeded
@given(rngs)
def test_a_similarity_is_recovered_and_cameras_see_the_same_through_it(rng):
    points, poses = rng.normal(size=(5, 3)), make_poses(rotations(rng, 5), rng.normal(size=(5, 3)))
    moved = Similarity(2.5, rotations(rng), rng.normal(size=3)).points(points)
    similarity = fit_similarity(points, moved)
    seen = transform_points(invert_poses(similarity.poses(poses)), moved)
    np.testing.assert_allclose(seen, 2.5 * transform_points(invert_poses(poses), points), atol=1e-9)


@seeded
@given(rngs, st.sampled_from([1e-9, 0.5, np.pi - 1e-6]))
def test_rotation_angles_hold_at_both_ends_and_nearest_rotations_never_mirror(rng, angle):
    assert rotation_angles(Rotation.from_rotvec(angle * unit(rng.normal(size=3))).as_matrix()) == pytest.approx(angle)
    np.testing.assert_allclose(np.linalg.det(nearest_rotations(rng.normal(size=(9, 3, 3)))), 1)


@seeded
@given(rngs, st.sampled_from(["deep", "flat", "turned"]))
def test_two_views_give_their_motion(rng, kind):
    rotation = Rotation.from_rotvec(rng.normal(0, 0.1, 3)).as_matrix()
    translation = unit(rng.normal(size=3)) * (kind != "turned")
    first = np.c_[rng.uniform(-2, 2, (150, 2)), np.full(150, 5) if kind == "flat" else rng.uniform(4, 9, 150)]
    second = first @ rotation.T + translation
    a, b = first / first[:, 2:], second / second[:, 2:]
    epipolar = fit_epipolar(500 * a[:, :2], 500 * b[:, :2] + rng.normal(0, 0.01, (150, 2)), 0.3)
    assert epipolar.flat == (kind != "deep")
    motion = min(fit_motions(a, b, 0.3 / 500, epipolar.flat), key=lambda each: np.abs(each.rotation - rotation).max())
    np.testing.assert_allclose(np.c_[motion.rotation, motion.translation], np.c_[rotation, translation], atol=1e-4)
    if kind != "turned":
        distances = distances_along_rays(motion, unit(a), unit(b))[0]
        np.testing.assert_allclose(distances, np.linalg.norm([first, second], axis=2).T, rtol=0.01)


def test_random_matches_fit_no_geometry():
    assert fit_epipolar(*np.random.default_rng(0).uniform(0, 640, (2, 100, 2)), 1.0) is None


@pytest.mark.parametrize("view", [[0], [0, -1], [0, 0.5], ["a", "b"]])
def test_malformed_tracks_are_refused(view):
    with pytest.raises(InputError, match="per observation"):
        Tracks(view, [0, 1], np.zeros((2, 2)))
