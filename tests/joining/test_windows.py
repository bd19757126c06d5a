from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy.sparse.csgraph import connected_components

from equiview.capture import Photo
from equiview.joining import choose_windows, likeness_of
from equiview.matching.graph import MatchGraph
from equiview.sfm.pictures import Pictures


def ring(count):
    """The likeness of views on a loop, in a random order and with faint false resemblances, and their true places."""
    rng = np.random.default_rng(0)
    place = rng.permutation(count)
    apart = np.abs(place[:, None] - place)
    apart, noise = np.minimum(apart, count - apart), rng.random((count, count))
    return np.where(apart < 9, 400 / (1 + apart), 0) + noise + noise.T, place


def membership(windows):
    members = np.zeros((len(windows), windows.max() + 1), int)
    np.put_along_axis(members, windows, 1, axis=1)
    return members


@pytest.mark.parametrize(("count", "size"), [(5, 4), (17, 16), (43, 5), (128, 16), (200, 64)])
@pytest.mark.parametrize("related", [True, False])
def test_windows_are_full_and_connected_and_cover_every_view(count, size, related):
    windows, home = choose_windows(ring(count)[0] if related else np.ones((count, count)), size)
    members = membership(windows)
    assert (members.sum(1) == size).all()
    assert members[home, np.arange(count)].all()
    assert connected_components(members @ members.T)[0] == 1


def test_a_loop_is_closed_by_windows_of_neighbours():
    likeness, place = ring(128)
    windows, _ = choose_windows(likeness, 16)
    gaps = np.diff(np.sort(place[windows]), append=np.sort(place[windows])[:, :1] + 128)
    assert (128 - gaps.max(1) < 24).all()
    members = membership(windows)
    assert (np.sum(members @ members.T >= 4, axis=1) >= 3).all()
    assert windows.size < 1.8 * 128


def test_bare_frames_of_a_video_follow_their_times():
    greys = np.random.default_rng(0).permutation(np.arange(60, 240, 15))
    frames = [Photo.from_array(str(time), np.full((30, 40), grey, np.uint8)) for time, grey in enumerate(greys)]
    pictures = Pictures([replace(frame, source=Path("clip.mp4"), time=float(frame.name)) for frame in frames])
    windows, _ = choose_windows(likeness_of(pictures, MatchGraph(pictures.features)), 5)
    assert (np.ptp(pictures.photo_of_view[windows], axis=1) == 4).all()
