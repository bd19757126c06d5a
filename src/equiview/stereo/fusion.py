"""One cloud from many depth maps.

Each piece of surface belongs to the view that sees it best. That view's pixel becomes a point, which is averaged with
all the views that agree with it, and dropped if more of them see through it.
"""

from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from equiview.arrays import Floats, Ints, Pixels
from equiview.errors import InputError
from equiview.geometry import transform_points
from equiview.parallel import kernel, thread_map
from equiview.scene import Scene, View
from equiview.stereo.frames import Frame, content_order
from equiview.stereo.surface import invert, surface_normals

_PROBES = 400  # Pixels of each view that find out which other views overlap it.
_SHELL = 4  # A point this many tolerances behind another view's surface doubles it; deeper, it is merely hidden.


@dataclass(frozen=True, eq=False)
class _Sheet:
    """One view's share of the surface."""

    frame: Frame
    depth: Floats
    weight: Floats  # Confidence times pixels per unit of area; 0 for pixels that take no part.
    image: Pixels
    view: View


def fuse(scene: Scene, tolerance: float = 0.01, min_views: int = 1) -> Scene:
    """The scene with its views' depth maps merged into one cloud, with colours, normals and confidence.

    Depths that differ by less than the fraction `tolerance` are one surface, and a point needs `min_views` such views.
    Pixels that are masked, or whose depth or confidence is 0, take no part.
    """
    views = [scene.views[i] for i in content_order(scene.views)]
    sheets = [sheet for sheet in thread_map(_sheet, views) if sheet is not None]
    if not sheets:
        raise InputError("no view has a depth map to fuse")
    projections = np.array([sheet.frame.pixel_from_world for sheet in sheets])
    own_points = partial(_own_points, sheets, projections, tolerance, min_views)
    parts = thread_map(own_points, range(len(sheets)), "Fusing depth")
    points, colors, normals, confidence = (np.concatenate(column) for column in zip(*parts, strict=True))
    return replace(scene, points=points, colors=colors, normals=normals, confidence=confidence)


def _sheet(view: View) -> _Sheet | None:
    depth, confidence = view.depth, view.confidence
    if depth is None:
        return None
    frame = Frame(view.camera.resized(depth.shape[1], depth.shape[0]), view.world_from_camera)
    _, weight = surface_normals(frame, invert(depth))
    for factor in (confidence, view.mask_at(*frame.size)):
        if factor is not None:
            weight *= factor
    return _Sheet(frame, np.ascontiguousarray(depth, np.float32), weight, view.image_at(*frame.size), view)


def _own_points(
    sheets: list[_Sheet], projections: Floats, tolerance: float, min_views: int, index: int
) -> tuple[Floats, Pixels, Floats, Floats]:
    sheet = sheets[index]
    nearness, world_from_pixel = invert(sheet.depth), sheet.frame.world_from_pixel
    rows, columns = np.nonzero(sheet.weight > 0)
    seeds = np.stack([columns, rows, nearness[rows, columns], sheet.weight[rows, columns]], axis=1, dtype=np.float32)
    transfers = projections @ world_from_pixel
    others = [other for other in _overlapping(seeds, sheets, transfers, tolerance) if other != index]

    forward, backward = transfers.astype(np.float32), np.linalg.inv(transfers).astype(np.float32)
    for other in others:
        seeds = _unclaimed(seeds, forward[other], sheets[other].depth, sheets[other].weight, tolerance, other < index)
    sums = np.zeros((len(seeds), 10), np.float32)
    for other in (index, *others):
        maps = sheets[other].depth, sheets[other].weight, sheets[other].image
        _gather(seeds, forward[other], backward[other], *maps, tolerance, sums)

    weight, agreeing, opposed = sums[:, 7], sums[:, 8], sums[:, 9]
    kept = (agreeing >= min_views) & (weight > opposed)
    mean = sums[kept, :7] / weight[kept, None]
    columns, rows = seeds[kept, :2].astype(np.intp).T
    normals = surface_normals(sheet.frame, nearness)[0][:, rows, columns].T @ sheet.frame.world_from_camera[:3, :3].T
    own_confidence = sheet.view.confidence
    confidence = (weight / (weight + opposed) * agreeing / (agreeing + 1))[kept]
    if own_confidence is not None:
        confidence *= own_confidence[rows, columns]
    points = transform_points(world_from_pixel, mean[:, :3].astype(np.float64))
    return points, np.rint(mean[:, 4:]).astype(np.uint8), normals.astype(np.float32), confidence


