import numpy as np
import pytest

from equiview.mpe import BLOCK, Estimate
from equiview.mpe.descent import AdaptiveSteps
from equiview.mpe.orthographic import Affine, Orthographic
from equiview.mpe.stress import Distances, classical_scaling, stress
from tests.embedding.views import views


def derivative(function, values, h=1e-6):
    """(*output, *values.shape), by central differences."""
    steps = h * np.eye(values.size).reshape(-1, *values.shape)
    slopes = np.stack([(function(values + step) - function(values - step)) / (2 * h) for step in steps], -1)
    return slopes.reshape(*slopes.shape[:-1], *values.shape)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("kind", [Affine, Orthographic, lambda *given: Orthographic(*given, converging=True)])
def test_jacobians_match_finite_differences(kind, seed):
    truth, rng = views(points=5, count=3, seen_in=2, seed=seed), np.random.default_rng(seed)
    tracks = truth.tracks()
    perspective, rows = kind(tracks, rng.normal(size=(3, 2, 4))), np.arange(len(tracks))
    blocks = perspective.start + rng.normal(0, 0.2, perspective.start.shape)
    model = perspective.linearize(Estimate(blocks, truth.points), rows)
    by_blocks = derivative(lambda each: perspective.residuals(Estimate(each, truth.points), rows), blocks)
    by_points = derivative(lambda each: perspective.residuals(Estimate(blocks, each), rows), truth.points)
    for row in rows:
        own = by_blocks[row][:, perspective.view_blocks[tracks.view[row]]]
        np.testing.assert_allclose(model.by_blocks[row].reshape(2, -1, BLOCK), own, atol=1e-6)
        np.testing.assert_allclose(model.by_point[row], by_points[row, :, tracks.point[row]], atol=1e-6)


def test_the_stress_and_its_gradients_follow_the_definition():
    truth, other = views(points=9, seen_in=3), views(points=9, seed=1)
    given = [
        Distances.between(np.flatnonzero(seen), xy[seen]) for seen, xy in zip(truth.visible, truth.xy, strict=True)
    ]

    def plainly(points, projections):
        xy = np.einsum("kij,nj->kni", projections, points)
        return np.nansum((truth.distances() - np.linalg.norm(xy[:, :, None] - xy[:, None], axis=-1)) ** 2) / 2

    points, projections = other.points, other.projections
    found = stress(given, points, projections)
    assert found.total == pytest.approx(plainly(points, projections))
    assert found.pairs == sum(n * (n - 1) // 2 for n in truth.visible.sum(1))
    np.testing.assert_allclose(found.by_points, derivative(lambda x: plainly(x, projections), points), atol=1e-6)
    np.testing.assert_allclose(found.by_projections, derivative(lambda p: plainly(points, p), projections), atol=1e-6)


def test_classical_scaling_inverts_distances():
    truth = views(points=12)
    distances = np.linalg.norm(truth.points[:, None] - truth.points, axis=-1)
    assert truth.errors(classical_scaling(distances, 3)).max() < 1e-12


def test_steps_adapt_to_the_curvature_but_fall_by_a_quarter_at_most():
    for curvature, expected in (0.01, np.sqrt(2)), (1.1, 1 / 1.1), (50, 0.75):
        steps, position = AdaptiveSteps(1.0), np.ones(1)
        for _ in range(2):
            position = steps.take(position, curvature * position)
        assert steps.size == pytest.approx(expected)
