"""Depth for plain walls, floors and doors, where matching finds nothing, or only noise and reflections."""

from collections.abc import Sequence

import cv2
import numpy as np

from equiview.arrays import Floats
from equiview.parallel import thread_map
from equiview.scene.upright import estimate_up
from equiview.stereo.areas import Area, Sketch, find_areas, find_contrast
from equiview.stereo.pictures import Picture
from equiview.stereo.surface import invert
from equiview.stereo.walls import Wall, find_walls

_CONFIDENCE = 0.08  # So low that a few views which match something else outvote a wall.
_FIRM = 0.4  # Where the matches around it are as good as this, a depth stands, unless it is behind the wall.
_NEAR = 2  # Pixels of parallax within which a depth may be the wall's own.
_OPEN = 0.4  # An area shows a wall if this share of its anchors lies on the wall or, as reflections do, behind it.


def fill_walls(pictures: Sequence[Picture], maps: Sequence[tuple[Floats, Floats]], parallaxes: Sequence[float]) -> None:
    """Write the walls that the views share into their maps of depth and confidence."""
    views, up = range(len(pictures)), estimate_up(np.array([picture.frame.world_from_camera for picture in pictures]))
    found = thread_map(lambda i: find_areas(pictures[i], *maps[i], parallaxes[i], up), views, "Finding plain walls")
    walls = find_walls([sketch for sketch, _ in found], [area for _, areas in found for area in areas])

    def fill(i: int) -> None:
        nearness = _render(walls, *found[i], pictures[i], parallaxes[i])
        if nearness.any():
            _overwrite(*maps[i], nearness, found[i][0], pictures[i], parallaxes[i])

    thread_map(fill, views)


def _render(walls: Sequence[Wall], sketch: Sketch, areas: Sequence[Area], picture: Picture, parallax: float) -> Floats:
    """The inverse depth of the nearest wall that each pixel's area may show, or 0."""
    nearness = np.zeros(picture.image.shape[:2], np.float32)
    for wall in walls:
        if labels := [area.label for area in areas if _may_show(area, wall)]:
            shown = picture.frame.sampled(np.isin(sketch.labels, labels) & wall.shows(wall.extent, sketch.frame))
            own = wall.nearness(picture.frame)
            np.copyto(nearness, own, where=shown & (own > nearness + parallax))
    return nearness


def _may_show(area: Area, wall: Wall) -> bool:
    return bool(np.average(area.gaps(wall.plane) < _NEAR, weights=area.inwardness) > _OPEN)


def _overwrite(
    depth: Floats, confidence: Floats, nearness: Floats, sketch: Sketch, picture: Picture, parallax: float
) -> None:
    """Within an area, only sharp things before the wall keep their depth. Around it, whatever is sharp or before it."""
    gaps = (invert(depth) - nearness) / parallax
    sharp, before = (find_contrast(picture) > 0) & (depth > 0), gaps > 1
    kept = np.where(picture.frame.sampled(sketch.core), sharp & before, sharp | before)
    kept |= (confidence == 1) | ((cv2.blur(confidence, (15, 15)) > _FIRM) & (gaps > -_NEAR))
    filled = (nearness > 0) & ~kept & picture.usable(picture.frame)
    depth[filled], confidence[filled] = 1 / nearness[filled], _CONFIDENCE
