"""Joining, on simulated windows."""

from dataclasses import replace

import numpy as np
import pytest

from equiview.capture import Photo
from equiview.evaluation import pair_errors
from equiview.geometry import Camera, fit_similarity
from equiview.joining import choose_windows, join
from equiview.pipeline.neural.framing import frame_photos
from equiview.pipeline.neural.passes import run_windows
from tests.joining.test_windows import ring
from tests.pipeline import walks
from tests.pipeline.stand_in import Spoiling, StandIn, Truth

CAMERA = Camera.centred(32, 24, 24.0)


@pytest.fixture(scope="module")
def loop():
    (world, poses), (likeness, place) = walks.loop(120), ring(120)
    truth = {str(i): Truth(CAMERA, pose, world.render(CAMERA, pose)[1]) for i, pose in enumerate(poses[place])}
    framings = frame_photos([Photo.from_array(name, np.zeros((24, 32), np.uint8)) for name in truth], 32 * 24, 2)
    windows, home = choose_windows(likeness, 8)

    def maps(spoiling):
        return run_windows(StandIn(truth, spoiling), framings, windows, home)[2]

    return maps, home, poses[place]


def path_error(found, true):
    found, true = found[:, :3, 3], true[:, :3, 3]
    return np.sqrt(np.mean(np.sum((fit_similarity(found, true).points(found) - true) ** 2, axis=1)))


def test_exact_windows_in_frames_of_their_own_are_joined_exactly(loop):
    maps, home, true = loop
    assert pair_errors(join(maps(Spoiling.none()), home).own.pose, true).worst.max() < 1e-4


def test_a_loop_closes_despite_blunders_and_no_window_is_the_reference(loop):
    maps, home, true = loop
    spoiled = maps(Spoiling())
    joined = join(spoiled, home).own.pose
    assert path_error(joined, true) < 0.5 * path_error(walks.chained(spoiled), true)

    last = spoiled.window.max()
    renumbered = join(replace(spoiled, window=last - spoiled.window)[np.arange(len(spoiled))[::-1]], last - home)
    assert np.median(pair_errors(renumbered.own.pose, joined).worst) < 0.05
