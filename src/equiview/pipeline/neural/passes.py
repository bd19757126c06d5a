"""A network's passes over the windows, and what is kept of each."""

from collections.abc import Iterator
from typing import Protocol

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.errors import ReconstructionError
from equiview.geometry import Camera
from equiview.parallel import thread_map
from equiview.pipeline.neural.framing import Framing
from equiview.pipeline.neural.lenses import share_lenses
from equiview.pipeline.neural.maps import ViewMap, coarse_map
from equiview.sfm.maps import Maps


class Predictor(Protocol):
    """What the route needs of a network."""

    name: str
    pixels: int  # Of its canvas, whose sides are multiples of `patch`.
    patch: int
    metric: bool

    def window(self, views: int, wanted: int | None) -> int:
        """How many of these views go through one pass."""

    def predict(self, framings: list[Framing], windows: Ints) -> Iterator[tuple[Floats, Floats, Floats]]:
        """For each window, its views' poses, and their point maps and confidence logits on the canvas."""


def run_windows(
    predictor: Predictor, framings: list[Framing], windows: Ints, home: Ints
) -> tuple[list[ViewMap], list[Camera], Maps]:
    """Each view's map from its `home` window, and its lens; and coarse maps from every window."""
    full: dict[int, ViewMap] = {}
    poses, coarse = [], []

    def read(view: int, at_home: bool, points: Floats, logits: Floats) -> Floats:
        if at_home:
            full[view] = ViewMap.from_canvas(framings[view], points, logits)
        return coarse_map(framings[view], points, logits)

    for number, (own_poses, *outputs) in enumerate(predictor.predict(framings, windows)):
        if not np.isfinite(own_poses).all():
            raise ReconstructionError("the network's poses are not finite numbers; its weights may be damaged")
        rows = zip(windows[number].tolist(), home[windows[number]] == number, *outputs, strict=True)
        coarse += thread_map(lambda row: read(*row), rows)
        poses.append(own_poses.astype(np.float64))

    view_maps = [full[view] for view in range(len(framings))]
    cameras, view = share_lenses(view_maps), windows.ravel()
    lenses = np.array([camera.resized(1, 1).matrix[[0, 1, 0, 1], [0, 1, 2, 2]] for camera in cameras]).reshape(-1, 2, 2)
    window, (depth, confidence) = np.repeat(np.arange(len(windows)), windows.shape[1]), np.stack(coarse, 1)
    maps = Maps(window, view, np.concatenate(poses), lenses[view], depth, confidence, np.ones(len(view)))
    return view_maps, cameras, maps
