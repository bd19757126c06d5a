"""The network's depth, brought into a placed scene: in each view's own pixels, and in agreement with its points."""

from dataclasses import replace

import numpy as np

from equiview.arrays import Bools, Ints
from equiview.errors import ReconstructionError, some_of
from equiview.geometry import invert_poses, transform_points
from equiview.parallel import thread_map
from equiview.pipeline.neural.maps import ViewMap, depth_of
from equiview.pipeline.neural.rescaling import rescaled
from equiview.pipeline.neural.surface import with_agreed_points
from equiview.scene import Scene, View
from equiview.tracks import group_rows

_LEAST_SHARED_POINTS = 20


def with_maps(scene: Scene, maps: list[ViewMap], map_of_view: Ints) -> Scene:
    """Give each view its map. Their order settles ties, so it must come from their content."""
    tracks = scene.sparse.tracks
    rows, starts = group_rows(tracks.view, len(scene.views))
    tracked = np.diff(starts) > 0

    def fit(index: int) -> View | None:
        view = _in_own_pixels(scene.views[index], maps[map_of_view[index]])
        seen = tracks[rows[starts[index] : starts[index + 1]]]
        local = transform_points(invert_poses(view.world_from_camera), scene.sparse.points[seen.point])
        depth = rescaled(depth_of(view), seen.xy / (view.camera.width, view.camera.height), local[:, 2])
        return None if depth is None else replace(view, depth=depth)

    fitted = thread_map(fit, range(len(scene.views)), "Fitting depth")
    refuted = np.array([view is None or not depth_of(view).any() for view in fitted]) & tracked
    if refuted.sum() > tracked.sum() / 2:
        return _warned(scene, "the photos do not bear out the network's depth, so depth comes from them alone")
    if not any(view and depth_of(view).any() for view in fitted):
        raise ReconstructionError(
            "the network finds no surface in these photos: every pixel is doubtful, masked or on an edge; "
            "check the model, or reconstruct without it"
        )
    nothing = np.zeros((2, 2), np.float32)
    views = [
        new or replace(old, depth=nothing, confidence=nothing) for new, old in zip(fitted, scene.views, strict=True)
    ]
    scene = with_agreed_points(replace(scene, views=views), ~tracked, np.argsort(map_of_view, kind="stable"))

    bent = np.array([maps[index].focal is None for index in map_of_view])
    alone = np.bincount(scene.sparse.tracks.view, minlength=len(views)) < _LEAST_SHARED_POINTS
    return _warned(
        scene,
        *_naming(views, refuted, "the photos do not bear out the network's depth for {}, so it is left out"),
        *_naming(
            views, bent & ~tracked, "the network's points fit no camera for {}; do not trust their depth or poses"
        ),
        *_naming(views, alone & ~tracked, "no other view bears out the depth of {}, so their poses may be wrong"),
    )


def _in_own_pixels(view: View, view_map: ViewMap) -> View:
    """A given lens was undone before the network ran; one that was found since is undone now."""
    depth, confidence = view_map.depth, view_map.confidence
    if not view_map.framing.view.photo.camera:
        shrink = depth.shape[1] / view.lens.width, depth.shape[0] / view.lens.height
        size = max(1, round(shrink[0] * view.camera.width)), max(1, round(shrink[1] * view.camera.height))
        depth, confidence = view.resample(depth, *size), view.resample(confidence, *size)
    return replace(view, depth=depth, confidence=confidence)


def _naming(views: list[View], which: Bools, message: str) -> list[str]:
    return [message.format(some_of(sorted(views[i].name for i in np.flatnonzero(which))))] if which.any() else []


def _warned(scene: Scene, *warnings: str) -> Scene:
    return replace(scene, report=replace(scene.report, warnings=[*scene.report.warnings, *warnings]))
