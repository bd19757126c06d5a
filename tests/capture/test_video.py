from fractions import Fraction

import av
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


def hlg(light):
    scene = light / 1000 * np.maximum(light @ [0.2627, 0.678, 0.0593] / 1000, 1e-9)[..., None] ** (-1 / 6)
    bright = 0.17883277 * np.log(np.maximum(12 * scene - 0.28466892, 1e-9)) + 0.55991073
    return np.where(scene <= 1 / 12, np.sqrt(3 * scene), bright)


def pq(light):
    power = (light / 10_000) ** 0.1593017578125
    return ((0.8359375 + 18.8515625 * power) / (1 + 18.6875 * power)) ** 78.84375


@pytest.mark.parametrize(("curve", "transfer"), [(hlg, 18), (pq, 16)])
def test_high_dynamic_range_gives_ordinary_colours_and_keeps_highlights(tmp_path, curve, transfer):
    colours = [(20,) * 3, (118,) * 3, (180, 40, 40), (50, 160, 60), (60, 80, 180), (255,) * 3, (330,) * 3, (480,) * 3]
    to_bt2020 = np.array([[0.6274, 0.3293, 0.0433], [0.0691, 0.9195, 0.0114], [0.0164, 0.0880, 0.8956]])
    light = 203 * (np.array([colours]).repeat(32, 0).repeat(32, 1) / 255) ** 2.4 @ to_bt2020.T
    frame = av.VideoFrame.from_ndarray(np.rint(65535 * curve(light)).astype(np.uint16), "rgb48le")
    frame = frame.reformat(format="yuv420p10le", dst_colorspace="bt2020", dst_color_range="MPEG")
    with av.open(str(tmp_path / "a.mov"), "w") as video:
        stream = video.add_stream("libx264", 30, {"crf": "1"}, width=256, height=32, pix_fmt="yuv420p10le")
        stream.codec_context.colorspace = stream.codec_context.color_primaries = 9  # BT.2020.
        stream.codec_context.color_trc = transfer
        video.mux(stream.encode(frame) + stream.encode())
    found = read_capture(tmp_path).photos[0].rgb()[16, 16::32].astype(int)
    np.testing.assert_allclose(found[:5], colours[:5], atol=6)
    assert found[5].min() > 220 and np.diff(found[5:], axis=0).min() > 5


def test_wide_pixels_become_square(tmp_path):
    photos = read_capture(write_video(tmp_path / "a.mp4", pan([0, 5]), pixel_aspect=Fraction(3, 2))).photos
    assert photos[0].size() == (240, 120)


def write_camcorder_clip(path, frames, rate=25):
    """Interlaced, with wide pixels, and with colours that belong to one field each."""
    with av.open(str(path), "w", "mpegts") as video:
        stream = video.add_stream("libx264", rate, {"crf": "1", "flags": "+ildct"}, width=160, height=120)
        stream.codec_context.sample_aspect_ratio = Fraction(4, 3)
        for fields in zip(frames[::2], frames[1::2], strict=True):
            planes = [cv2.cvtColor(field[row::2], cv2.COLOR_RGB2YUV_I420) for row, field in enumerate(fields)]
            luma = np.stack([each[:60] for each in planes], 1).reshape(-1, 160)
            chroma = np.stack([each[60:].reshape(-1, 80) for each in planes], 1).reshape(-1, 160)
            video.mux(stream.encode(av.VideoFrame.from_ndarray(np.vstack([luma, chroma]), "yuv420p")))
        video.mux(stream.encode())
    return path


def test_interlaced_video_shows_one_instant(tmp_path):
    frames = pan(range(0, 48, 6))
    photos = read_capture(write_camcorder_clip(tmp_path / "00001.MTS", frames)).photos
    assert len(photos) == 4
    for photo, frame in zip(photos, frames[::2], strict=True):
        assert np.abs(photo.rgb().astype(int) - cv2.resize(frame, (213, 120))).mean() < 16


def test_clips_joined_end_to_end_are_read_whole(tmp_path):
    clips = [write_camcorder_clip(tmp_path / f"{x}.ts", pan(range(x, x + 24, 2)), rate=2) for x in (0, 24)]
    (tmp_path / "both.ts").write_bytes(b"".join(clip.read_bytes() for clip in clips))
    assert list(numbers(read_capture(tmp_path / "both.ts").photos, 2)) == list(range(12))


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


def test_many_videos_share_the_limit_and_tiny_ones_are_skipped(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_PHOTOS", 12)
    for name, height in {"a.mp4": 120, "b.mp4": 120, "tiny.mp4": 16}.items():
        write_video(tmp_path / name, [frame[:height] for frame in pan(range(0, 80, 8))])
    capture = read_capture(tmp_path)
    assert 4 <= len(capture.photos) <= 12 and len({photo.source for photo in capture.photos}) == 2
    assert [(name, "too small" in reason) for name, reason in capture.skipped] == [("tiny.mp4", True)]


@pytest.mark.parametrize("suffix", [".mp4", ".mkv", ".avi"])
def test_a_corrupt_video_gives_frames_or_a_reason(tmp_path, suffix):
    whole, rng = np.fromfile(write_video(tmp_path / f"a{suffix}", pan([0, 9])), np.uint8), np.random.default_rng(0)
    for _ in range(25):
        corrupt = whole.copy()
        corrupt[rng.integers(-800, 800, size=12)] = rng.integers(256, size=12)
        corrupt.tofile(tmp_path / f"a{suffix}")
        try:
            capture = read_capture(tmp_path)
        except equiview.InputError as error:
            assert "limit" in str(error)
        else:
            assert capture.skipped or capture.photos[0].rgb().shape[1::-1] == capture.photos[0].size()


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
