import numpy as np

from equiview.geometry import unit
from equiview.sfm.triangulation import triangulate


def test_rays_that_miss_are_left_out():
    rng = np.random.default_rng(0)
    lengths = rng.integers(4, 30, 200)
    starts, point = np.cumsum([0, *lengths]), np.repeat(np.arange(200), lengths)
    true, origins = rng.normal(size=(200, 3)), 5 * unit(rng.normal(size=(len(point), 3)))
    directions, wrong = unit(true[point] - origins), starts[:-1] + rng.integers(lengths)
    directions[wrong] = unit(directions[wrong] + 0.3 * unit(np.cross(directions[wrong], rng.normal(size=(200, 3)))))
    points, agrees = triangulate(origins, directions, np.full(len(point), 1e-3), starts)
    np.testing.assert_allclose(points, true, atol=1e-9)
    assert np.array_equal(np.flatnonzero(~agrees), wrong)


def test_no_point_comes_from_one_ray_parallel_rays_or_rays_that_part():
    origins = np.array([[0, 0, 0], [0, 0, 0], [1, 0, 0], [0, 0, 0], [1, 0, 0]], float)
    directions = unit(np.array([[0, 0, 1], [0, 0, 1], [0, 0, 1], [-1, 0, 1], [1, 0, 1]], float))
    points, agrees = triangulate(origins, directions, np.full(5, 1e-3), np.array([0, 0, 1, 3, 5]))
    assert np.isnan(points).all()
    assert not agrees.any()
