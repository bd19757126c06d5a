"""Sparse points for the views that have no tracks, from the surface on which their depth maps agree with others."""

from dataclasses import replace

import numpy as np
from scipy.spatial import KDTree

from equiview.arrays import Bools, Floats, Ints
from equiview.geometry import invert_poses, transform_points
from equiview.parallel import thread_map
from equiview.pipeline.neural.maps import depth_of
from equiview.scene import Scene, SparsePoints, View
from equiview.tracks import Tracks

AGREEMENT = 0.03  # Depths that differ by less than this share are one surface.
_SEEDS, _SEEDS_PER_VIEW = 100_000, 2000  # For all views together, and for each where others have tracks.
_NEIGHBOURS = 32


def with_agreed_points(scene: Scene, bare: Bools, order: Ints) -> Scene:
    """Add a sample of what the `bare` views see. Its tracks are projections, so the report's errors leave them out."""
    if not bare.any():
        return scene
    views = [scene.views[index] for index in order]
    count = _SEEDS / len(views) if bare.all() else min(_SEEDS / len(views), _SEEDS_PER_VIEW)
    looks = np.array([_look(view) for view in views])
    nearest = KDTree(looks).query(looks, list(range(1, min(_NEIGHBOURS, len(views)) + 1)))[1]

    def sample(own: int) -> SparsePoints:
        points, colors = _seeds(views[own], count)
        others = np.union1d(nearest[own], own)
        seen, xy = map(np.array, zip(*(_on_surface(views[other], points) for other in others), strict=True))
        # Each piece of surface is sampled by one view: the first bare one that sees it.
        kept = (seen.sum(0) >= 2) & ~seen[(others < own) & bare[order[others]]].any(0)
        point, view = np.nonzero(seen[:, kept].T)
        return SparsePoints(points[kept], colors[kept], Tracks(order[others[view]], point, xy[:, kept][view, point]))

    sparse = SparsePoints.stacked([scene.sparse, *thread_map(sample, np.flatnonzero(bare[order]).tolist())])
    counts = iter(np.bincount(sparse.tracks.view, minlength=len(views)).tolist())
    rows = [replace(row, points=next(counts)) if row.status == "placed" else row for row in scene.report.photos]
    report = replace(scene.report, photos=rows)
    return replace(scene, points=sparse.points, colors=sparse.colors, sparse=sparse, report=report)


def _look(view: View) -> Floats:
    """Where a view stands, and the place that it looks at."""
    depth = depth_of(view)
    distance = np.median(known) if len(known := depth[::8, ::8][depth[::8, ::8] > 0]) else 0
    return transform_points(view.world_from_camera, np.array([[0, 0, 0], [0, 0, distance]])).ravel()


def _seeds(view: View, count: float) -> tuple[Floats, np.ndarray]:
    """About `count` points on a grid over the view's surface, and their colours."""
    depth = depth_of(view)
    height, width = depth.shape
    step = max(1, round(np.sqrt(depth.size / count)))
    row, column = (step * index + step // 2 for index in np.nonzero(depth[step // 2 :: step, step // 2 :: step]))
    local = view.camera.resized(width, height).rays(np.column_stack([column, row]) + 0.5) * depth[row, column, None]
    return transform_points(view.world_from_camera, local), view.image_at(width, height)[row, column]


def _on_surface(view: View, points: Floats) -> tuple[Bools, Floats]:
    """Which points lie on the view's surface, and where all appear in its image."""
    depth = depth_of(view)
    local = transform_points(invert_poses(view.world_from_camera), points)
    local[:, 2] = np.maximum(local[:, 2], 1e-12)
    xy = view.camera.project(local)
    places = xy / (view.camera.width, view.camera.height)
    seen = np.all((places > 0) & (places < 1), axis=1)
    column, row = (places[seen] * depth.shape[::-1]).astype(int).T
    seen[seen] = np.abs(depth[row, column] / local[seen, 2] - 1) < AGREEMENT
    return seen, xy
