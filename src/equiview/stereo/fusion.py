"""One cloud from many depth maps.

Each piece of surface belongs to the view that sees it best. That view's pixel becomes a point, which is averaged with
all the views that agree with it, and dropped if more of them see through it.
"""

from dataclasses import dataclass, replace
from functools import partial
from itertools import product

import numpy as np

from equiview.arrays import Floats, Ints, Pixels
from equiview.errors import InputError
from equiview.geometry import transform_points
from equiview.parallel import kernel, thread_map
from equiview.scene import Scene, View
from equiview.stereo.frames import Frame, content_order
from equiview.stereo.sighting import meet, seeds_where
from equiview.stereo.surface import invert, surface_normals

_PROBES = 400  # Pixels of each view that find out which other views overlap it.
_SHELL = 8  # Surfaces within this many tolerances of each other are rival estimates of one.
_THROUGH = 2  # Seeing through a point counts double, since floaters are the worst fault.
_SLIGHT = 0.1  # A point needs this share of the median point's support, or else that of one wholly sure view.

_VOTES = np.dtype(
    [
        ("position", "f4", 3),  # Weighted sums over the views that agree,
        ("color", "f4", 3),
        ("weight", "f4"),
        ("support", "f4"),  # and the sum of their confidence.
        ("through", "f4"),  # The weight of the views that see through the point.
        ("pull", "f4"),  # The weight of those that put it a little farther, less those that put it a little nearer.
    ]
)


@dataclass(frozen=True, eq=False)
class _Sheet:
    """One view's share of the surface."""

    frame: Frame
    depth: Floats
    confidence: Floats
    weight: Floats  # Confidence times pixels per unit of area; 0 for pixels that take no part.
    image: Pixels


def fuse(scene: Scene, tolerance: float = 0.01) -> Scene:
    """The scene with its views' depth maps merged into one cloud, with colours, normals and confidence.

    Depths that differ by less than the fraction `tolerance` are one surface. Pixels that are masked, or whose depth or
    confidence is 0, take no part.
    """
    views = [scene.views[i] for i in content_order(scene.views)]
    sheets = [sheet for sheet in thread_map(_sheet, views) if sheet is not None]
    if not sheets:
        raise InputError("no view has a depth map to fuse")
    projections = np.array([sheet.frame.pixel_from_world for sheet in sheets])
    sizes = np.array([sheet.frame.size for sheet in sheets])
    indices = range(len(sheets))
    parts = thread_map(partial(_own_points, sheets, projections, sizes, tolerance), indices, "Fusing depth")
    del sheets
    points, colors, normals, confidence, support = (np.concatenate(column) for column in zip(*parts, strict=True))
    kept = support >= min(1, _SLIGHT * np.median(support) if len(support) else 0)
    return replace(scene, points=points[kept], colors=colors[kept], normals=normals[kept], confidence=confidence[kept])


def _sheet(view: View) -> _Sheet | None:
    depth, confidence = view.depth, view.confidence
    if depth is None:
        return None
    depth = np.ascontiguousarray(depth, np.float32)
    confidence = np.ones_like(depth) if confidence is None else np.ascontiguousarray(confidence, np.float32)
    if confidence.shape != depth.shape:
        raise InputError(f"{view.name}: the depth map is shaped {depth.shape}, but its confidence {confidence.shape}")
    frame = Frame(view.camera.resized(depth.shape[1], depth.shape[0]), view.world_from_camera)
    weight, mask = np.fmax(0, surface_normals(frame, invert(depth))[1] * confidence), view.mask_at(*frame.size)
    return _Sheet(frame, depth, confidence, weight if mask is None else weight * mask, view.image_at(*frame.size))


