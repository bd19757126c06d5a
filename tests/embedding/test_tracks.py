import numpy as np
import pytest

from equiview import InputError, Tracks, embed
from equiview.geometry import fit_similarity, invert_poses, transform_points
from tests.embedding.views import kinds, rms, views
from tests.shared_data import shared


def test_orthographic_tracks_are_explained_by_the_projections_and_offsets():
    truth = views(band=90)
    truth.xy[:] = 300 * truth.xy + np.random.default_rng(0).normal(0, 500, (5, 1, 2))
    shape = embed(truth.tracks())
    assert (shape.perspective, shape.scale_per_view, shape.mirror_ambiguous) == ("orthographic", False, True)
    images = np.einsum("kij,nj->kni", shape.projections, shape.points) + shape.offsets[:, None]
    np.testing.assert_allclose(images, truth.xy, atol=1e-7)
    np.testing.assert_allclose(shape.projections[:, 1], np.tile([0, 0, -1], (5, 1)), atol=1e-6)  # Up is +Z.


@pytest.mark.parametrize("count", [2, 6])
def test_known_projections_give_the_very_points(count):
    truth = views(count=count)
    seen = truth.mismatched(0.05)[0] if count > 2 else truth
    shape = embed(seen.tracks(), projections=truth.projections)
    assert shape.placed.mean() > 0.98 and not shape.mirror_ambiguous
    assert np.nanmax(np.abs(shape.points - truth.points)) < 1e-7


@pytest.mark.parametrize("zoom", [1.0, 1.02])
def test_a_scale_per_view_is_taken_only_when_it_is_needed(zoom):
    truth = views(points=300)
    truth.xy[2] *= zoom
    shape = embed(truth.noisy(1e-3).tracks())
    assert (shape.perspective, shape.scale_per_view) == ("orthographic", zoom != 1)
    assert rms(truth.errors(shape.points, scale=True)) < 1.5e-3


@pytest.mark.parametrize("recipe", [{}, {"band": 40}, {"points": 30_000, "count": 8}], ids=str)
def test_the_uncertainty_predicts_the_error(recipe):
    truth, ratios = views(**recipe), []
    for seed in range(1 if "points" in recipe else 6):
        shape = embed(truth.noisy(2e-3, seed).tracks())
        assert shape.determined and shape.perspective == "orthographic" and shape.kept > 0.995 * shape.observations
        ratios.append(truth.errors(shape.points) / shape.uncertainty[shape.placed])
    assert 0.7 < rms(np.concatenate(ratios)) < 1.4


def test_noise_and_wrong_matches_together():
    truth, wrong = views(points=400, count=8, seen_in=6).noisy(2e-3).mismatched(0.2)
    shape = embed(truth.tracks())
    assert shape.determined and shape.placed.mean() > 0.95
    assert np.quantile(truth.errors(shape.points), 0.95) < 6e-3
    assert wrong[*shape.rejected.T].sum() > 0.97 * wrong.sum()


def test_weights_are_inverse_variances():
    truth = views(points=300, seen_in=5)
    deviation = np.where(np.random.default_rng(0).random(truth.visible.shape) < 0.3, 4e-3, 1e-3)
    noisy = truth.noisy(deviation[..., None])
    weighted, plain = embed(noisy.tracks(7 / deviation**2)), embed(noisy.tracks())
    assert not len(weighted.rejected)
    assert rms(truth.errors(weighted.points)) < 0.8 * rms(truth.errors(plain.points))


def test_a_long_chain_of_short_tracks_closes():
    truth = views(points=1200, count=48, band=352.5)
    truth.visible[:] = (np.arange(48)[:, None] - np.arange(1200)) % 48 < 5
    shape = embed(truth.noisy(5e-4).tracks())
    assert shape.placed_views.all() and rms(truth.errors(shape.points)) < 5e-3


@pytest.mark.parametrize(("distance", "count"), [(2, 6), (25, 6), (2, 2)])
def test_perspective_is_noticed_and_resolves_the_mirror(distance, count):
    truth = views(points=300, count=count).through_pinholes(distance, focal=400 * distance).noisy(0.3)
    shape = embed(
        truth.mismatched(0.05 * (count > 2))[0].tracks(), image_size=(1000, 800), focal=800 if count == 2 else None
    )
    assert shape.perspective == "pinhole" and not shape.mirror_ambiguous and shape.determined
    assert np.median(truth.errors(shape.points, scale=True, mirror=False)) < 3e-3
    assert shape.cameras[0].fx == pytest.approx(400 * distance, rel=0.1)
    assert np.linalg.det(shape.world_from_camera) == pytest.approx(1)


def test_a_handful_of_points_is_enough_for_pinholes():
    truth = views(points=10, seen_in=5).through_pinholes(2).noisy(0.2)
    shape = embed(truth.tracks())
    assert shape.perspective == "pinhole" and truth.errors(shape.points, scale=True, mirror=False).max() < 0.01


