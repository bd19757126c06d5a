"""The plain areas of a view that matching left unsettled, and the well matched pixels in and around them."""

from dataclasses import dataclass

import cv2
import numpy as np

from equiview.arrays import Bools, Floats, Pixels
from equiview.geometry import transform_points
from equiview.stereo.backdrop import find_clipped, is_backdrop
from equiview.stereo.frames import Frame
from equiview.stereo.pictures import Picture
from equiview.stereo.sighting import seeds_where
from equiview.stereo.surface import invert

_PIXELS = 75_000  # The size at which areas are outlined.
_EVEN = 3.5  # The steepest change of colour within an area, in levels per pixel.
_LEAST_SIZE = 0.004  # Of the picture, so that labels fit in a byte.
_SETTLED = 0.33  # The mean confidence at which an area is left as it is.
_RIM = 6  # Pixels around an area that count as its own.
_SHARP = 1.6  # The least change of brightness per pixel that pins a depth.
_BOLD = 8, 3  # The change at which a pixel objects to a wall as much as it could support one, and the most times that.
_SURROUND = 21, 21
_FEWEST_ANCHORS, _MOST_ANCHORS = 40, 300


@dataclass(frozen=True, eq=False)
class Area:
    """A stretch of even colour. Its anchors are the sharp pixels with a depth: its outline, and marks such as seams."""

    sketch: "Sketch"
    label: int
    size: float  # Its share of the picture.
    pixels: Floats  # (anchors, 2) in the sketch.
    points: Floats  # (anchors, 3) in the world.
    precision: Floats  # Pixels of parallax per relative change of depth.
    boldness: Floats  # How surely it rules out a wall in front of it. A faint anchor may be a reflection.
    inwardness: Floats  # Near 1 for a mark, which lies on the surface, and 0 on the outline, which may not.

    def gaps(self, plane: Floats) -> Floats:
        """How many pixels of parallax each anchor lies in front of a plane, whose equation has four terms."""
        return (self.points @ plane[:3] + plane[3]) / (self.sketch.frame.centre @ plane[:3] + plane[3]) * self.precision

    def spanned_by(self, chosen: Bools) -> bool:
        """Whether those anchors enclose this area, and not mainly something else that stands before it."""
        labels = self.sketch.labels
        return bool(np.mean(labels[hull_mask(self.pixels[chosen], labels.shape)] == self.label) > 0.4)


@dataclass(frozen=True, eq=False)
class Sketch:
    """A small picture of a view's areas."""

    frame: Frame
    labels: Pixels  # Of each area with its rim; 0 elsewhere.
    core: Bools  # The areas without their rims.
    depth: Floats  # What matching found outside them.


def find_areas(
    picture: Picture, depth: Floats, confidence: Floats, parallax: float, up: Floats
) -> tuple[Sketch, list[Area]]:
    frame = picture.frame.shrunk(_PIXELS)
    small_depth = frame.sampled(depth)
    cores = (
        _unsettled(picture, frame, frame.sampled(confidence), up) if parallax else np.zeros(small_depth.shape, np.uint8)
    )
    if not cores.any():
        return Sketch(frame, cores, cores > 0, small_depth), []
    distance, nearest = cv2.distanceTransformWithLabels(
        (cores == 0).view(np.uint8), cv2.DIST_L2, 3, labelType=cv2.DIST_LABEL_PIXEL
    )
    labels = cores[cores > 0][nearest - 1] * (distance < _RIM)
    sketch = Sketch(frame, labels, cores > 0, small_depth * (labels == 0))

    contrast, owners = find_contrast(picture), picture.frame.sampled(labels)
    surrounded = picture.frame.sampled(cv2.blur(sketch.core.astype(np.float32), _SURROUND))
    seeds = seeds_where((contrast > 0) & (depth > 0) & (owners > 0), invert(depth), contrast, surrounded, owners)
    areas = []
    for label in np.flatnonzero(np.bincount(seeds[-1].astype(np.intp)) >= _FEWEST_ANCHORS):
        anchors = np.random.default_rng(0).permutation(seeds[:-1, seeds[-1] == label].T)[:_MOST_ANCHORS]
        x, y, nearness, change, inside = anchors.T.astype(np.float64)
        points = transform_points(
            picture.frame.world_from_pixel, np.column_stack([x, y, np.ones_like(x)]) / nearness[:, None]
        )
        pixels, size = anchors[:, :2] * frame.size / picture.frame.size, float(np.mean(labels == label))
        boldness = np.minimum(change / _BOLD[0], _BOLD[1])
        areas.append(Area(sketch, int(label), size, pixels, points, nearness / parallax, boldness, inside**4 + 1e-4))
    return sketch, areas


def find_contrast(picture: Picture) -> Floats:
    """The change of brightness per pixel where it is enough to pin a depth, and 0 elsewhere."""
    change: np.ndarray = cv2.blur(cv2.magnitude(*_slopes(picture.gray(picture.frame))), (3, 3))
    return change * (change > _SHARP)


def hull_mask(points: Floats, shape: tuple[int, ...]) -> Bools:
    return cv2.fillConvexPoly(np.zeros(shape, np.uint8), cv2.convexHull(points.astype(np.int32)), 1).view(bool)


def _unsettled(picture: Picture, frame: Frame, confidence: Floats, up: Floats) -> Pixels:
    """Labels from 1 for the large areas of even colour that matched poorly and are no backdrop."""
    colors = picture.colors(frame)
    across, down = _slopes(colors.astype(np.float32))
    even = (across * across + down * down) @ np.ones(3, np.float32) < _EVEN**2
    even &= picture.usable(frame) & ~find_clipped(colors, np.zeros(even.shape))
    apart = cv2.erode(even.view(np.uint8), np.ones((2, 2), np.uint8))
    _, parts, stats, _ = cv2.connectedComponentsWithStats(apart, connectivity=4)
    labels = np.zeros(even.shape, np.uint8)
    for label, part in enumerate(1 + np.flatnonzero(stats[1:, cv2.CC_STAT_AREA] > _LEAST_SIZE * even.size), 1):
        area = parts == part
        if confidence[area].mean() < _SETTLED and not is_backdrop(area, colors, frame, up):
            labels[area] = label
    return labels


def _slopes(image: Floats) -> tuple[np.ndarray, np.ndarray]:
    smooth = cv2.GaussianBlur(image, (0, 0), 1)
    return cv2.Sobel(smooth, -1, 1, 0, scale=1 / 8), cv2.Sobel(smooth, -1, 0, 1, scale=1 / 8)
