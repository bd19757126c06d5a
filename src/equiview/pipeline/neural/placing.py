"""Cameras and sparse points from the views' maps."""

from collections import defaultdict
from collections.abc import Hashable
from dataclasses import replace
from statistics import median, median_low

import numpy as np

from equiview.arrays import Bools, Floats
from equiview.geometry import (
    Camera,
    Similarity,
    invert_poses,
    nearest_rotations,
    rotation_angles,
    transform_points,
)
from equiview.parallel import thread_map
from equiview.pipeline.neural.maps import ViewMap
from equiview.scene.report import some_of
from equiview.scene.undistort import ideal_camera
from equiview.tracks import Tracks

AGREEMENT = 0.03  # Depths that differ by less than this share are one surface.
_SAME_ZOOM = 0.15  # Of the logarithm of the focal length, where no metadata says that photos share a lens.
_SEEDS = 100_000
_LARGEST_TURN = np.radians(15)


def share_lenses(maps: list[ViewMap]) -> list[Camera]:
    """Each photo's lens: the given one, or else the median of what the network found for its camera."""
    found: dict[Hashable, list[float]] = defaultdict(list)
    for view_map in maps:
        if view_map.focal and not view_map.framing.lens_known:
            found[view_map.framing.view.photo.lens].append(view_map.focal)
    lenses = []
    for view_map in maps:
        view, focals = view_map.framing.view, found[view_map.framing.view.photo.lens]
        if view_map.framing.lens_known or not focals:
            lenses.append(view.lens)
            continue
        if view_map.focal and not view.photo.lens_named:
            focals = _same_zoom(focals, view_map.focal)
        lenses.append(Camera.centred(view.lens.width, view.lens.height, median(focals)))
    return lenses


def in_given_frame(maps: list[ViewMap]) -> tuple[list[ViewMap] | None, list[str]]:
    """The maps in the frame of the given poses, which replace the network's; None if those fix no frame. Warnings."""
    priors = [view_map.framing.view.photo.world_from_camera for view_map in maps]
    posed = [view_map for view_map, prior in zip(maps, priors, strict=True) if prior is not None]
    given = np.array([prior for prior in priors if prior is not None]).reshape(-1, 4, 4)
    if len(np.unique(given[:, :3, 3], axis=0)) < 2:
        return None, []
    found = np.array([view_map.world_from_camera for view_map in posed])
    # Centres alone would leave the turn about a straight path open.
    rotation = nearest_rotations(np.sum(given[:, :3, :3] @ found[:, :3, :3].mT, 0))
    spreads = [np.linalg.norm(poses[:, :3, 3].std(0)) for poses in (given, found)]
    scale = float(spreads[0] / spreads[1]) if spreads[1] else 1.0
    motion = Similarity(scale, rotation, given[:, :3, 3].mean(0) - scale * rotation @ found[:, :3, 3].mean(0))

    turns = rotation_angles(given[:, :3, :3].mT @ rotation @ found[:, :3, :3])
    odd = sorted(m.framing.view.name for m, turn in zip(posed, turns, strict=True) if turn > _LARGEST_TURN)
    moved = [
        replace(
            m, world_from_camera=motion.poses(m.world_from_camera) if prior is None else prior, depth=m.depth * scale
        )
        for m, prior in zip(maps, priors, strict=True)
    ]
    return moved, [f"the network disagrees with the given poses of {some_of(odd)}; they were kept"] if odd else []


def agreed_points(maps: list[ViewMap], lenses: list[Camera]) -> tuple[Floats, Tracks]:
    """A sample of the surface on which two views or more agree, and where it appears in their photos."""
    grids = [ideal_camera(lens).resized(*m.depth.shape[::-1]) for m, lens in zip(maps, lenses, strict=True)]
    seeds = [_seeds(view_map, grid, _SEEDS / len(maps)) for view_map, grid in zip(maps, grids, strict=True)]
    points, owner = np.concatenate(seeds), np.repeat(np.arange(len(maps)), [len(own) for own in seeds])

    def local(index: int, some: Floats) -> Floats:
        return transform_points(invert_poses(maps[index].world_from_camera), some)

    seen = np.array(thread_map(lambda i: _on_surface(maps[i].depth, grids[i], local(i, points)), range(len(maps))))
    kept = (seen.sum(0) >= 2) & (seen.argmax(0) == owner)  # Each piece of surface is sampled by one view.
    points, seen = points[kept], seen[:, kept]
    xy = [lens.project(local(index, points[seen[index]])) for index, lens in enumerate(lenses)]
    view, point = np.nonzero(seen)
    return points, Tracks(view, point, np.concatenate(xy))


def _same_zoom(focals: list[float], own: float) -> list[float]:
    """The group of `own`, when the `focals` near the median are set aside again and again."""
    while True:
        near = np.abs(np.log(np.divide(focals, median_low(focals)))) < _SAME_ZOOM
        if own in (group := np.compress(near, focals).tolist()):
            return group
        focals = np.compress(~near, focals).tolist()


def _seeds(view_map: ViewMap, grid: Camera, count: float) -> Floats:
    step = max(1, round(np.sqrt(view_map.depth.size / count)))
    depth, pixels = (values[step // 2 :: step, step // 2 :: step] for values in (view_map.depth, grid.pixel_centres()))
    return transform_points(view_map.world_from_camera, grid.rays(pixels[depth > 0]) * depth[depth > 0, None])


def _on_surface(depth: Floats, grid: Camera, points_camera: Floats) -> Bools:
    seen = points_camera[:, 2] > 0
    pixels = grid.project(points_camera[seen])
    inside = np.all((pixels >= 0) & (pixels < (grid.width, grid.height)), axis=1)
    seen[seen] = inside
    x, y = pixels[inside].astype(int).T
    seen[seen] = np.abs(depth[y, x] / points_camera[seen, 2] - 1) < AGREEMENT
    return seen
