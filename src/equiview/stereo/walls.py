"""Walls: flat, plain surfaces of any kind, such as floors and doors too, and how far each reaches."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial

import cv2
import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.parallel import thread_map
from equiview.stereo.areas import Area, Sketch, hull_mask
from equiview.stereo.frames import Frame
from equiview.stereo.sighting import meet, seeds_where
from equiview.stereo.wall_search import Support, find_planes

_CELLS = 256  # A wall is mapped on a square grid, twice as wide as its anchors.
_QUORUM = 2  # Views that must see a cell as part of the wall.
_GROWTH = 0.5  # How far a wall may reach beyond its anchors, as a share of the side of what they enclose.
_CORNER = 0.2  # The largest cosine between two walls that form a corner,
_JOINT = 0.3  # and the least share of the line where they cross that the other must reach.
_THROUGH = 0.04  # A view sees through a cell if its depth there is greater by this fraction.
_DISSENT = 0.3  # The most views that may see through a cell, for each that sees it.
_SOUND = 0.6  # The share of the enclosed cells that must stand.


@dataclass(frozen=True, eq=False)
class Wall:
    grid_from_world: Floats  # (4, 4): to column, row, 1, and distance from the plane.
    enclosed: Bools  # The cells between its anchors.
    extent: Bools
    areas: list[Area]  # Those that it was found in.
    anchors: Floats

    @property
    def plane(self) -> Floats:
        return self.grid_from_world[3]

    @cached_property
    def world_from_cell(self) -> Floats:
        """The matrix (4, 4) that takes (column, row, 1, anything) to homogeneous world coordinates."""
        return np.linalg.inv(self.grid_from_world) * [1, 1, 1, 0]

    def labels(self, sketch: Sketch) -> Ints:
        return np.array(self._labels.get(sketch, ()), np.uint8)

    @cached_property
    def _labels(self) -> dict[Sketch, list[int]]:
        labels: dict[Sketch, list[int]] = {}
        for area in self.areas:
            labels.setdefault(area.sketch, []).append(area.label)
        return labels

    def nearness(self, frame: Frame) -> Floats:
        """The inverse depth of the whole plane at each pixel."""
        across, down, offset = self._slope(frame).astype(np.float32)
        columns, rows = (np.arange(side, dtype=np.float32) for side in frame.size)
        return across * columns + (down * rows + offset)[:, None]

    def shows(self, cells: Bools, frame: Frame) -> Bools:
        """The pixels that face those cells."""
        grid_from_pixel = self.grid_from_world[:3] @ frame.world_from_pixel @ np.vstack([np.eye(3), self._slope(frame)])
        return cv2.warpPerspective(cells.view(np.uint8), grid_from_pixel, frame.size, flags=cv2.WARP_INVERSE_MAP) > 0

    def _slope(self, frame: Frame) -> Floats:
        terms = self.plane @ frame.world_from_pixel
        return -terms[:3] / terms[3]


def find_walls(sketches: Sequence[Sketch], areas: Sequence[Area]) -> list[Wall]:
    """The walls that the areas show, the best attested first."""
    walls = [_laid_out(plane, support) for plane, support in find_planes(areas)]
    walls = [_cornered(wall, walls) for wall in walls if wall.enclosed.any()]
    witnesses = thread_map(partial(_farthest, walls), sketches)
    return [wall for wall in thread_map(partial(_carved, sketches, witnesses), walls) if wall is not None]


def _laid_out(plane: Floats, support: Support) -> Wall:
    axes, anchors = np.linalg.svd(plane[None, :3])[2][1:], np.concatenate([area.points[on] for area, on in support])
    low, high = np.quantile(anchors @ axes.T, [0, 1], axis=0)
    scale = _CELLS / 2 / np.max(high - low)
    axes, origin = axes * scale, _CELLS / 2 - (low + high) / 2 * scale
    hulls = sum(hull_mask(area.points[on] @ axes.T + origin, (_CELLS, _CELLS)) for area, on in support)
    enclosed = np.asarray(hulls) >= _QUORUM
    extent = cv2.distanceTransform((~enclosed).view(np.uint8), cv2.DIST_L2, 3) <= _GROWTH * np.sqrt(enclosed.sum())
    grid_from_world = np.vstack([np.column_stack([axes, origin]), [0, 0, 0, 1], plane])
    return Wall(grid_from_world, enclosed, extent, [area for area, _ in support], anchors)


def _cornered(wall: Wall, walls: Sequence[Wall]) -> Wall:
    """The wall without what lies behind those that meet it in a corner. A glossy one would mirror it there."""
    rows, columns = np.nonzero(wall.extent)
    cells = wall.world_from_cell[:, :3] @ [columns, rows, np.ones_like(rows)]
    cell_size, extent = np.linalg.norm(wall.world_from_cell[:, 0]), wall.extent.copy()
    for other in walls:
        plane = other.plane * np.sign(other.plane @ np.append(other.areas[0].sketch.frame.centre, 1))
        if abs(plane[:3] @ wall.plane[:3]) > _CORNER or np.mean(wall.anchors @ plane[:3] + plane[3] > 0) < 0.9:
            continue
        heights = plane @ cells
        x, y = (other.grid_from_world[:2] @ cells[:, np.abs(heights) < cell_size]).clip(0, _CELLS - 1).astype(np.intp)
        if other.extent[y, x].sum() > _JOINT * len(x):
            extent[rows, columns] &= heights > 0
    return replace(wall, enclosed=wall.enclosed & extent, extent=extent)


def _farthest(walls: Sequence[Wall], sketch: Sketch) -> Floats:
    """How far a view sees. A wall's anchors are visible, so a rival in front of them only spans the things nearby."""
    depth = sketch.depth.copy()
    for wall in walls:
        if len(labels := wall.labels(sketch)):
            seen = np.isin(sketch.labels, labels) & wall.shows(wall.enclosed, sketch.frame)
            depth[seen] = np.maximum(depth[seen], 1 / wall.nearness(sketch.frame)[seen])
    return depth


def _carved(sketches: Sequence[Sketch], witnesses: Sequence[Floats], wall: Wall) -> Wall | None:
    """The part of the wall that its areas cover and that views do not see through, unless that is too little."""
    cells = seeds_where(wall.extent, np.ones(wall.extent.shape, np.float32))
    votes = np.zeros((2, cells.shape[1]), np.float32)
    for sketch, depth in zip(sketches, witnesses, strict=True):
        transfer = (sketch.frame.pixel_from_world @ wall.world_from_cell).astype(np.float32)
        pixels, gaps = meet(cells, cells.shape[1], transfer, depth)
        if len(labels := wall.labels(sketch)):
            votes[0] += np.isin(sketch.labels.ravel()[pixels], labels) & (pixels > 0)
        votes[1] += gaps > _THROUGH
    seeing, through = np.zeros((2, _CELLS, _CELLS), np.float32)
    seeing[wall.extent], through[wall.extent] = votes
    seen = seeing >= _QUORUM
    standing = seen & (cv2.blur(through - _DISSENT * seeing, (3, 3)) < 0)
    if np.sum(standing & wall.enclosed) <= _SOUND * np.sum(seen & wall.enclosed):
        return None
    return replace(wall, extent=cv2.dilate(standing.view(np.uint8), np.ones((3, 3), np.uint8)).view(bool))