def _overlapping(seeds: Floats, sheets: list[_Sheet], transfers: Floats, tolerance: float) -> Ints:
    """The views that see any of a sample of `seeds`, or see through it, those that see most coming first."""
    probes = np.ascontiguousarray(seeds[:: len(seeds) // _PROBES + 1])
    counts = np.array(
        [
            _count_seen(probes, transfer, sheet.depth, tolerance)
            for transfer, sheet in zip(transfers.astype(np.float32), sheets, strict=True)
        ]
    )
    return np.argsort(-counts, kind="stable")[: np.count_nonzero(counts)]


@kernel
def _meet(x: float, y: float, nearness: float, m: Floats, depth: Floats) -> tuple[int, int, float]:
    """The pixel at which another view sees a point, and by what fraction its surface lies beyond; NaN if unseen."""
    ratio = m[2, 0] * x + m[2, 1] * y + m[2, 2] + m[2, 3] * nearness
    u = (m[0, 0] * x + m[0, 1] * y + m[0, 2] + m[0, 3] * nearness) / ratio + np.float32(0.5)
    v = (m[1, 0] * x + m[1, 1] * y + m[1, 2] + m[1, 3] * nearness) / ratio + np.float32(0.5)
    if ratio > 0 and 0 <= u < depth.shape[1] and 0 <= v < depth.shape[0]:
        return int(v), int(u), depth[int(v), int(u)] * nearness / ratio - 1
    return 0, 0, np.nan


@kernel
def _count_seen(seeds: Floats, forward: Floats, depth: Floats, tolerance: float) -> int:
    count = 0
    for i in range(len(seeds)):
        count += _meet(seeds[i, 0], seeds[i, 1], seeds[i, 2], forward, depth)[2] > -_SHELL * tolerance
    return count


@kernel
def _unclaimed(seeds: Floats, forward: Floats, depth: Floats, weight: Floats, tolerance: float, senior: bool) -> Floats:
    """Those `seeds` (column, row, inverse depth, weight) that another view does not see better. Works in place."""
    count = 0
    for i in range(len(seeds)):
        row, column, gap = _meet(seeds[i, 0], seeds[i, 1], seeds[i, 2], forward, depth)
        better = (weight[row, column] > seeds[i, 3]) | (senior & (weight[row, column] == seeds[i, 3]))
        for c in range(4):
            seeds[count, c] = seeds[i, c]
        count += 1 - ((abs(gap) < tolerance) & better)
    return seeds[:count]


@kernel
def _gather(
    seeds: Floats,
    forward: Floats,
    m: Floats,
    depth: Floats,
    weight: Floats,
    image: Pixels,
    tolerance: float,
    sums: Floats,
) -> None:
    """Add one view's vote: weighted position and colour, the weight and a count if it agrees, or else its weight."""
    for i in range(len(seeds)):
        row, column, gap = _meet(seeds[i, 0], seeds[i, 1], seeds[i, 2], forward, depth)
        w = weight[row, column]
        if abs(gap) < tolerance and w > 0:
            for c in range(3):
                sums[i, c] += w * (depth[row, column] * (m[c, 0] * column + m[c, 1] * row + m[c, 2]) + m[c, 3])
                sums[i, 4 + c] += w * image[row, column, c]
            sums[i, 7] += w
            sums[i, 8] += 1
        elif gap > -_SHELL * tolerance:
            sums[i, 9] += w