def test_pinhole_cameras_are_in_the_tracks_own_origin_and_unit():
    truth = views(points=300).through_pinholes(2)
    truth.xy[:] = truth.xy / 1000 - 7
    shape = embed(truth.tracks())
    local = transform_points(invert_poses(shape.world_from_camera[3]), shape.points)
    assert np.abs(shape.cameras[3].project(local) - truth.xy[3]).max() < 1e-6
    assert truth.errors(shape.points, scale=True, mirror=False).max() < 1e-5


def test_many_pinhole_points_are_placed_from_a_sample():
    truth = views(points=20_000).through_pinholes(2).noisy(0.3)
    shape = embed(truth.tracks())
    assert shape.placed.mean() > 0.99
    errors = truth.errors(shape.points, scale=True, mirror=False)
    scale = truth.points.std() / np.nanstd(shape.points)
    assert 0.7 < rms(errors / (scale * shape.uncertainty[shape.placed])) < 1.4


@pytest.mark.parametrize("seed", range(3))
def test_weak_perspective_resolves_the_mirror_of_an_orthographic_fit(seed):
    truth = views(seed=seed).through_pinholes(30, focal=12_000).noisy(0.1)
    shape = embed(truth.tracks(), perspective="orthographic")
    assert not shape.mirror_ambiguous and truth.errors(shape.points, scale=True, mirror=False).max() < 0.02


def test_a_forced_pinhole_does_not_pretend_to_know_the_mirror():
    truth = views().noisy(1e-3)
    shape = embed(truth.tracks(), perspective="pinhole")
    assert shape.mirror_ambiguous and rms(truth.errors(shape.points, scale=True)) < 5e-3


@pytest.mark.parametrize("pinhole", [False, True])
def test_reordering_rows_views_and_points_changes_no_bit(pinhole):
    truth = views().through_pinholes(2).noisy(0.3) if pinhole else views().noisy(1e-3)
    tracks, rng = truth.mismatched(0.05)[0].tracks(), np.random.default_rng(0)
    view, point = rng.permutation(5), rng.permutation(150)
    shuffled = Tracks(view[tracks.view], point[tracks.point], tracks.xy)[rng.permutation(len(tracks))]
    np.testing.assert_array_equal(embed(shuffled).points[point], embed(tracks).points)


def test_a_repeated_observation_is_merged_or_named():
    tracks = views().tracks()
    repeated = tracks[np.append(np.arange(len(tracks)), 5)]
    np.testing.assert_array_equal(embed(repeated).points, embed(tracks).points)
    repeated.xy[-1] += 1
    with pytest.raises(InputError, match=f"point {tracks.point[5]} in view 0 is given twice"):
        embed(repeated)


def test_the_papers_method_refuses_too_many_points_before_it_looks_at_them(monkeypatch):
    monkeypatch.setattr("equiview.embedding.paper.MAX_POINTS", 5)
    monkeypatch.delattr("equiview.embedding.api.Evidence")
    for data in np.ones((3, 6, 6)), Tracks(range(6), range(6), np.eye(6, 2)):
        with pytest.raises(InputError, match="at most 5 points"):
            embed(data, method="mds")


def test_input_past_a_limit_is_refused(monkeypatch):
    with pytest.raises(InputError, match="past the limit of 5,000"):
        embed(Tracks([0, 10**9], [0, 0], np.eye(2)))
    with pytest.raises(InputError, match="quadratic"):
        embed(views(points=9000).tracks(), method="paper")
    monkeypatch.setattr("equiview.memory.memory_limit", lambda: 100_000)
    for data in (views().tracks(), views().distances()):
        with pytest.raises(InputError, match="GB of memory"):
            embed(data)


@pytest.mark.parametrize("name", ["hotel", "oxford-dinosaur", "bal-ladybug-49", "tears-of-steel"])
def test_real_tracks(name):
    shape = embed(shared(f"data/tracks/{name}.csv"))
    assert shape.placed_views.all() and shape.kept > 0.9 * shape.observations and shape.error < 1
    assert not shape.findings
    if name == "tears-of-steel":
        reference = np.load(shared(f"data/tracks/{name}.reference.npz"))
        found, true = shape.world_from_camera[:, :3, 3], reference["cam_to_world"][:, :3, 3]
        assert rms(fit_similarity(found, true).points(found) - true) < 0.01 * np.ptp(true, axis=0).max() / np.sqrt(3)
        placed, wanted = shape.points, reference["points"]
        assert np.median(np.abs(fit_similarity(placed, wanted).points(placed) - wanted)) < 0.02 * wanted.std()


def test_the_walking_giraffe_is_not_rigid():
    assert kinds(embed(shared("data/tracks/giraffe.csv"))) == ["not-rigid"]
