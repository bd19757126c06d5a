"""Time start-up, reading, saving and loading, on small inputs and on large ones.

    python benchmarks/files.py PHOTOS CLIP

The large inputs are 1,000 copies of the photos and the clip repeated for five minutes.
"""

import itertools
import resource
import shutil
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import av
import numpy as np

from equiview import Camera, Scene, View
from equiview.capture import read_capture
from equiview.scene.undistort import ideal_camera


@contextmanager
def timed(label: str):
    start = time.perf_counter()
    yield
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(f"{label:<40} {time.perf_counter() - start:6.2f} s   peak so far {peak:4.0f} MiB")


def time_photos(sources: list[Path], count: int, folder: Path) -> None:
    folder.mkdir()
    for index, source in zip(range(count), itertools.cycle(sources)):
        shutil.copyfile(source, folder / f"{index}{source.suffix}")
    with timed(f"read {count} photos"):
        photos = read_capture(folder).photos
    lens = replace(Camera.centred(*photos[0].size(), photos[0].width), k1=-0.02)
    views = [View(photo.name, ideal_camera(lens), np.eye(4), photo=photo, lens=lens) for photo in photos]
    points = np.random.default_rng(0).normal(size=(300 * count, 3))
    with timed(f"undistort and save {count} views"):
        Scene(views, points, np.full(points.shape, 128, np.uint8)).save(folder / "out")
    with timed(f"load {count} views"):
        Scene.load(folder / "out")


def repeat_clip(clip: Path, seconds: float, path: Path) -> Path:
    """Copy the compressed frames over and over, so that they decode as slowly as the real ones."""
    with av.open(str(clip)) as source, av.open(str(path), "w") as video:
        stream, offset = video.add_stream_from_template(original := source.streams.video[0]), 0
        while offset * original.time_base < seconds:
            source.seek(0)
            packets = [packet for packet in source.demux(original) if packet.size]
            length = sum(packet.duration for packet in packets)
            for packet in packets:
                packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                video.mux(packet)
            offset += length
    return path


def main(photos: Path, clip: Path) -> None:
    with timed("equiview --help"):
        subprocess.run([sys.executable, "-m", "equiview", "--help"], check=True, capture_output=True)
    sources = [photo.source for photo in read_capture(photos).photos]
    with tempfile.TemporaryDirectory() as scratch:
        for count in (50, 1000):
            time_photos(sources, count, Path(scratch, str(count)))
        for label, path in {"the clip": clip, "five minutes": repeat_clip(clip, 300, Path(scratch, clip.name))}.items():
            with timed(f"choose frames from {label}"):
                frames = read_capture(path).photos
            print(f"  {len(frames)} frames")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    main(*map(Path, sys.argv[1:]))
