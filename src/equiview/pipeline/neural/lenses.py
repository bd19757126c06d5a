"""Lenses from the focal lengths of the views' maps."""

from collections import defaultdict
from collections.abc import Hashable
from statistics import median, median_low

import numpy as np

from equiview.geometry import Camera
from equiview.pipeline.neural.maps import ViewMap

_SAME_ZOOM = 0.15  # Of the logarithm of the focal length, where no metadata says that photos share a lens.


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


def _same_zoom(focals: list[float], own: float) -> list[float]:
    """The group of `own`, when the `focals` near the median are set aside again and again."""
    while True:
        near = np.abs(np.log(np.divide(focals, median_low(focals)))) < _SAME_ZOOM
        if own in (group := np.compress(near, focals).tolist()):
            return group
        focals = np.compress(~near, focals).tolist()
