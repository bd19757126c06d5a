import numpy as np
import pytest

from equiview import ReconstructionError, Tracks, embed
from tests.embedding.views import kinds, rms, views

FLAT = (1, 0.7, 0)


def given(truth, form):
    return truth.distances() if form == "distances" else truth.noisy(1e-3 if form == "noisy" else 0).tracks()


every_form = pytest.mark.parametrize("form", ["distances", "tracks", "noisy"])


@every_form
@pytest.mark.parametrize("bridges", [0, 3])
def test_the_largest_group_is_placed_and_the_others_are_named(form, bridges):
    truth = views(count=8, seen_in=8)
    truth.visible[:4, 100:] = truth.visible[4:7, bridges:100] = truth.visible[7, :148] = False
    shape = embed(given(truth, form))
    assert kinds(shape) == ["disconnected", "few-shared-points"] and shape.determined
    assert "views 4, 5, 6" in shape.findings[0].message and "view 7" in shape.findings[1].message
    assert np.array_equal(shape.placed, np.arange(150) < 100) and np.isnan(shape.projections[4:]).all()
    assert not len(shape.rejected)


@every_form
def test_a_view_that_shares_points_with_only_one_other_is_left_out(form):
    truth = views(count=5, seen_in=5)
    truth.visible[:3, 100:] = truth.visible[4, :100] = False
    shape = embed(given(truth, form))
    assert kinds(shape) == ["few-shared-points"] and not shape.placed[100:].any()


@every_form
def test_views_without_common_points_are_refused(form):
    with pytest.raises(ReconstructionError, match="disconnected"):
        embed(given(views(seen_in=1), form))


@every_form
def test_two_orthographic_views_are_refused(form):
    with pytest.raises(ReconstructionError, match="two orthographic views"):
        embed(given(views(count=2), form))


def test_three_views_from_two_directions_are_no_better():
    truth = views(count=3)
    truth.xy[2] = truth.xy[0, :, ::-1]
    with pytest.raises(ReconstructionError, match="two orthographic views"):
        embed(truth.distances())


@pytest.mark.parametrize(("band", "found"), [(90, []), (60, ["two-views"])])
def test_distances_from_two_known_directions_need_a_right_angle(band, found):
    truth = views(count=2, band=band)
    shape = embed(truth.distances(), projections=truth.projections)
    assert kinds(shape) == found and shape.stress_rms < 1e-9
    assert found or truth.errors(shape.points).max() < 1e-9


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("band", [0, 0.5, 2, 6])
def test_too_narrow_a_band_for_the_noise_is_named(band, seed):
    try:
        shape = embed(views(band=band, seed=seed).noisy(2e-3).tracks())
    except ReconstructionError as error:
        assert "too narrow a band" in str(error)
    else:
        assert not shape.determined and "too narrow a band" in shape.findings[-1].message


@every_form
def test_a_flat_shape_is_named_and_recovered(form):
    truth = views(count=6, seen_in=5, extent=FLAT)
    shape = embed(given(truth, form))
    assert kinds(shape) == ["flat"] and rms(truth.errors(shape.points)) < (4e-3 if form == "noisy" else 1e-8)


def test_a_flat_shape_under_known_projections_or_too_few_views():
    truth = views(count=6, seen_in=5, extent=FLAT)
    assert truth.errors(embed(truth.distances(), projections=truth.projections).points).max() < 1e-8
    with pytest.raises(ReconstructionError, match="flat"):
        embed(views(count=3, extent=FLAT).distances())


def test_noisy_points_on_a_line_are_not_called_determined_but_those_of_a_rod_are():
    line, rod = (views(points=15, count=4, seed=7, extent=(1, width, width)).noisy(1e-3) for width in (0, 0.05))
    for data in (line.tracks(), line.distances()):
        shape = embed(data, perspective="orthographic")
        assert "collinear" in kinds(shape) and not shape.determined
    assert embed(rod.tracks(), perspective="orthographic").determined


def test_a_point_on_parallel_rays_is_not_guessed():
    truth = views(band=180, seen_in=5)
    truth.visible[1:4, 0] = False
    assert np.flatnonzero(~embed(truth.distances()).placed).tolist() == [0]


def test_a_point_whose_views_are_split_evenly_is_not_guessed():
    truth = views(count=4)
    truth.xy[:2, 0] = truth.xy[:2, 1]
    shape = embed(truth.tracks())
    assert np.flatnonzero(~shape.placed).tolist() == [0] and len(shape.rejected) == 4


@pytest.mark.parametrize("noise", [0, 1e-3])
def test_a_moving_part_is_told_from_wrong_matches(noise):
    truth = views(points=400, count=8, seen_in=6).noisy(noise)
    assert not embed(truth.mismatched(0.25)[0].tracks()).findings
    truth.xy[:, truth.points[:, 0] > 0.25] += np.random.default_rng(0).normal(0, 0.05, (8, 1, 2))
    assert kinds(embed(truth.tracks())) == ["not-rigid"]


def test_tracks_of_nothing_are_not_called_determined():
    tracks = views().tracks()
    try:
        shape = embed(Tracks(tracks.view, tracks.point, np.random.default_rng(0).random(tracks.xy.shape)))
    except ReconstructionError:
        return
    assert not shape.determined
