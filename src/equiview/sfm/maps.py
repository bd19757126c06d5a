"""Coarse point maps, as a network gives them for windows of views: a pose, a depth and a confidence for each."""

from dataclasses import dataclass, fields, replace

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.geometry import invert_poses, make_poses, transform_points

SIDE = 32  # Cells along each side of a picture, whatever its shape.


def cell_centres(cells: Ints) -> Floats:
    """The places (..., 2) of cells, which are numbered row by row."""
    return (np.stack([cells % SIDE, cells // SIDE], -1) + 0.5) / SIDE


def cells_at(places: Floats) -> Ints:
    return np.clip(SIDE * places, 0, SIDE - 1).astype(np.int64) @ (1, SIDE)


def lattice(count: int) -> Ints:
    """The cells of an even grid of `count` by `count`."""
    steps = (2 * np.arange(count) + 1) * SIDE // (2 * count)
    return (SIDE * steps[:, None] + steps).ravel()


@dataclass(frozen=True, eq=False)
class Maps:
    """One row for each view of each window. A *place* in a picture runs from (0, 0) to (1, 1)."""

    window: Ints
    view: Ints
    pose: Floats  # (rows, 4, 4), from the camera to its window's frame
    lens: Floats  # (rows, 2, 2): the focal lengths, then the principal point, over the picture's sides
    depth: Floats  # (rows, cells), positive
    confidence: Floats  # (rows, cells), from 0 to 1
    trust: Floats  # In the row's pose; about 1 for one that nothing speaks against.

    @classmethod
    def stacked(cls, parts: list["Maps"]) -> "Maps":
        return cls(*(np.concatenate([getattr(part, column.name) for part in parts]) for column in fields(cls)))

    def __len__(self) -> int:
        return len(self.view)

    def __getitem__(self, rows: Bools | Ints) -> "Maps":
        return Maps(*(getattr(self, column.name)[rows] for column in fields(self)))

    @property
    def typical_depth(self) -> Floats:
        weight = self.confidence + 0.01
        return np.exp(np.sum(weight * np.log(self.depth), 1) / weight.sum(1))

    def in_windows(self, home: Ints) -> "Maps":
        """One row for each view: that of the window `home[view]`."""
        rows = np.flatnonzero(self.window == home[self.view])
        return self[rows[np.argsort(self.view[rows])]]

    def moved(self, scale: Floats, rotation: Floats, translation: Floats) -> "Maps":
        """The maps after a similarity for each row: (rows,), (rows, 3, 3) and (rows, 3)."""
        pose = make_poses(self.pose[:, :3, :3], scale[:, None] * self.pose[:, :3, 3])
        motion = make_poses(np.broadcast_to(rotation, (len(self), 3, 3)), translation)
        return replace(self, pose=motion @ pose, depth=scale[:, None] * self.depth)

    def local_points(self, rows: Ints, places: Floats) -> Floats:
        """The surface at `places` (..., 2) of `rows` (...), in their cameras' frames."""
        plane = (places - self.lens[rows, 1]) / self.lens[rows, 0]
        return np.concatenate([plane, np.ones_like(plane[..., :1])], -1) * self.depth[rows, cells_at(places), None]

    def transfer(self, source: Ints, target: Ints, places: Floats) -> tuple[Floats, Floats]:
        """Where the surface at `places` (M, 2) of the rows `source` (P,) appears in `target`, (P, M, 2).

        Also the logarithm of its depth there over the target's own, (P, M); NaN where it is out of sight.
        """
        motions = invert_poses(self.pose[target]) @ self.pose[source]
        points = transform_points(motions[:, None], self.local_points(source[:, None], places))
        depth, lens = np.maximum(points[..., 2], 1e-12), self.lens[target, None]
        found = points[..., :2] / depth[..., None] * lens[..., 0, :] + lens[..., 1, :]
        gaps = np.log(depth / self.depth[target[:, None], cells_at(found)])
        return found, np.where((np.abs(found - 0.5) < 0.5).all(-1), gaps, np.nan)
