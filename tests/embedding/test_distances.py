import numpy as np
import pytest

from equiview import InputError, embed
from equiview.embedding import PaperMethod
from equiview.mpe.stress import Distances, stress
from tests.embedding.views import kinds, rms, views


def symmetric_noise(shape, deviation, seed=3):
    noise = np.triu(np.random.default_rng(seed).normal(size=shape) * deviation, 1)
    return noise + noise.mT


def stress_of(shape, distances):
    matrices = np.where(np.eye(distances.shape[1], dtype=bool), np.nan, distances)
    return stress([Distances(np.arange(len(each)), each) for each in matrices], shape.points, shape.projections)


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize(
    "recipe",
    [
        {},
        {"seen_in": 3},
        {"band": 150},
        {"band": 10},
        {"count": 3, "seen_in": 3},
        {"count": 6, "seen_in": 2, "points": 400},
        {"count": 3, "seen_in": 3, "points": 4},
        {"extent": (1, 0.05, 0.01)},
    ],
    ids=str,
)
def test_exact_distances_give_the_exact_shape(recipe, known):
    truth = views(**recipe)
    shape = embed(truth.distances(), projections=truth.projections if known else None)
    assert shape.placed.all() and shape.determined and shape.mirror_ambiguous and not len(shape.rejected)
    assert truth.errors(shape.points).max() < 1e-8
    assert shape.stress_rms < 1e-8


def test_known_projections_keep_their_axes_and_need_not_be_orthonormal():
    truth = views()
    projections = np.random.default_rng(0).normal(size=(5, 2, 3))
    truth.xy[:] = np.einsum("kij,nj->kni", projections, truth.points)
    found, centred = embed(truth.distances(), projections=projections).points, truth.points - truth.points.mean(0)
    assert min(np.abs(found - centred).max(), np.abs(found + centred).max()) < 1e-9


def test_flags_hide_whatever_the_matrix_holds():
    truth = views()
    truth.visible[1:, 7] = False
    shape = embed(np.nan_to_num(truth.distances(), nan=-1), truth.visible)
    assert np.flatnonzero(~shape.placed).tolist() == [7]
    np.testing.assert_array_equal(shape.points, embed(truth.distances()).points)


@pytest.mark.parametrize("unit", [1e-9, 1e9])
def test_the_unit_and_single_precision_do_not_matter(unit):
    truth = views()
    shape = embed((unit * truth.distances()).astype(np.float32))
    assert shape.placed.all() and not shape.findings
    assert truth.errors(shape.points / unit).max() < 1e-6


@pytest.mark.parametrize("share", [0.2, 0.7])
def test_single_distances_may_be_missing(share):
    truth = views()
    distances = truth.distances()
    gaps = np.triu(np.random.default_rng(0).random(distances.shape) < share, 1)
    distances[gaps | gaps.mT] = np.nan
    shape = embed(distances)
    assert shape.placed.mean() > 0.98 and truth.errors(shape.points).max() < 1e-5


def test_one_triangle_of_the_matrix_is_enough():
    truth = views()
    upper = np.where(np.tri(150, dtype=bool), np.nan, truth.distances())
    assert truth.errors(embed(upper).points).max() < 1e-9


def test_noisy_points_do_not_disturb_the_others():
    truth = views(points=300)
    noisy = np.arange(300) < 120
    distances = truth.distances()
    shape = embed(np.maximum(distances + symmetric_noise(distances.shape, 0.2 * (noisy | noisy[:, None])), 0))
    assert truth.errors(np.where(noisy[:, None], np.nan, shape.points)).max() < 1e-8
    assert rms(truth.errors(shape.points)) < 0.025
    assert np.nanmin(shape.uncertainty[noisy]) > 1000 * shape.uncertainty[~noisy].max()


def test_wrong_matches_are_named_even_beside_a_dominant_plane():
    cloud = views(points=400).points
    cloud[40:, 2] = 0
    truth, wrong = views(cloud, count=8, seen_in=6).mismatched(0.15)
    shape = embed(truth.distances())
    assert shape.placed.mean() > 0.97 and truth.errors(shape.points).max() < 1e-8
    rejected = np.zeros_like(wrong)
    rejected[*shape.rejected.T] = True
    np.testing.assert_array_equal(rejected[:, shape.placed], wrong[:, shape.placed])


