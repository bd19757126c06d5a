"""A video as a list of photos. The chosen frames are held as JPEG, so memory stays small at any length."""

import hashlib
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import cast

import av
import av.filter
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from equiview.arrays import Pixels
from equiview.capture import hdr, limits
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
    size: tuple[int, int]  # Width and height in square pixels.
    decoded: av.VideoFrame | None
    jpeg: bytes = b""

    def compress(self) -> None:
        """Trade the decoded frame for an upright JPEG with square pixels."""
        if (frame := self.decoded) is not None:
            upright = np.rot90(_colours(frame, *self.size), round(frame.rotation / 90))
            self.jpeg, self.decoded = encode(upright, ".jpg"), None


def check_video(name: str, path: Path) -> None:
    """Refuse a video past the limits, from its header. Damage is left for `read_video` to report."""
    with suppress(av.FFmpegError), _open(path) as video:
        if stream := _stream(video):
            limits.check_size(name, stream.width, stream.height)
            limits.check_duration(name, _seconds(video))


def read_video(name: str, path: Path, most: int) -> tuple[list[Photo], str | None]:
    """The frames worth keeping, `most` at most, and what is wrong with the file if it could not be read to its end."""
    try:
        with _open(path) as video:
            frames, damage = _chosen_frames(video, most)
    except av.FFmpegError as error:
        return [], f"damaged, or not a video: {error.strerror}"
    if not frames:
        return [], damage or "it holds no frames"

    stem, fingerprint, photos = PurePosixPath(name).with_suffix(""), hashlib.sha256(frames[0].jpeg).hexdigest(), []
    for frame in frames:
        width, height = open_image(frame.jpeg).size
        photo = Photo(f"{stem}_{frame.number:06d}.jpg", width, height, frame.jpeg, path, frame.time)
        photos.append(replace(photo, lens=(max(width, height), min(width, height), fingerprint), lens_named=True))
    return photos, damage and f"damaged part-way; the frames up to {frames[-1].time:.1f} s are used"


def _chosen_frames(video: InputContainer, most: int) -> tuple[list[_Frame], str | None]:
    if not (stream := _stream(video)):
        return [], "it holds no video that can be decoded"
    if small := limits.too_small(stream.width, stream.height):
        return [], small
    chooser, damage = FrameChooser(most, _Frame.compress), None
    try:
        for frame, thumbnail in _candidates(stream, _seconds(video)):
            chooser.offer(frame, thumbnail)
    except av.FFmpegError as error:
        damage = f"damaged: {error.strerror}"
    return chooser.chosen(), damage


def _open(path: Path) -> InputContainer:
    # A file that only poses as a video, such as a playlist, must not reach the network.
    return av.open(str(path), container_options={"protocol_whitelist": "file"}, metadata_errors="ignore")


def _stream(video: InputContainer) -> av.VideoStream | None:
    stream = video.streams.best("video")
    return stream if isinstance(stream, av.VideoStream) and stream.codec_context else None  # An unknown codec has none.


def _seconds(video: InputContainer) -> float:
    return (video.duration or 0) / av.time_base


def _colours(frame: av.VideoFrame, width: int, height: int) -> Pixels:
    deep = frame.color_trc in (hdr.PQ, hdr.HLG)
    samples = frame.reformat(width, height, "rgb48le" if deep else "rgb24", interpolation="BICUBIC").to_ndarray()
    return hdr.tone_mapped(np.asarray(samples, np.uint16), frame.color_trc) if deep else np.asarray(samples, np.uint8)


def _one_instant(frame: av.VideoFrame) -> av.VideoFrame:
    """Of an interlaced frame, every other row. Between its two fields the camera moved, so no pose fits both."""
    if not frame.interlaced_frame:
        return frame
    graph = av.filter.Graph()
    source = graph.add_buffer(width=frame.width, height=frame.height, format=frame.format, time_base=frame.time_base)
    graph.link_nodes(source, graph.add("field"), graph.add("buffersink")).configure()
    graph.vpush(frame)
    return graph.vpull()


def _candidates(stream: av.VideoStream, seconds: float) -> Iterator[tuple[_Frame, Pixels]]:
    """The frames to consider, each with a small grey copy."""
    rate, aspect = float(stream.average_rate or stream.guessed_rate or 30), float(stream.sample_aspect_ratio or 1)
    aspect = aspect if 1 / 4 <= aspect <= 4 else 1.0  # No camera has such pixels, but a damaged header may.
    long = seconds > _LONG_SECONDS
    stream.thread_type = "AUTO"
    if long:
        stream.codec_context.skip_frame = "NONREF"
    scale = min(1, THUMBNAIL_SIDE / max(stream.width, stream.height))
    size, shrinker = (round(stream.width * scale), round(stream.height * scale)), VideoReformatter()
    start, time, due, number = None, 0.0, 0.0, -1
    with stage("Choosing video frames", math.ceil(seconds) or None) as progress:
        for index, frame in enumerate(cast(InputContainer, stream.container).decode(stream)):
            stamp = index / rate if frame.pts is None else frame.time
            if start is None or stamp - start < time - 1:  # The clock starts anew in clips that were joined end to end.
                start = stamp - (time + 1 / rate if index else 0)
            time = stamp - start
            if long and time < due:
                continue
            due, number = time + 0.75 / _CANDIDATES_PER_SECOND, max(number + 1, round(time * rate))
            picture = _one_instant(frame)
            thumbnail = shrinker.reformat(picture, *size, format="gray", interpolation="AREA").to_ndarray()
            square = round(frame.width * aspect), frame.height
            yield _Frame(number, time, square, picture), np.asarray(thumbnail, np.uint8)
            progress.advance(max(0, int(time) - progress.done))
