import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from equiview.geometry import (
    Similarity,
    angle_between,
    fit_similarity,
    invert_poses,
    nearest_rotations,
    transform_points,
    unit,
)
from equiview.scene.undistort import ideal_camera
from tests.chance import camera, poses, rngs, rotations, seeded


@seeded
@given(rngs)
def test_poses_compose_and_invert_as_their_names_say(rng):
    (a_from_b, b_from_c), points = poses(rng, 2), rng.normal(size=(7, 3))
    in_a = transform_points(a_from_b, transform_points(b_from_c, points))
    np.testing.assert_allclose(transform_points(a_from_b @ b_from_c, points), in_a, atol=1e-8)
    np.testing.assert_allclose(transform_points(invert_poses(a_from_b @ b_from_c), in_a), points, atol=1e-8)
    np.testing.assert_allclose(transform_points(np.tile(a_from_b @ b_from_c, (7, 1, 1)), points), in_a, atol=1e-8)


@seeded
@given(rngs)
def test_any_lens_is_undone_and_its_ideal_camera_sees_only_what_it_does(rng):
    lens = camera(rng)
    ideal, places = ideal_camera(lens), np.r_[rng.random((20, 2)), [[0, 0], [1, 0], [1, 1], [0, 1], [0.5, 0], [0, 0.5]]]
    pixels = places * (lens.width, lens.height)
    np.testing.assert_allclose(lens.project(lens.rays(pixels)), pixels, atol=1e-5)
    in_lens = lens.project(ideal.rays(places * (ideal.width, ideal.height)))
    assert np.all((in_lens > -0.01) & (in_lens < np.add((lens.width, lens.height), 0.01)))


@seeded
@given(rngs, st.sampled_from([1e-7, 0.7, np.pi - 1e-7]))
def test_angles_hold_at_both_ends_for_vectors_of_any_length(rng, angle):
    start, axis, _ = rotations(rng)
    a, b = 10 ** rng.uniform(-6, 6, (2, 1)) * [start, Rotation.from_rotvec(angle * axis).apply(start)]
    assert angle_between(a, b) == pytest.approx(angle, abs=1e-12)
    np.testing.assert_allclose(unit(np.stack([a, 0 * a])), [start, 0 * start])


@seeded
@given(rngs)
def test_no_rotation_is_nearer_than_the_nearest(rng):
    matrix = rng.normal(size=(3, 3))
    nearest = nearest_rotations(matrix)
    others = Rotation.from_rotvec(rng.normal(size=(50, 3)) * 10 ** rng.uniform(-3, 0, (50, 1))).as_matrix() @ nearest
    assert np.linalg.norm(nearest - matrix) <= np.linalg.norm(others - matrix, axis=(1, 2)).min()


@seeded
@given(rngs, st.sampled_from([(1, 1, 1), (1, 1, -1), (1, 1, 0), (1, 0, 0)]))
def test_a_fitted_similarity_is_the_best_and_never_mirrors(rng, stretch):
    source = rng.normal(size=(12, 3))
    target = 3 * (source * stretch) @ rotations(rng) + rng.normal(0, 0.1, source.shape)
    best = fit_similarity(source, target)
    assert best.scale > 0 and np.linalg.det(best.rotation) == pytest.approx(1)
    for step in rng.normal(0, 1e-3, (20, 7)):
        turned = Rotation.from_rotvec(step[1:4]).as_matrix() @ best.rotation
        other = Similarity(best.scale + step[0], turned, best.translation + step[4:])
        assert np.linalg.norm(best.points(source) - target) <= np.linalg.norm(other.points(source) - target)
