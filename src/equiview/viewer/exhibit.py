"""What scenes and shapes have in common for someone who looks at them."""

import os
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, NamedTuple, TypeAlias

import numpy as np

from equiview.arrays import Floats, Pixels
from equiview.geometry import Camera, make_poses, nearest_rotations, transform_points, unit
from equiview.paths import user_path
from equiview.scene import Scene
from equiview.scene.folder import find_report
from equiview.scene.loading import load_scene

if TYPE_CHECKING:
    from equiview.embedding import Shape

Opened: TypeAlias = "Scene | Shape"
Result: TypeAlias = "Opened | str | os.PathLike[str]"


def open_result(result: Result, dense: bool = True) -> Opened:
    """The result itself, or the one in a folder. Without `dense`, a scene's cloud is left unread."""
    if not isinstance(result, str | os.PathLike):
        return result
    if (find_report(folder := user_path(result)) or {}).get("kind") != "shape":
        return load_scene(folder, dense)
    from equiview.embedding import Shape

    return Shape.load(folder)


class Shot(NamedTuple):
    """One view. An orthographic one has no camera, and its pose only places it beside the points."""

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
    label: Callable[[int], str] | None = None  # Of a point.

    @classmethod
    def of(cls, result: Opened) -> "Exhibit":
        if not isinstance(result, Scene):
            return _of_shape(result)
        shots = [Shot(v.name, v.camera, v.world_from_camera, v.image_at, v.time) for v in result.views]
        return cls(result.points, shots, result.up, result.colors, result.normals, result.confidence)

    @property
    def world_from_camera(self) -> Floats:
        return np.array([shot.world_from_camera for shot in self.shots]).reshape(-1, 4, 4)

    @cached_property
    def ball(self) -> tuple[Floats, float]:
        """A centre and a radius that hold most of the points, however far the others lie."""
        return _ball(self.points if len(self.points) else self.world_from_camera[:, :3, 3])

    def frusta(self) -> Floats:
        """Each view's apex and four corners (views, 5, 3), clockwise from the top left, sized to overlap little."""
        centres = self.world_from_camera[:, :3, 3]
        if not len(centres):
            return np.zeros((0, 5, 3))
        some = centres[:: len(centres) // 50 + 1]
        gaps = np.sort(np.linalg.norm(some[:, None] - centres, axis=-1))[:, :2].max(1)  # To the nearest other view.
        reach = max(self.ball[1], float(np.median(np.linalg.norm(centres - centres.mean(0), axis=1))))
        diagonal = np.clip(np.median(gaps), 0.06 * reach, 0.17 * reach)
        frusta = []
        for shot in self.shots:
            left, top, right, bottom = shot.window
            corners = np.array([[0, 0, 0], [left, top, 1], [right, top, 1], [right, bottom, 1], [left, bottom, 1]])
            size = diagonal / max(np.hypot(right - left, bottom - top), 0.7)  # Long lenses would make spears.
            frusta.append(transform_points(shot.world_from_camera, size * corners))
        return np.array(frusta)


def _of_shape(shape: "Shape") -> Exhibit:
    placed = np.flatnonzero(shape.placed)
    points, shots = shape.points[placed], []
    centre, radius = _ball(points)
    for view in np.flatnonzero(shape.placed_views).tolist():
        if shape.cameras is not None and shape.world_from_camera is not None:
            lens = shape.cameras[view]  # Tracks may have any origin, so its principal point tells nothing of the frame.
            camera, pose = Camera.centred(lens.width, lens.height, lens.fx), shape.world_from_camera[view]
        else:
            assert shape.projections is not None
            right, down = unit(shape.projections[view])
            rotation = nearest_rotations(np.column_stack([right, down, np.cross(right, down)]))
            camera, pose = None, make_poses(rotation, centre - 2 * radius * rotation[:, 2])
        shots.append(Shot(shape.labels.view(view), camera, pose))
    return Exhibit(points, shots, up=np.eye(3)[2], label=lambda index: shape.labels.point(placed[index]))


def _ball(points: Floats) -> tuple[Floats, float]:
    sample = points[:: len(points) // 10_000 + 1].astype(np.float64) if len(points) else np.zeros((1, 3))
    centre = np.quantile(sample, [0.1, 0.9], axis=0).mean(0)
    return centre, float(np.quantile(np.linalg.norm(sample - centre, axis=1), 0.9)) or 1.0
