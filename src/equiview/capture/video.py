"""A video as a list of photos. The chosen frames are held as JPEG, so memory stays small at any length."""

import hashlib
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import cast

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from equiview.arrays import Pixels
from equiview.capture import limits
from equiview.capture.keyframes import THUMBNAIL_SIDE, FrameChooser
from equiview.capture.photo import Photo
from equiview.capture.pixels import encode, open_image
from equiview.progress import stage

_LONG_SECONDS = 30  # In a longer video, frames that no other frame depends on are not even decoded,
_CANDIDATES_PER_SECOND = 10  # and only about this many are looked at.


@dataclass(eq=False)
class _Frame:
    number: int
    time: float
    pixel_aspect: float
    decoded: av.VideoFrame | None
    jpeg: bytes = b""

    def compress(self) -> None:
        """Trade the decoded frame for an upright JPEG with square pixels."""
        if (frame := self.decoded) is not None:
            rgb = frame.to_ndarray(width=round(frame.width * self.pixel_aspect), format="rgb24")
            upright = np.rot90(np.asarray(rgb, np.uint8), round(frame.rotation / 90))
            self.jpeg, self.decoded = encode(upright, ".jpg"), None


def read_video(name: str, path: Path) -> tuple[list[Photo], str | None]:
    """The frames worth keeping, and what is wrong with the file if it could not be read to its end."""
    chooser, damage = FrameChooser(limits.MAX_FRAMES_PER_VIDEO, _Frame.compress), None
    try:
        # A file that only poses as a video, such as a playlist, must not reach the network.
        with av.open(str(path), container_options={"protocol_whitelist": "file"}, metadata_errors="ignore") as video:
            stream = video.streams.best("video")
            if not isinstance(stream, av.VideoStream):
                return [], "it holds no video that can be decoded"
            seconds = (video.duration or 0) / av.time_base
            limits.check_size(name, stream.width, stream.height)
            limits.check_duration(name, seconds)
            for frame, thumbnail in _candidates(stream, seconds):
                chooser.offer(frame, thumbnail)
    except av.FFmpegError as error:
        damage = f"damaged, or not a video: {error.strerror}"
    frames = chooser.chosen()
    if not frames:
        return [], damage or "it holds no frames"

    stem, fingerprint, photos = PurePosixPath(name).with_suffix(""), hashlib.sha256(frames[0].jpeg).hexdigest(), []
    for frame in frames:
        width, height = open_image(frame.jpeg).size
        photo = Photo(f"{stem}_{frame.number:06d}.jpg", width, height, frame.jpeg, path, frame.time)
        photos.append(replace(photo, lens=(max(width, height), min(width, height), fingerprint), lens_named=True))
    return photos, damage and f"damaged part-way; the frames up to {frames[-1].time:.1f} s are used"


def _candidates(stream: av.VideoStream, seconds: float) -> Iterator[tuple[_Frame, Pixels]]:
    """The frames to consider, each with a small grey copy."""
    rate, aspect = float(stream.average_rate or stream.guessed_rate or 30), float(stream.sample_aspect_ratio or 1)
    long = seconds > _LONG_SECONDS
    stream.thread_type = "AUTO"
    if long:
        stream.codec_context.skip_frame = "NONREF"
    scale = min(1, THUMBNAIL_SIDE / max(stream.width, stream.height))
    size, shrinker = (round(stream.width * scale), round(stream.height * scale)), VideoReformatter()
    start, due, number = None, 0.0, -1
    with stage("Choosing video frames", math.ceil(seconds) or None) as progress:
        for index, frame in enumerate(cast(InputContainer, stream.container).decode(stream)):
            stamp = index / rate if frame.pts is None else frame.time
            start = stamp if start is None else start
            time = stamp - start
            if long and time < due:
                continue
            due, number = time + 0.75 / _CANDIDATES_PER_SECOND, max(number + 1, round(time * rate))
            thumbnail = shrinker.reformat(frame, *size, format="gray", interpolation="AREA").to_ndarray()
            yield _Frame(number, time, aspect, frame), np.asarray(thumbnail, np.uint8)
            progress.advance(max(0, int(time) - progress.done))
