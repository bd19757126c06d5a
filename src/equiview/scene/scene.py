"""The result of a reconstruction."""

import os
from dataclasses import dataclass, field, replace

import numpy as np

from equiview.arrays import Floats, Pixels
from equiview.geometry import Similarity, invert_poses, transform_points
from equiview.paths import user_path
from equiview.scene.report import Report
from equiview.scene.upright import estimate_up
from equiview.scene.view import View
from equiview.tracks import Tracks, group_rows


@dataclass(frozen=True, eq=False)
class SparsePoints:
    """Points that were matched between views, and where the views see them."""

    points: Floats = field(default_factory=lambda: np.zeros((0, 3)))
    colors: Pixels = field(default_factory=lambda: np.zeros((0, 3), np.uint8))
    # Views are numbered like `Scene.views`, and positions are in the pixels of `View.image`.
    tracks: Tracks = field(default_factory=lambda: Tracks([], [], np.zeros((0, 2))))

    @classmethod
    def stacked(cls, parts: list["SparsePoints"]) -> "SparsePoints":
        firsts = np.cumsum([0, *(len(part.points) for part in parts)])
        tracks = [
            replace(part.tracks, point=part.tracks.point + first) for part, first in zip(parts, firsts, strict=False)
        ]
        points, colors = (
            np.concatenate([part.points for part in parts]),
            np.concatenate([part.colors for part in parts]),
        )
        return cls(points, colors, Tracks.stacked(tracks))

    def errors(self, views: list[View]) -> Floats:
        """Each observation's distance in pixels from its point's projection."""
        rows, starts = group_rows(self.tracks.view, len(views))
        errors = np.empty(len(rows))
        for view, seen in zip(views, np.split(rows, starts[1:-1]), strict=False):
            local = transform_points(invert_poses(view.world_from_camera), self.points[self.tracks.point[seen]])
            errors[seen] = np.linalg.norm(view.camera.project(local) - self.tracks.xy[seen], axis=1)
        return errors


@dataclass(frozen=True, eq=False, repr=False)
class Scene:
    """Views and a point cloud in one world frame, with +Z up unless the frame was given."""

    views: list[View]  # The placed photos, in input order.
    points: Floats  # (N, 3): the dense cloud, or the sparse points when there is no depth.
    colors: Pixels  # (N, 3) sRGB.
    normals: Floats | None = None  # (N, 3), for a dense cloud.
    confidence: Floats | None = None  # (N,) in [0, 1], for a dense cloud.
    sparse: SparsePoints = field(default_factory=SparsePoints)
    report: Report = field(default_factory=Report)

    def __repr__(self) -> str:
        return f"Scene({len(self.views)} views, {len(self.points):,} points)"

    @property
    def world_from_camera(self) -> Floats:
        """The poses of all views, (views, 4, 4)."""
        return np.array([view.world_from_camera for view in self.views]).reshape(-1, 4, 4)

    @property
    def up(self) -> Floats:
        """The direction of up: +Z, or in a given frame an estimate from the cameras and points."""
        if self.report.up == "given" and self.views:
            return estimate_up(self.world_from_camera, self.landmarks)
        return np.eye(3)[2]

    @property
    def landmarks(self) -> Floats:
        """What the frame is centred on: the sparse points, or else the cloud, or else the cameras."""
        return next(part for part in (self.sparse.points, self.points, self.world_from_camera[:, :3, 3]) if len(part))

    def moved(self, motion: Similarity) -> "Scene":
        """The same scene in another world frame."""
        views = [
            replace(
                view,
                world_from_camera=motion.poses(view.world_from_camera),
                depth=None if (depth := view.depth) is None else depth * np.float32(motion.scale),
            )
            for view in self.views
        ]
        normals = None if self.normals is None else (self.normals @ motion.rotation.T).astype(self.normals.dtype)
        sparse = replace(self.sparse, points=motion.points(self.sparse.points))
        return replace(self, views=views, points=motion.points(self.points), normals=normals, sparse=sparse)

    def without_depth(self) -> "Scene":
        return replace(self, views=[replace(view, depth=None, confidence=None) for view in self.views])

    def save(self, folder: str | os.PathLike[str], *, overwrite: bool = False) -> None:
        """Write the result folder, whole or not at all. `overwrite` replaces an earlier result and nothing else."""
        from equiview.scene.saving import save_scene

        save_scene(self, user_path(folder), overwrite)

    @staticmethod
    def load(folder: str | os.PathLike[str]) -> "Scene":
        """Open a result folder. Images and depth maps stay in it until they are asked for."""
        from equiview.scene.loading import load_scene

        return load_scene(user_path(folder))
