import numpy as np
from hypothesis import given

from equiview.mpe import BLOCK, Estimate, Problem, SolverOptions, solve
from equiview.mpe.point_map import SCALE_TERMS, PointMap
from tests.chance import rngs, seeded
from tests.mpe.test_solver import disturbed, numeric_jacobian, shape_error


def seen_in_maps(rng, views=5, points=80):
    """Exact maps of overlapping parts of a cloud, and the estimate that made them."""
    blocks = np.vstack([rng.normal(size=(views, BLOCK)), rng.normal(size=(views, BLOCK)) * SCALE_TERMS])
    truth = Estimate(blocks, rng.normal(size=(points, 3)))
    view, point = np.nonzero(rng.random((views, points)).argsort(0) < 3)
    view_blocks, pivots = np.arange(2 * views).reshape(2, -1).T, rng.normal(size=(views, 3))
    maps = PointMap(view, point, np.zeros((len(view), 3)), np.ones(len(view)), view_blocks, pivots=pivots)
    maps.xyz = maps.residuals(truth, np.arange(len(view)))
    return maps, truth


@seeded
@given(rngs)
def test_jacobians_match_finite_differences(rng):
    maps, truth = seen_in_maps(rng, views=3, points=4)
    model = maps.linearize(truth, np.arange(len(maps.view)))
    numeric = numeric_jacobian(maps, truth)[1].reshape(len(maps.view), 3, -1)
    for row, (view, point) in enumerate(zip(maps.view, maps.point, strict=True)):
        columns = (maps.view_blocks[view, :, None] * BLOCK + np.arange(BLOCK)).ravel()
        np.testing.assert_allclose(model.by_blocks[row], numeric[row][:, columns], atol=1e-5)
        first = truth.blocks.size + 3 * point
        np.testing.assert_allclose(model.by_point[row], numeric[row][:, first : first + 3], atol=1e-5)


def test_maps_are_joined_with_no_reference_and_despite_blunders():
    maps, truth = seen_in_maps(np.random.default_rng(0))
    maps.xyz[::17] += 5
    maps.loss_scale = 0.02
    free = np.repeat([np.ones(BLOCK, bool), SCALE_TERMS], 5, axis=0)
    found = solve(Problem([maps], free), disturbed(truth, free, 0.05), SolverOptions(100)).estimate
    assert np.quantile(shape_error(found.points, truth.points), 0.9) < 1e-3
