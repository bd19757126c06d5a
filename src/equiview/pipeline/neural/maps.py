"""One view's point map, reduced to what can be trusted: depth, confidence and a focal length."""

from dataclasses import dataclass
from itertools import pairwise, product

import cv2
import numpy as np
from scipy.special import expit

from equiview.arrays import Bools, Floats
from equiview.geometry import Camera, unit
from equiview.pipeline.neural.framing import Framing
from equiview.scene import View
from equiview.sfm.maps import SIDE, cell_centres

_LEAST_CONFIDENCE = 0.1
_DEPTH_STEP = 0.03  # Of the depth, within 3×3 pixels.
_NORMAL_STEP = np.radians(5)
_FOCAL_SAMPLES = 5000
_LEAST_FIT_SHARE = 0.1  # With fewer confident pixels than this, a lens is fitted to the doubtful ones too.
_LARGEST_MISFIT = 0.2  # How far the typical ray may miss its pixel, as a share of the pixel's distance from the centre.
_WINDOW = np.ones((3, 3), np.uint8)


@dataclass(frozen=True, eq=False)
class ViewMap:
    """The maps cover the field of `framing.view`, on the grid of `framing.camera`."""

    framing: Framing
    depth: Floats  # 0 where it is doubtful, masked or on an edge.
    confidence: Floats
    focal: float | None  # In the view's full-size pixels; None if the rays fit no pinhole camera.

    @classmethod
    def from_canvas(cls, framing: Framing, local_points: Floats, logits: Floats) -> "ViewMap":
        """From the network's point map (H, W, 3) and confidence logits (H, W)."""
        points, confidence = framing.from_canvas(local_points, np.nan), expit(framing.from_canvas(logits, -np.inf))
        usable = np.isfinite(points).all(-1) & (points[..., 2] > 0)
        kept = usable & (confidence > _LEAST_CONFIDENCE)
        focal = _fit_focal(framing.camera, points, kept if kept.mean() > _LEAST_FIT_SHARE else usable)
        kept &= ~find_edges(points, kept)
        if (mask := framing.mask()) is not None:
            kept &= mask
        depth, confidence = (np.where(kept, values, 0).astype(np.float32) for values in (points[..., 2], confidence))
        full_size = None if focal is None else focal * framing.view.camera.width / framing.camera.width
        return cls(framing, depth, confidence, full_size)


def coarse_map(framing: Framing, local_points: Floats, logits: Floats) -> Floats:
    """Depth and confidence (2, cells) over the original photo. Where depth is unknown it is typical, and unsure."""
    lens, grid = framing.view.lens, framing.camera
    pixels = grid.project(lens.rays(cell_centres(np.arange(SIDE**2)) * (lens.width, lens.height)))
    column, row = np.clip(pixels, 0, (grid.width - 1, grid.height - 1)).astype(int).T
    depth = framing.from_canvas(local_points[..., 2], np.nan)[row, column].astype(np.float64)
    confidence = expit(framing.from_canvas(logits, -np.inf)[row, column])
    known = np.isfinite(depth) & (depth > 0) & np.isfinite(confidence)
    return np.where(known, [depth, confidence], [[np.median(depth[known]) if known.any() else 1], [0]])


def depth_of(view: View) -> Floats:
    """Of a view that is known to carry a map."""
    assert view.depth is not None
    return view.depth


def find_edges(points: Floats, valid: Bools) -> Bools:
    """Valid pixels at which both depth and normal jump: the skirts that a network hangs between two surfaces.

    A floor seen at a low angle has the first sign alone, and a corner the second.
    """
    depth = points[..., 2]
    farthest, nearest = (
        cv2.dilate(np.where(valid, depth, 0), _WINDOW),
        cv2.erode(np.where(valid, depth, np.inf), _WINDOW),
    )
    steep = farthest - nearest > _DEPTH_STEP * depth

    padded = np.pad(np.where(valid[..., None], points, np.nan), ((1, 1), (1, 1), (0, 0)), constant_values=np.nan)
    up, left, down, right = (_shifted(padded, *step) - points for step in ((0, 1), (1, 0), (2, 1), (1, 2)))
    with np.errstate(invalid="ignore"):
        faces = [np.nan_to_num(unit(np.cross(a, b))) for a, b in pairwise((up, left, down, right, up))]
        normals = unit(np.where(valid[..., None], np.sum(faces, 0), np.nan))
    has_normal = np.isfinite(normals[..., 0]) & normals.any(-1)
    around = np.pad(np.where(has_normal[..., None], normals, np.nan), ((1, 1), (1, 1), (0, 0)), mode="edge")
    own, bent = np.nan_to_num(normals), np.zeros_like(valid)
    for step in product(range(3), repeat=2):
        bent |= np.einsum("ijk,ijk->ij", own, _shifted(around, *step)) < np.cos(_NORMAL_STEP)
    return has_normal & steep & cv2.dilate(bent.view(np.uint8), _WINDOW).view(bool)


def resize_depth(depth: Floats, width: int, height: int) -> Floats:
    """Depth on another grid. Planes stay flat, and nothing is invented across an edge or a hole."""
    nearest = cv2.resize(depth, (width, height), interpolation=cv2.INTER_NEAREST_EXACT)
    known = (depth > 0).astype(np.float32)
    inverse = np.divide(1, depth, out=np.zeros_like(depth), where=depth > 0)
    sums, weights = (cv2.resize(values, (width, height), interpolation=cv2.INTER_LINEAR) for values in (inverse, known))
    smooth = np.divide(weights, sums, out=np.zeros_like(sums), where=sums > 0)
    return np.where(np.abs(smooth - nearest) < _DEPTH_STEP * nearest, smooth, nearest)


def _shifted(padded: Floats, row: int, column: int) -> Floats:
    return padded[row : row + padded.shape[0] - 2, column : column + padded.shape[1] - 2]


def _fit_focal(grid: Camera, points: Floats, usable: Bools) -> float | None:
    """The focal length that best takes each point to its own pixel, in the sense of least distances."""
    rows, columns = (index[:: len(index) // _FOCAL_SAMPLES + 1] for index in np.nonzero(usable))
    pixels = np.column_stack([columns + 0.5 - grid.cx, rows + 0.5 - grid.cy])
    plane = points[rows, columns, :2].astype(np.float64) / points[rows, columns, 2:]
    if not plane.any():
        return None
    misses = np.ones(len(pixels))
    for _ in range(10):
        focal = np.sum(np.sum(pixels * plane, 1) / misses) / np.sum(np.sum(plane * plane, 1) / misses)
        misses = np.maximum(np.linalg.norm(focal * plane - pixels, axis=1), 0.1)
    fits = focal > 0 and np.median(misses) < _LARGEST_MISFIT * np.median(np.linalg.norm(pixels, axis=1))
    return float(focal) if fits else None
