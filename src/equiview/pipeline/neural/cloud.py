"""From views that carry the network's depth to full-size depth maps and one cloud."""

import math
from collections.abc import Callable
from dataclasses import replace

import cv2
import numpy as np

from equiview.arrays import Floats
from equiview.errors import ReconstructionError
from equiview.pipeline.depths import with_given_depths
from equiview.pipeline.neural.maps import depth_of, resize_depth
from equiview.pipeline.neural.surface import AGREEMENT
from equiview.scene import Scene, View
from equiview.stereo import fuse

_DEPTH_PIXELS = 1920 * 1080  # Depth maps are as large as their photos, up to this size.


def fuse_maps(scene: Scene, depth_pixels: int | None) -> Scene:
    """Each view adds its one map to the cloud. Depth that the user gave prevails."""
    told, most = with_given_depths(scene.without_depth()), depth_pixels or _DEPTH_PIXELS
    both = list(zip(scene.views, told.views, strict=True))
    # Enlarged maps would only make more points of the same information.
    coarse = [_resized(view, given, min(most, depth_of(view).size)) for view, given in both]
    fused = fuse(replace(told, views=coarse), tolerance=AGREEMENT)
    if not len(fused.points):
        raise ReconstructionError("the network's depth maps agree on no surface; check the model, or leave it out")
    views = [_resized(view, given, min(most, view.camera.width * view.camera.height)) for view, given in both]
    return replace(fused, views=views)


def _resized(view: View, told: View, pixels: int) -> View:
    """The view with maps of about that many pixels, which are made on each access so that they take no memory."""
    scale = math.sqrt(pixels / (view.camera.width * view.camera.height))
    size = max(1, round(scale * view.camera.width)), max(1, round(scale * view.camera.height))

    def finished(values: Floats, where_given: Callable[[Floats], Floats | float]) -> Floats:
        if (given := told.depth) is not None:
            given = resize_depth(given, *size)
            values = np.where(given > 0, where_given(given), values)
        return values if (mask := view.mask_at(*size)) is None else values * mask

    def depth() -> Floats:
        return finished(resize_depth(depth_of(view), *size), lambda given: given)

    def confidence() -> Floats:
        assert view.confidence is not None
        enlarged = cv2.resize(view.confidence, size, interpolation=cv2.INTER_NEAREST_EXACT)
        return finished(np.asarray(enlarged, np.float32), lambda _: 1.0)

    return replace(view, depth=depth, confidence=confidence)
