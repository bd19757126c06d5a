"""Whether two placed views show different things in the same place.

A model that lays two look-alike places onto each other fits them perfectly, so no reprojection error shows it. What
lies around them does: there, each view has points that other views confirm, and that the other view does not show.
"""

from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree

from equiview.arrays import Floats, Ints, Pixels
from equiview.geometry import Camera, angle_between, invert_poses, transform_points, unit
from equiview.parallel import thread_map
from equiview.sfm.model import Model
from equiview.sfm.pictures import Pictures
from equiview.tracks import group_rows

_LEAST_POINTS, _POINTS = 30, 300  # Of a view: that it needs to be judged, and that are looked for in another.
_LINKED = 10  # Shared points.
_ESTRANGED = 0.3  # Views that share a smaller part of their points may be in conflict.
_WIDEST = np.radians(35)  # Between two looks at a patch.
_SIDE = 200  # Pictures are shrunk to about this many pixels squared, and the next three lengths are in those pixels.
_RADIUS, _NEAR, _CELL = 3, 15, 25
_FLAT = 4.0  # Grey levels. A patch with less contrast says nothing.
_ALIKE = 0.7  # A correlation.
_DOUBT = 8  # Cells that count as agreeing, so that a sliver of overlap proves nothing.


def suspects(model: Model, most: int) -> Ints:
    """Up to `most` pairs of views (P, 2) that share few points though they stand and look alike, likeliest first."""
    shared = model.tracks[model.used].shared_points(model.view_count)
    counts, linked = shared.diagonal(), shared >= _LINKED
    # Views that only a long chain connects may disagree by its drift.
    first, second = (linked @ linked).nonzero()
    least = np.minimum(counts[first], counts[second])
    kept = (first < second) & (least >= _LEAST_POINTS) & (shared.toarray()[first, second] < _ESTRANGED * least)
    first, second = first[kept], second[kept]

    centres, axes = model.world_from_camera[:, :3, 3], model.world_from_camera[:, :3, 2]
    steps = np.linalg.norm(centres[first] - centres[second], axis=1) / model.distances()[first]
    return np.column_stack([first, second])[np.argsort(steps + angle_between(axes[first], axes[second]))[:most]]


def conflicts(model: Model, pictures: Pictures, pairs: Ints) -> Floats:
    """For each pair of views, the share of what else both ought to show that looks otherwise in the two.

    It is counted in cells where nothing at all agrees, because other light leaves some patches alike everywhere.
    """
    seen, views = model.tracks[model.used], np.unique(pairs).tolist()
    rows, starts = group_rows(seen.view, model.view_count)
    found = thread_map(lambda v: _Sight.of(model, pictures, v, seen.point[rows[starts[v] : starts[v + 1]]]), views)
    sights = dict(zip(views, found, strict=True))

    def share(pair: Ints) -> float:
        a, b = (sights[view] for view in pair)
        alike = np.concatenate([_alike_by_cell(a, b), _alike_by_cell(b, a)])
        return float(np.sum(alike == 0) / (len(alike) + _DOUBT))

    return np.array(thread_map(share, pairs))


class _Sight(NamedTuple):
    """A view's shrunken picture, and its points."""

    picture: Pixels
    camera: Camera
    world_from_camera: Floats
    numbers: Ints
    points: Floats  # In the camera's frame.
    pixels: KDTree

    @classmethod
    def of(cls, model: Model, pictures: Pictures, view: int, numbers: Ints) -> "_Sight":
        picture, pose = pictures.album[pictures.photo_of_view[view]], model.world_from_camera[view]
        factor = max(1, round(np.sqrt(picture.size) / _SIDE))  # Shrinking by a whole factor is many times faster.
        small = cv2.resize(picture, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
        camera = model.lenses[view].camera.resized(*small.shape[::-1])
        points = transform_points(invert_poses(pose), model.points[numbers])
        return cls(np.asarray(small, np.uint8), camera, pose, numbers, points, KDTree(camera.project(points)))

    def brightness(self, points: Floats) -> Floats:
        """At points (patches, samples, 3) in the camera's frame; 0 outside the picture or its mask."""
        x, y = np.clip(self.camera.project(points) - 0.5, -2, 1e4).astype(np.float32).transpose(2, 0, 1)
        return np.where(points[..., 2] > 0, cv2.remap(self.picture, x, y, cv2.INTER_LINEAR), 0.0)


def _alike_by_cell(a: _Sight, b: _Sight) -> Ints:
    """For each cell of `b` that ought to show two or more of `a`'s points, how many of them it does.

    Cells with a point of both views are left out: they agree whether the two show one place or two alike ones.
    """
    chosen = slice(None, None, len(a.points) // _POINTS + 1)
    b_from_a = invert_poses(b.world_from_camera) @ a.world_from_camera
    offsets = np.mgrid[-_RADIUS : _RADIUS + 1, -_RADIUS : _RADIUS + 1, :1].reshape(3, -1).T
    in_a = a.points[chosen, None] + offsets * a.points[chosen, None, 2:] / a.camera.fx
    in_b = transform_points(b_from_a, in_a)
    patches, centres = np.stack([a.brightness(in_a), b.brightness(in_b)]), in_b.mean(1)
    inside = (patches > 0).all((0, 2))
    patches, centres = patches[:, inside], centres[inside]
    xy, shared = b.camera.project(centres), np.isin(a.numbers[chosen][inside], b.numbers)

    # The second view must have a point of its own there, and no nearer one, which might hide this.
    gaps, nearest = b.pixels.query(xy, 3)
    judged = (gaps[:, 0] < _NEAR) & (b.points[nearest, 2].min(1) > 0.9 * centres[:, 2])
    zoom = (b.camera.fx / centres[:, 2]) / (a.camera.fx / a.points[chosen][inside, 2])
    judged &= (angle_between(centres, centres - b_from_a[:3, 3]) < _WIDEST) & (np.abs(np.log2(zoom)) < 1)
    cells = (xy // _CELL) @ (1, 1j)
    judged &= (patches.std(2).max(0) > _FLAT) & ~np.isin(cells, cells[shared])
    alike = unit(patches - patches.mean(2, keepdims=True)).prod(0).sum(1) > _ALIKE
    _, cell, sizes = np.unique(cells[judged], return_inverse=True, return_counts=True)
    return np.bincount(cell[alike[judged]], minlength=len(sizes))[sizes >= 2]