def _own_points(
    sheets: list[_Sheet], projections: Floats, sizes: Ints, tolerance: float, index: int
) -> tuple[np.ndarray, ...]:
    """The position, colour, normal, confidence and support of the points that belong to one view."""
    sheet = sheets[index]
    nearness, world_from_pixel = invert(sheet.depth), sheet.frame.world_from_pixel
    seeds = seeds_where(sheet.weight > 0, nearness, sheet.weight)
    transfers = projections @ world_from_pixel
    forward, count = transfers.astype(np.float32), seeds.shape[1]

    probes, overlap = np.ascontiguousarray(seeds[:, :: count // _PROBES + 1]), np.zeros(len(sheets), int)
    for j in _in_sight(probes, transfers, sizes):
        overlap[j] = np.count_nonzero(
            meet(probes, probes.shape[1], forward[j], sheets[j].depth)[1] > -_SHELL * tolerance
        )
    overlap[index] = 0
    others = np.argsort(-overlap, kind="stable")[: np.count_nonzero(overlap)]

    for j in others:
        count = _drop_claimed(
            seeds, *meet(seeds, count, forward[j], sheets[j].depth), sheets[j].weight, tolerance, j < index
        )
    votes = np.zeros(count, _VOTES)
    for j in (index, *others):
        other, backward = sheets[j], np.linalg.inv(transfers[j]).astype(np.float32)
        pixels, gaps = meet(seeds, count, forward[j], other.depth)
        _vote(pixels, gaps, backward, other.depth, other.confidence, other.weight, other.image, tolerance, votes)

    opposed = _THROUGH * votes["through"] + np.abs(votes["pull"])
    kept = votes["weight"] > opposed
    votes, (columns, rows) = votes[kept], seeds[:2, :count][:, kept].astype(np.intp)
    weight, support = votes["weight"], votes["support"].copy()
    normals = surface_normals(sheet.frame, nearness)[0][:, rows, columns].T
    return (
        transform_points(world_from_pixel, votes["position"] / weight[:, None]),
        np.rint(votes["color"] / weight[:, None]).astype(np.uint8),
        normals @ sheet.frame.world_from_camera[:3, :3].T.astype(np.float32),
        weight / (weight + opposed[kept]) * support / (support + 1),
        support,
    )


def _in_sight(seeds: Floats, transfers: Floats, sizes: Ints) -> Ints:
    """The views that may see some of the seeds: the box around them is not wholly beyond one side of the picture."""
    if not seeds.size:
        return np.zeros(0, int)
    columns, rows, nearness = zip(seeds[:3].min(axis=1), seeds[:3].max(axis=1), strict=True)
    corners = transfers @ np.transpose(list(product(columns, rows, [1], nearness)))
    z = corners[:, 2:3]
    xy = corners[:, :2] + z / 2
    return np.flatnonzero(np.concatenate([z, xy, z * sizes[:, :, None] - xy], axis=1).max(axis=2).min(axis=1) >= 0)


@kernel
def _drop_claimed(seeds: Floats, pixels: Ints, gaps: Floats, weight: Floats, tolerance: float, senior: bool) -> int:
    """Move the seeds that another view does not see better to the front, and count them. Ties go to the senior."""
    count, flat = np.uint64(0), weight.ravel()
    for i in range(len(pixels)):
        theirs, ours = flat[pixels[i]], seeds[3, i]
        claimed = (abs(gaps[i]) < tolerance) & ((theirs > ours) | (senior & (theirs == ours)))
        for c in range(4):
            seeds[c, count] = seeds[c, i]
        count += np.uint64(not claimed)
    return int(np.int64(count))


@kernel
def _vote(
    pixels: Ints,
    gaps: Floats,
    m: Floats,
    depth: Floats,
    confidence: Floats,
    weight: Floats,
    image: Pixels,
    tolerance: float,
    votes: np.ndarray,
) -> None:
    stride = np.uint32(depth.shape[1])
    for i in range(len(pixels)):
        if gaps[i] > -_SHELL * tolerance:
            row, column = np.uint32(pixels[i] // stride), np.uint32(pixels[i] % stride)
            vote, w = votes[i], weight[row, column]
            if gaps[i] >= _SHELL * tolerance:
                vote.through += w
            elif abs(gaps[i]) >= tolerance:
                vote.pull += w if gaps[i] > 0 else -w
            elif w > 0:
                x, y, z = np.float32(column), np.float32(row), depth[row, column]
                for c in range(3):
                    vote.position[c] += w * (z * (m[c, 0] * x + m[c, 1] * y + m[c, 2]) + m[c, 3])
                    vote.color[c] += w * np.float32(image[row, column, c])
                vote.weight += w
                vote.support += confidence[row, column]
