"""Generated inputs of any size for `interfaces.py`.

python benchmarks/generated.py KIND PATH ARGUMENT...
"""

import math
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from PIL import Image

from equiview import Camera, synthetic
from equiview.parallel import thread_map

STEP, ROW = 0.6, 1.8  # Metres between photos, along a row and across.
LAP_SECONDS, RATE = 10, 30


def survey(folder: Path, count: int, width: int) -> None:
    """A truth folder of slanting photos over a field of shapes. More photos cover more ground, at the same overlap."""
    rng, per_row = np.random.default_rng(0), math.ceil(math.sqrt(count * ROW / STEP))
    row, column = np.divmod(np.arange(count), per_row)
    targets = np.c_[STEP * column, ROW * row, np.zeros(count)]
    eyes = targets + np.array([0, -2.5, 3.5]) + rng.uniform(-0.2, 0.2, (count, 3))
    poses = synthetic.look_at(eyes, targets + rng.uniform(-0.4, 0.4, (count, 3)), rng.uniform(-5, 5, count))

    low, high = targets.min(0)[:2] - 3, targets.max(0)[:2] + 3
    paving = synthetic.Material((190, 170, 145), (80, 85, 75), synthetic.Pattern.COBBLES, 0.2)
    solids = [synthetic.box(*(high - low + 6), 0.1, paving).moved(*(low + high) / 2, -0.1)]
    for x, y in rng.uniform(low, high, (round(0.4 * np.prod(high - low)), 2)):
        shape = (synthetic.box, synthetic.gable)[rng.integers(2)]
        solid = shape(*rng.uniform(0.4, 1.1, 3), synthetic.Material.random(rng))
        solids.append(solid.turned(rng.uniform(0, np.pi)).moved(x, y, 0))
    world, camera = synthetic.World(solids), Camera.centred(width, width * 3 // 4, 0.9 * width)

    def shoot(index: int) -> str:
        image, depth = world.render(camera, poses[index])
        Image.fromarray(image).save(folder / f"images/{index:04}.jpg", quality=92)
        Image.fromarray(np.rint(1000 * depth).astype(np.uint16)).save(
            folder / f"depth/{index:04}.png", compress_level=1
        )
        return f"{index:04}.jpg"

    for name in ("images", "depth"):
        (folder / name).mkdir(parents=True)
    names = thread_map(shoot, range(count))
    np.savez(
        folder / "truth.npz", names=names, intrinsics=[camera.matrix] * count, cam_to_world=poses, depth_scale=1e-3
    )


def lap(path: Path, width: int) -> None:
    """H.264 of one lap round a heap of shapes, rendered at half the size, with a phone's noise and bit rate."""
    world, height, rng = synthetic.clutter(), width * 9 // 16, np.random.default_rng(0)
    camera = Camera.centred(width // 2, height // 2, 0.45 * width)
    angles = np.linspace(0, 2 * np.pi, LAP_SECONDS * RATE, endpoint=False)
    poses = synthetic.look_at(np.c_[4 * np.cos(angles), 4 * np.sin(angles), 2.5 + 0.3 * np.sin(3 * angles)], (0, 0, 0))
    with av.open(str(path), "w") as clip:
        stream = clip.add_stream("libx264", RATE, options={"preset": "veryfast", "g": str(RATE)})
        stream.width, stream.height, stream.bit_rate = width, height, 8 * width * height
        for pose in poses:
            image = np.asarray(Image.fromarray(world.render(camera, pose)[0]).resize((width, height)))
            noisy = np.minimum(image, 250) + rng.integers(0, 6, (height, width, 1), np.uint8)
            clip.mux(stream.encode(av.VideoFrame.from_ndarray(noisy, "rgb24")))
        clip.mux(stream.encode())


def video(path: Path, seconds: int, clip: str) -> None:
    """A clip's compressed frames over and over, so that they decode as slowly as its own."""
    with av.open(clip) as source, av.open(str(path), "w") as whole:
        stream, offset = whole.add_stream_from_template(original := source.streams.video[0]), 0
        while offset * original.time_base < seconds:
            source.seek(0)
            packets = [packet for packet in source.demux(original) if packet.size]
            length = sum(packet.duration for packet in packets)
            for packet in packets:
                packet.pts, packet.dts, packet.stream = packet.pts + offset, packet.dts + offset, stream
                whole.mux(packet)
            offset += length


def _flat_views(points: int, views: int) -> np.ndarray:
    rng = np.random.default_rng(0)
    axes = synthetic.orbit(views)[:, :3, :2]
    return rng.uniform(-300, 300, (points, 3)) @ axes + rng.normal(0, 0.3, (views, points, 2))


def tracks(path: Path, points: int) -> None:
    """A table in which each point is seen in 4 of 20 orthographic views."""
    point = np.repeat(np.arange(points), 4)
    view = (point + np.tile(np.arange(4), points)) % 20
    rows = np.c_[view, point, _flat_views(points, 20)[view, point]]
    np.savetxt(path, rows, "%d,%d,%.2f,%.2f", header="view,point,x,y", comments="")


def distances(path: Path, points: int) -> None:
    """The distances between all points in each of 5 views."""
    xy = _flat_views(points, 5).astype(np.float32)
    with path.open("wb") as file:
        np.savez(file, distances=np.linalg.norm(xy[:, None] - xy[:, :, None], axis=-1))


def network(folder: Path) -> None:
    """The `tiny` preset, untrained."""
    import torch

    from equiview.pi3 import PRESETS, Network, save_network

    torch.manual_seed(0)
    save_network(Network(PRESETS["tiny"]), folder)


if __name__ == "__main__":
    kinds = {make.__name__: make for make in (survey, lap, video, tracks, distances, network)}
    if len(sys.argv) < 3 or sys.argv[1] not in kinds:
        sys.exit(f"{__doc__}\nKIND is one of {', '.join(kinds)}.")
    with TemporaryDirectory(dir=(target := Path(sys.argv[2])).parent) as staging:
        kinds[sys.argv[1]](draft := Path(staging, target.name), *(int(a) if a.isdigit() else a for a in sys.argv[3:]))
        draft.rename(target)
