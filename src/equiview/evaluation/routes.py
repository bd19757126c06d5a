"""The ways from photos to estimates that can be put to the test."""

import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple, TypeAlias

import numpy as np
from PIL import Image

from equiview.arrays import Floats
from equiview.datasets import Frame
from equiview.errors import ReconstructionError
from equiview.evaluation.estimates import Estimate, Samples, estimate_of
from equiview.evaluation.measure import paper_grid
from equiview.evaluation.pairing import entries_of
from equiview.evaluation.protocols import Protocol
from equiview.parallel import thread_map
from equiview.pipeline import reconstruct
from equiview.progress import stage

_PAPER_WIDTH = 512  # Nominal, for poses and depth.


class Run(NamedTuple):
    estimates: list[Estimate | None]  # One for each frame.
    seconds: float


Route: TypeAlias = Callable[[list[Frame], Protocol], Run]  # Raises `ReconstructionError` when it finds nothing.


def reconstruction(options: dict[str, Any], frames: list[Frame], protocol: Protocol) -> Run:
    """`reconstruct` as users run it. It sees only the images, under names that tell nothing but their order."""
    if len(frames) < 2:
        raise ReconstructionError("it has a single view, which only --raw can take")
    photos = [replace(frame.photo, name=f"{place}.png") for place, frame in enumerate(frames)]
    if not protocol.dense:
        options = options | {"sparse": True, "depth_pixels": None}
    start = time.perf_counter()
    scene = reconstruct(photos, **options)
    seconds = time.perf_counter() - start - scene.report.timings.get("Loading the network", 0)
    found = dict(entries_of(scene))
    return Run([estimate_of(found[photo.name], frame) for photo, frame in zip(photos, frames, strict=True)], seconds)


class RawNetwork:
    """One pass of a network as the paper runs it: on stretched images, with nothing filtered or refined."""

    def __init__(self, model: str, device: str | None, fast: bool) -> None:
        from equiview.pi3 import load_network

        with stage("Loading the network"):
            self._network = load_network(model, device or "auto", "fast" if fast else "auto")

    def __call__(self, frames: list[Frame], protocol: Protocol) -> Run:
        from equiview.pi3 import PATCH, PRESETS
        from equiview.pi3.memory import require_room
        from equiview.pi3.predict import predict
        from equiview.pipeline.neural.framing import canvas_size

        (width, height), pixels = frames[0].photo.size(), self._network.config.pixels
        if pixels < PRESETS["pi3"].pixels:  # A small model has never seen the paper's sizes.
            size = canvas_size(width / height, pixels, PATCH)
        else:
            size = paper_grid(protocol.grid or _PAPER_WIDTH, width, height)
        require_room(self._network, len(frames), size[0] * size[1])

        def prepare(frame: Frame) -> np.ndarray:
            image = Image.fromarray(frame.image).resize(size, Image.Resampling.LANCZOS)
            return np.asarray(image.resize((size[0] // PATCH * PATCH, size[1]), Image.Resampling.BILINEAR))

        images, start = np.stack(thread_map(prepare, frames)), time.perf_counter()
        (found,) = predict(self._network, np.arange(len(frames))[None], images.__getitem__, lambda _: {})
        seconds = time.perf_counter() - start
        outputs = zip(found.world_from_camera.astype(float), found.local_points, strict=True)
        estimates = [
            Estimate(pose, partial(_stretched, points)) if np.isfinite(pose).all() else None for pose, points in outputs
        ]
        return Run(estimates, seconds)


def _stretched(points: Floats, samples: Samples) -> Floats:
    import cv2

    resized = cv2.resize(points, (samples.width, samples.height), interpolation=cv2.INTER_CUBIC)
    return np.asarray(resized[samples.rows, samples.columns], np.float32)
