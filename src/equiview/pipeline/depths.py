"""Depth maps that the user gave, checked against the photos."""

from dataclasses import replace
from functools import partial

import numpy as np

from equiview.errors import some_of
from equiview.geometry import invert_poses, transform_points
from equiview.parallel import thread_map
from equiview.scene import Scene, View

_LEAST_POINTS = 8
_TOLERANCE = 0.1  # Of the logarithm of depth.


def depth_ratios(scene: Scene) -> dict[int, float]:
    """For each view whose given depth map has the shape of the scene, how many of its units make one of ours."""
    ratios = {}
    for index, logs in _log_ratios(scene).items():
        if len(logs) >= _LEAST_POINTS and np.median(np.abs(logs - np.median(logs))) < _TOLERANCE:
            ratios[index] = float(np.exp(np.median(logs)))
    return ratios


def with_given_depths(scene: Scene) -> Scene:
    """Hand each view its given depth map, in the scene's unit. Maps that contradict the photos are left out."""
    given = [index for index, view in enumerate(scene.views) if view.photo.depth_file]
    if not given:
        return scene
    ratios, views, warnings = depth_ratios(scene), list(scene.views), list(scene.report.warnings)
    unit = float(np.median(list(ratios.values()))) if ratios else 1.0
    if abs(np.log(unit)) > _TOLERANCE / 2:
        warnings.append(f"the given depths are {unit:.3g} times the scene's, and were scaled to fit; check their unit")
    agreeing = [index for index in ratios if abs(np.log(ratios[index] / unit)) < _TOLERANCE]
    if rejected := [views[index].name for index in given if index not in agreeing]:
        warnings.append(
            f"the photos do not bear out the depth given for {some_of(rejected)}, so it is unused; "
            "depth must be z along the camera's axis, not disparity"
        )
    for index in agreeing:
        views[index] = replace(views[index], depth=partial(_given_depth, views[index], unit))
    return replace(scene, views=views, report=replace(scene.report, warnings=warnings))


def _given_depth(view: View, unit: float = 1.0) -> np.ndarray:
    depth = view.photo.depth()
    assert depth is not None
    width, height = (
        max(1, round(side * depth.shape[1] / view.lens.width)) for side in (view.camera.width, view.camera.height)
    )
    return view.resample(depth, width, height) / unit


def _log_ratios(scene: Scene) -> dict[int, np.ndarray]:
    """The logarithm of given depth over found depth, at the sparse points of each view that has a map."""
    tracks = scene.sparse.tracks

    def compare(index: int) -> np.ndarray:
        view, own = scene.views[index], tracks[tracks.view == index]
        depth = _given_depth(view)
        x, y = (own.xy * depth.shape[::-1] / (view.camera.width, view.camera.height)).astype(int).T
        given = depth[y, x]
        found = transform_points(invert_poses(view.world_from_camera), scene.sparse.points[own.point])[:, 2]
        known = (given > 0) & (found > 0)
        return np.log(given[known] / found[known])

    indices = [index for index, view in enumerate(scene.views) if view.photo.depth_file]
    return dict(zip(indices, thread_map(compare, indices), strict=True)) if indices else {}
