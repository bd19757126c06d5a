"""From the views' maps to a scene like the geometric route's."""

import math
from dataclasses import replace

import cv2
import numpy as np

from equiview.capture import Capture
from equiview.errors import ReconstructionError
from equiview.geometry import Similarity
from equiview.parallel import thread_map
from equiview.pipeline.assemble import build_scene
from equiview.pipeline.depths import depth_ratios, with_given_depths
from equiview.pipeline.neural.maps import ViewMap, resize_depth
from equiview.pipeline.neural.placing import AGREEMENT, agreed_points, in_given_frame, share_lenses
from equiview.placement import Placement
from equiview.scene import Scene, View
from equiview.scene.report import some_of
from equiview.stereo import fuse
from equiview.tracks import Tracks

_DEPTH_PIXELS = 1920 * 1080  # Depth maps are as large as their photos, up to this size.
_LEAST_SHARED_POINTS = 20


def scene_from_maps(capture: Capture, maps: list[ViewMap], sparse: bool, depth_pixels: int | None) -> Scene:
    """The scene of one map per photo. The order of the maps settles ties, so it must come from their content."""
    if not any(view_map.depth.any() for view_map in maps):
        raise ReconstructionError(
            "the network finds no surface in these photos: every pixel is doubtful, masked or on an edge; "
            "check the model, or reconstruct without it"
        )
    moved, warnings = in_given_frame(maps)
    maps = moved or maps
    scene = build_scene(capture, _placement(capture, maps, warnings))
    # Tracks are projections, not matches, so their error is nil and says nothing.
    rows = [replace(row, error=None) for row in scene.report.photos]
    scene = replace(scene, report=replace(scene.report, photos=rows, error=None))
    if sparse:
        return scene

    unit = float(np.median(list(ratios.values()))) if not moved and (ratios := depth_ratios(scene)) else 1.0
    scene = with_given_depths(scene.moved(Similarity(unit, np.eye(3), np.zeros(3))))
    own_map = {view_map.framing.view.photo: view_map for view_map in maps}

    def with_depth(view: View, pixels: int) -> View:
        return _with_depth(view, own_map[view.photo], unit, min(pixels, depth_pixels or _DEPTH_PIXELS))

    # Enlarged maps would only make more points of the same information.
    coarse = thread_map(lambda view: with_depth(view, own_map[view.photo].depth.size), scene.views)
    fused = fuse(replace(scene, views=coarse), tolerance=AGREEMENT)
    views = thread_map(lambda view: with_depth(view, view.camera.width * view.camera.height), scene.views)
    return replace(fused, views=views)


def _placement(capture: Capture, maps: list[ViewMap], warnings: list[str]) -> Placement:
    lenses = share_lenses(maps)
    points, tracks = agreed_points(maps, lenses)
    number = {photo: index for index, photo in enumerate(capture.photos)}
    photo_of = np.array([number[view_map.framing.view.photo] for view_map in maps])
    tracks, map_of = Tracks(photo_of[tracks.view], tracks.point, tracks.xy), np.argsort(photo_of)

    shared = np.bincount(tracks.view, minlength=len(maps))
    if bent := [photo.name for photo, index in zip(capture.photos, map_of, strict=True) if maps[index].focal is None]:
        warnings.append(f"the network's points fit no camera for {some_of(bent)}; do not trust their depth or poses")
    if alone := [
        photo.name for photo, count in zip(capture.photos, shared, strict=True) if count < _LEAST_SHARED_POINTS
    ]:
        warnings.append(f"no other view bears out the depth of {some_of(alone)}, so their poses may be wrong")
    poses = np.array([maps[index].world_from_camera for index in map_of])
    return Placement([lenses[index] for index in map_of], poses, points, tracks, warnings=warnings)


def _with_depth(view: View, view_map: ViewMap, unit: float, pixels: int) -> View:
    """The view with maps of about that many pixels. Depth that it was given prevails."""
    scale = math.sqrt(pixels / (view.camera.width * view.camera.height))
    size = max(1, round(scale * view.camera.width)), max(1, round(scale * view.camera.height))
    depth = resize_depth(view_map.depth, *size) * unit
    confidence = cv2.resize(view_map.confidence, size, interpolation=cv2.INTER_NEAREST_EXACT)
    if (given := view.depth) is not None:
        given = resize_depth(given, *size)
        depth, confidence = np.where(given > 0, given, depth), np.maximum(confidence, given > 0)
    if (mask := view.mask_at(*size)) is not None:
        depth, confidence = depth * mask, confidence * mask
    return replace(view, depth=depth, confidence=np.asarray(confidence, np.float32))
