"""A network's stand-in: the true poses and depth, spoiled as a network would spoil them. Its figures are simulated."""

import zlib
from dataclasses import dataclass, replace
from unittest import mock

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

import equiview
from equiview.datasets import open_sequences
from equiview.geometry import Camera, Similarity, make_poses, unit
from tests.shared_data import shared


@dataclass(frozen=True)
class Truth:
    camera: Camera
    world_from_camera: np.ndarray
    depth: np.ndarray  # Of any size, 0 where unknown.


@dataclass(frozen=True)
class Spoiling:
    """Every window errs anew on each of its views. `Spoiling.none()` leaves only each window's own frame."""

    degrees: tuple[float, float] = (1, 3)  # A pose turns by this, and shifts by as much of the window's spread.
    focal: float = 0.05  # For the whole window, one way or the other; a quarter of it for each view.
    depth: tuple[float, float] = (0.03, 0.05)  # The root mean square of a smooth factor.
    blunders: float = 0.04  # The share of poses that are off by 20° to 60°, and of maps with a wrong quarter.

    @classmethod
    def none(cls):
        return cls((0, 0), 0, (0, 0), 0)


class StandIn:
    """Takes `NetworkPredictor`'s place. Its errors are seeded by the true poses, so names and order do not matter."""

    name, patch, logit = "stand-in", 2, 3.0

    def __init__(self, truth, spoiling=None, pixels=20_000, metric=False, seed=0):
        self.truth, self.spoiling, self.pixels, self.metric, self.seed = (
            truth,
            spoiling or Spoiling(),
            pixels,
            metric,
            seed,
        )

    def window(self, views, wanted):
        return min(views, wanted or 16)

    def predict(self, framings, windows):
        for window in windows:
            truths = [self.truth[framings[view].view.photo.name] for view in window]
            poses = np.array([truth.world_from_camera for truth in truths])
            rng = np.random.default_rng([self.seed, zlib.crc32(poses.tobytes())])
            frame = Similarity(1 if self.metric else np.exp(rng.normal()), _turns(rng, [180])[0], rng.normal(size=3))
            zoom = 1 + self.spoiling.focal * (rng.choice([-1, 1]) + rng.normal(0, 0.25, len(window)))
            maps = [self._map(rng, framings[v], *rest) for v, *rest in zip(window, truths, zoom, strict=True)]
            points, logits = map(np.array, zip(*maps, strict=True))
            yield frame.poses(self._poses(rng, poses)), np.float32(frame.scale * points), np.float32(logits)

    def _poses(self, rng, poses):
        degrees = rng.uniform(*self.spoiling.degrees, len(poses))
        degrees = np.where(rng.random(len(poses)) < self.spoiling.blunders, rng.uniform(20, 60, len(poses)), degrees)
        shifts = np.linalg.norm(poses[:, :3, 3].std(0)) * np.radians(degrees)[:, None] * _directions(rng, len(poses))
        return make_poses(poses[:, :3, :3] @ _turns(rng, degrees), poses[:, :3, 3] + shifts)

    def _map(self, rng, framing, truth, zoom):
        size = framing.camera.width, framing.camera.height
        if framing.view.photo.camera:
            depth, grid = framing.view.resample(truth.depth, *size), framing.camera
        else:
            depth, grid = (
                cv2.resize(truth.depth, size, interpolation=cv2.INTER_NEAREST_EXACT),
                truth.camera.resized(*size),
            )
        field = cv2.resize(rng.normal(size=(3, 3)), size, interpolation=cv2.INTER_CUBIC)
        factor = np.exp(rng.uniform(*self.spoiling.depth) * field / np.sqrt(np.mean(field**2)))
        if rng.random() < self.spoiling.blunders:
            factor[: size[1] // 2, : size[0] // 2] *= 1.5
        grid = replace(Camera.centred(*size, zoom * grid.fx), fy=zoom * grid.fy)
        guess = np.where(depth > 0, depth, np.median(depth[depth > 0]))
        points, logits = (
            grid.rays(grid.pixel_centres()) * (guess * factor)[..., None],
            np.where(depth > 0, self.logit, -5.0),
        )
        return framing.to_canvas(points, 1.0), framing.to_canvas(logits, -5.0)


def shared_set(name):
    """The photos of a public set that has depth, and their truth."""
    (sequence,) = open_sequences(shared("data/photos") / name)
    frames = sequence.frames
    return [f.photo for f in frames], {f.photo.name: Truth(f.camera, f.world_from_camera, f.depth) for f in frames}


def reconstruct(stand_in, photos, **options):
    """`equiview.reconstruct`, with the stand-in as its model."""
    with mock.patch("equiview.pipeline.neural.predictor.NetworkPredictor", return_value=stand_in):
        return equiview.reconstruct(photos, model=stand_in.name, **options)


def _directions(rng, count):
    return unit(rng.normal(size=(count, 3)))


def _turns(rng, degrees):
    return Rotation.from_rotvec(np.radians(degrees)[:, None] * _directions(rng, len(degrees))).as_matrix()