def test_views_in_different_units_get_a_scale_each():
    truth = views()
    shape = embed(truth.distances() * np.array([1, 2, 0.5, 1.3, 1])[:, None, None])
    assert shape.scale_per_view and truth.errors(shape.points, scale=True).max() < 1e-9


@pytest.mark.parametrize("known", [False, True])
@pytest.mark.parametrize("warp", ["noise", "root", "unrelated"])
def test_distances_of_no_picture_end_at_a_minimum_of_the_stress(warp, known):
    truth = views(points=80)
    distances = truth.distances()
    distances = {
        "noise": np.abs(distances + symmetric_noise(distances.shape, 0.03)),
        "root": np.sqrt(distances),
        "unrelated": 0 * distances + np.abs(symmetric_noise(distances.shape, 1.0)),
    }[warp]
    projections = truth.projections if known else None
    shape = embed(distances, projections=projections)
    found = stress_of(shape, distances)
    assert "not-pictures" in kinds(shape) and shape.placed.all()
    assert shape.stress == pytest.approx(found.total)
    assert np.abs(found.by_points).max() < 0.02
    assert shape.stress <= 1.001 * embed(distances, projections=projections, method="paper").stress


@pytest.mark.parametrize("method", ["robust", "paper"])
def test_reordering_views_and_points_changes_no_bit(method):
    truth, _ = views(points=80).mismatched(0.05)
    distances = truth.distances()
    distances = np.abs(distances + symmetric_noise(distances.shape, 0.01))
    view, point = np.random.default_rng(0).permutation(5), np.random.default_rng(1).permutation(80)
    shape, shuffled = embed(distances, method=method), embed(distances[np.ix_(view, point, point)], method=method)
    np.testing.assert_array_equal(shuffled.points, shape.points[point])
    np.testing.assert_array_equal(shuffled.projections, shape.projections[view])


@pytest.mark.parametrize(
    ("known", "method"),
    [(True, "paper"), (False, "paper"), (True, PaperMethod(group_size=40, start="random"))],
    ids=["fixed", "variable", "minibatches"],
)
def test_the_papers_method_finds_a_round_shape_and_beats_its_baseline(known, method):
    truth = views(count=6, seen_in=5, seed=3)  # One of the many on which it escapes the local minima.
    shape = embed(truth.distances(), projections=truth.projections if known else None, method=method)
    assert np.median(truth.errors(shape.points)) < 2e-3
    assert np.median(truth.errors(embed(truth.distances(), method="mds").points)) > 0.05
    np.testing.assert_allclose(shape.projections @ shape.projections.mT, np.tile(np.eye(2), (6, 1, 1)), atol=1e-12)


@pytest.mark.parametrize(
    ("there", "back", "message"),
    [(0.5, 0.6, "0.5 one way and 0.6 the other"), (-1, -1, "negative"), (np.inf, np.inf, "infinite")],
)
def test_a_bad_distance_is_named(there, back, message):
    distances = views(points=20, seen_in=5).distances()
    distances[3, 4, 9], distances[3, 9, 4] = there, back
    with pytest.raises(InputError, match=f"view 3, the distance between points 4 and 9 is {message}"):
        embed(distances)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"data": np.ones((3, 4, 5))}, r"\(3, 4, 5\)"),
        ({"data": [np.ones((3, 3)), np.ones((4, 4))]}, "same shape for every view"),
        ({"data": np.ones((0, 0, 0))}, "no observations"),
        ({"visible": np.ones((20, 5))}, r"\(5, 20\), not \(20, 5\)"),
        ({"visible": np.full((5, 20), 0.5)}, "true and false"),
        ({"projections": np.ones((4, 2, 3))}, r"\(5, 2, 3\), not \(4, 2, 3\)"),
        ({"projections": np.ones((5, 2, 3))}, "view 0 needs two finite, independent rows"),
        ({"perspective": "pinhole"}, "distances are orthographic"),
        ({"method": "best"}, "robust, paper or mds"),
        ({"focal": -3}, "positive"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_unusable_arguments_are_refused(arguments, message):
    with pytest.raises(InputError, match=message):
        embed(**{"data": views(points=20).distances()} | arguments)
