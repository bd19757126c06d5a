"""What scenes and shapes have in common for someone who looks at them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeAlias

import numpy as np

from equiview.arrays import Floats, Pixels
from equiview.geometry import Camera, transform_points
from equiview.scene import Scene

Result: TypeAlias = "Scene | str | os.PathLike[str]"


def open_result(result: Result) -> Scene:
    """The result itself, or the one in a folder."""
    if isinstance(result, str | os.PathLike):
        return Scene.load(result)
    return result


class Shot(NamedTuple):
    """One view. An orthographic one has no camera, and only the rotation of its pose matters."""

    name: str
    camera: Camera | None
    world_from_camera: Floats
    image_at: Callable[[int, int], Pixels] | None = None
    time: float | None = None

    @property
    def window(self) -> Floats:
        """The picture's left, top, right and bottom at depth 1."""
        camera = self.camera or Camera.centred(1, 1, 1)
        return camera.rays(np.array([[0, 0], [camera.width, camera.height]]))[:, :2].ravel()


@dataclass(frozen=True, eq=False)
class Exhibit:
    """The placed points and views of a result, in its own frame."""

    points: Floats
    shots: Sequence[Shot]
    up: Floats
    colors: Pixels | None = None
    normals: Floats | None = None
    confidence: Floats | None = None
    labels: Sequence[str] | None = None

    @classmethod
    def of(cls, result: Scene) -> "Exhibit":
        shots = [Shot(v.name, v.camera, v.world_from_camera, v.image_at, v.time) for v in result.views]
        return cls(result.points, shots, result.up, result.colors, result.normals, result.confidence)

    @property
    def world_from_camera(self) -> Floats:
        return np.array([shot.world_from_camera for shot in self.shots]).reshape(-1, 4, 4)

    @cached_property
    def ball(self) -> tuple[Floats, float]:
        """A centre and a radius that hold most of the points, however far the others lie."""
        sample = (
            self.points[:: len(self.points) // 10_000 + 1] if len(self.points) else self.world_from_camera[:, :3, 3]
        )
        centre = np.quantile(sample.astype(np.float64), [0.1, 0.9], axis=0).mean(0)
        return centre, float(np.quantile(np.linalg.norm(sample - centre, axis=1), 0.9)) or 1.0

    def frusta(self) -> Floats:
        """Each view's apex and four corners (views, 5, 3), clockwise from the top left, sized to overlap little."""
        centres = self.world_from_camera[:, :3, 3]
        if not len(centres):
            return np.zeros((0, 5, 3))
        gaps = [
            np.sort(np.linalg.norm(centres - centre, axis=1))[:2].max() for centre in centres[:: len(centres) // 50 + 1]
        ]
        reach = max(self.ball[1], float(np.median(np.linalg.norm(centres - centres.mean(0), axis=1))))
        diagonal = np.clip(np.median(gaps), 0.06 * reach, 0.17 * reach)
        frusta = []
        for shot in self.shots:
            left, top, right, bottom = shot.window
            corners = np.array([[0, 0, 0], [left, top, 1], [right, top, 1], [right, bottom, 1], [left, bottom, 1]])
            size = diagonal / max(np.hypot(right - left, bottom - top), 0.7)  # Long lenses would make spears.
            frusta.append(transform_points(shot.world_from_camera, size * corners))
        return np.array(frusta)
