"""Sky and blank backgrounds, which are no surfaces but would borrow the depth of whatever stands before them.

Images are RGB. `evidence` is how surely, from 0 to 1, each pixel's match comes from texture.
"""

import cv2
import numpy as np

from equiview.arrays import Bools, Floats, Ints, Pixels
from equiview.geometry import unit
from equiview.stereo.frames import Frame

_EVEN = 8  # The most by which a colour varies within 3 × 3 pixels of a backdrop.
_BLACK = 14
_CLIPPED = 240
_LEAST_AREA = 0.002  # Of the picture.
_SKY_EVIDENCE = 0.15
_BLANK_SCORE = 0.35  # The mean of evidence and agreement below which an area is blank.
_ALL_ROUND = 0.8  # The share of the picture's border that only a backdrop takes up.
_HORIZON = -0.1  # The sine of the lowest elevation of sky, with room for an error in which way is up.
_FRINGE = np.ones((5, 5), np.uint8)  # The pixels near a silhouette mix both sides.


def find_clipped(image: Pixels, evidence: Floats) -> Bools:
    """Blackness, and overexposed sky: even areas with all the blue there is that reach the border and match nothing."""
    red, green, blue = cv2.split(cv2.GaussianBlur(image, (3, 3), 0))
    labels, sky = _open_areas((_variation(blue) <= _EVEN) & (blue >= _CLIPPED))
    sky &= _means(evidence, labels) < _SKY_EVIDENCE
    black = cv2.morphologyEx((cv2.max(cv2.max(red, green), blue) <= _BLACK).view(np.uint8), cv2.MORPH_OPEN, _FRINGE)
    return cv2.dilate((sky[labels] | (black > 0)).view(np.uint8), _FRINGE).view(bool)


def find_blank(image: Pixels, evidence: Floats, agreed: Bools) -> Bools:
    """Even areas of any colour that reach the border, and on whose depth the views mostly do not agree."""
    labels, blank = _open_areas(_variation(cv2.GaussianBlur(image, (3, 3), 0)).max(axis=2) <= _EVEN)
    blank &= _means((evidence + agreed) / 2, labels) < _BLANK_SCORE
    return cv2.dilate(blank[labels].view(np.uint8), _FRINGE).view(bool)


def is_backdrop(area: Bools, image: Pixels, frame: Frame, up: Floats) -> bool:
    """Whether an even area surrounds the subject, or looks like sky: above the horizon, and blue or the brightest."""
    at_border = _border(area).mean()
    if at_border == 0 or at_border > _ALL_ROUND:
        return bool(at_border)
    rows, columns = (axis[::16] for axis in np.nonzero(area))
    rays = unit(frame.camera.rays(np.column_stack([columns, rows]) + 0.5)) @ frame.world_from_camera[:3, :3].T
    if np.quantile(rays @ up, 0.1) < _HORIZON:
        return False
    red, _, blue = np.median(image[rows, columns], axis=0)
    return bool(blue > 1.2 * red or blue > np.quantile(image[..., 2][~area], 0.8))


def _border(values: np.ndarray) -> np.ndarray:
    return np.concatenate([values[0], values[-1], values[:, 0], values[:, -1]])


def _variation(image: np.ndarray) -> np.ndarray:
    return cv2.morphologyEx(image, cv2.MORPH_GRADIENT, np.ones((3, 3), np.uint8))


def _open_areas(chosen: Bools) -> tuple[Ints, Bools]:
    """Labels for the connected areas of `chosen`, and which of those areas are large and reach the border."""
    count, labels, stats, _ = cv2.connectedComponentsWithStats(chosen.view(np.uint8), connectivity=4)
    at_border = np.zeros(count, bool)
    at_border[_border(labels)] = True
    at_border[0] = False
    return np.asarray(labels, np.intp), at_border & (stats[:, cv2.CC_STAT_AREA] >= _LEAST_AREA * labels.size)


def _means(values: np.ndarray, labels: Ints) -> Floats:
    return np.bincount(labels.ravel(), values.ravel()) / np.maximum(1, np.bincount(labels.ravel()))
