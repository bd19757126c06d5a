from fractions import Fraction

import cv2
import numpy as np
import pytest

import equiview
from equiview.capture import limits, read_capture
from tests.known_capture import write_video
from tests.shared_data import shared

WALL = cv2.resize(np.random.default_rng(0).integers(256, size=(24, 400, 3), dtype=np.uint8), None, fx=5, fy=5)


def pan(offsets):
    return [WALL[:, offset : offset + 160] for offset in offsets]


def numbers(photos, rate=30):
    return np.array([round(photo.time * rate) for photo in photos])


@pytest.mark.parametrize("rotation", [0, 90, 180, 270])
def test_frames_stand_upright_and_carry_their_times(tmp_path, rotation):
    frames = pan(range(0, 24, 4))
    photos = read_capture(
        write_video(tmp_path / "clip é.MOV", [np.rot90(f, -rotation // 90) for f in frames], rotation)
    ).photos
    assert [photo.name for photo in photos] == [f"clip é_{number:06d}.jpg" for number in range(6)]
    assert list(numbers(photos)) == list(range(6))
    assert len({photo.lens for photo in photos}) == 1
    assert all(np.abs(photo.rgb().astype(int) - frame).mean() < 12 for photo, frame in zip(photos, frames, strict=True))


def test_wide_pixels_become_square(tmp_path):
    photos = read_capture(write_video(tmp_path / "a.mp4", pan([0, 5]), pixel_aspect=Fraction(3, 2))).photos
    assert photos[0].size() == (240, 120)


def test_chosen_frames_are_sharp_and_follow_motion_and_not_time(tmp_path):
    offsets = np.concatenate([np.arange(200), 200 + np.arange(100) % 2, 200 + np.arange(200)])
    frames = [frame if index % 3 == 0 else cv2.blur(frame, (7, 1)) for index, frame in enumerate(pan(offsets))]
    chosen = numbers(read_capture(write_video(tmp_path / "a.mp4", frames)).photos)
    assert np.all(chosen[:-1] % 3 == 0)
    assert np.sum((chosen > 200) & (chosen < 300)) <= 1
    assert 6 < np.median(np.diff(offsets[chosen])) < 10
    assert np.diff(offsets[chosen]).max() <= 16


def test_a_long_video_is_thinned_evenly(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FRAMES_PER_VIDEO", 40)
    chosen = numbers(read_capture(write_video(tmp_path / "a.mp4", pan(range(0, 1600, 4)), rate=10)).photos, 10)
    assert 20 <= len(chosen) <= 40
    assert np.diff([0, *chosen, 400]).max() < 30


def test_a_cut_video_gives_what_it_still_holds(tmp_path):
    path = write_video(tmp_path / "a.mkv", pan(range(0, 100, 4)))
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    assert 5 < len(read_capture(path).photos) < 20


def test_a_still_camera_and_an_endless_video_are_refused(tmp_path, monkeypatch):
    path = write_video(tmp_path / "a.mp4", pan([0] * 30))
    with pytest.raises(equiview.ReconstructionError, match="does not move"):
        equiview.reconstruct(path)
    monkeypatch.setattr(limits, "MAX_VIDEO_MINUTES", 0.01)
    with pytest.raises(equiview.InputError, match="above the limit"):
        read_capture(path)


def test_a_short_forward_clip_gives_a_dozen_frames():
    assert len(read_capture(shared("data/wild/handheld-video/golf-cart.mov")).photos) >= 12
