"""A picture of a cloud and its cameras from three sides, to judge a run at a glance."""

from collections.abc import Sequence

import cv2
import numpy as np
from PIL import Image, ImageDraw, ImageFont

from equiview.arrays import Floats, Pixels
from equiview.geometry import Camera, invert_poses, make_poses, transform_points, unit
from equiview.scene.upright import level_rotation

_BACKGROUND, _RULE, _LABEL, _CAMERA = (22, 24, 29), (52, 56, 66), (150, 156, 170), (255, 150, 60)
_LOW_COLOR, _HIGH_COLOR = np.array([50, 110, 220]), np.array([170, 240, 210])  # For points without colours.
_LIFTED = (34 + 221 * np.linspace(0, 1, 256) ** 0.95).astype(np.uint8)  # So that black shows on the background.
_SIZE = (1500, 900)
_PANELS = [  # Label; left, top, width and height; degrees round from behind the cameras, and above the horizon.
    ("", (0, 0, 1040, 900), (20, 25)),
    ("top", (1041, 0, 459, 450), (0, 90)),
    ("side", (1041, 451, 459, 449), (90, 0)),
]
_MAX_POINTS = 600_000
_FRUSTUM_PATH = [0, 1, 2, 0, 3, 4, 0, 1, 4, 3, 2]  # One stroke through the apex and the four corners.


def draw_preview(
    points: Floats,
    colors: Pixels | None = None,
    cameras: Sequence[Camera] = (),
    world_from_camera: Floats | None = None,
    up: Floats | None = None,
) -> Image.Image:
    """Draw points (N, 3), leaving out those that are NaN, and cameras with their poses. `up` defaults to +Z."""
    poses = np.zeros((0, 4, 4)) if world_from_camera is None else world_from_camera
    rotation = np.eye(3) if up is None else level_rotation(up, poses)
    shown = np.flatnonzero(np.isfinite(points).all(1))
    shown = shown[np.linspace(0, len(shown) - 1, min(len(shown), _MAX_POINTS)).astype(int)]
    points, poses = points[shown] @ rotation.T, make_poses(rotation, np.zeros(3)) @ poses
    bulk = _bulk(points)
    colors = _height_colors(points, bulk) if colors is None else _LIFTED[colors[shown]]

    subject = np.concatenate([bulk, poses[:, :3, 3]]) if len(bulk) + len(poses) else np.zeros((1, 3))
    centre, radius = (subject.min(0) + subject.max(0)) / 2, float(np.linalg.norm(np.ptp(subject, axis=0))) / 2 or 1.0
    frusta = _frusta(cameras, poses, radius * np.clip(0.25 / np.sqrt(len(poses) + 1), 0.015, 0.06))
    bulk = bulk if len(bulk) else subject
    points, bulk, frusta, subject = ((part - centre) / radius for part in (points, bulk, frusta, subject))
    subject = np.concatenate([subject, frusta.reshape(-1, 3)])

    picture = Image.new("RGB", _SIZE, _RULE)
    for label, (left, top, width, height), angles in _PANELS:
        eye_from_world = _eye(*angles, distance=100.0 if label else 3.0)
        lens, close_up = (_framing(transform_points(eye_from_world, part), width, height) for part in (subject, bulk))
        if not label and 2.5 < close_up.fx / lens.fx < 100:  # Distant cameras are left to the small panels.
            lens = close_up
        panel = _draw_points(transform_points(eye_from_world, points), colors, lens)
        strokes = (16 * lens.project(transform_points(eye_from_world, frusta))).astype(np.int32)
        cv2.polylines(panel, list(strokes), False, _CAMERA, 1, cv2.LINE_AA, shift=4)
        picture.paste(Image.fromarray(panel), (left, top))
        ImageDraw.Draw(picture).text((left + 12, top + 9), label, _LABEL, ImageFont.load_default(15))
    return picture


def _bulk(points: Floats) -> Floats:
    """A sample of the points without the few far ones, which would shrink everything else."""
    sample = points[:: len(points) // 5000 + 1]
    if not len(sample):
        return sample
    distances = np.linalg.norm(sample - np.median(sample, axis=0), axis=1)
    return sample[distances <= 1.6 * np.quantile(distances, 0.85)]


def _height_colors(points: Floats, bulk: Floats) -> Pixels:
    heights = np.interp(points[:, 2], np.quantile(bulk[:, 2], [0, 1]), [0, 1]) if len(bulk) else np.zeros(0)
    return (_LOW_COLOR + heights[:, None] * (_HIGH_COLOR - _LOW_COLOR)).astype(np.uint8)


def _frusta(cameras: Sequence[Camera], poses: Floats, size: float) -> Floats:
    strokes = np.zeros((len(cameras), len(_FRUSTUM_PATH), 3))
    for stroke, camera, pose in zip(strokes, cameras, poses, strict=True):
        corners = camera.rays(np.array([[0, 0], [1, 0], [1, 1], [0, 1]]) * (camera.width, camera.height))
        stroke[:] = transform_points(pose, size * np.vstack([np.zeros(3), unit(corners)]))[_FRUSTUM_PATH]
    return strokes


def _eye(azimuth: float, elevation: float, distance: float) -> Floats:
    """`eye_from_world` for an eye that looks at the origin, along +Y when both angles are 0."""
    a, e = np.radians([azimuth, elevation])
    right, forward = (
        np.array([np.cos(a), np.sin(a), 0]),
        -np.array([np.sin(a) * np.cos(e), -np.cos(a) * np.cos(e), np.sin(e)]),
    )
    return invert_poses(make_poses(np.column_stack([right, np.cross(forward, right), forward]), -distance * forward))


def _framing(subject: Floats, width: int, height: int) -> Camera:
    """The lens with which `subject`, in the eye's frame, just fills the panel."""
    plane = subject[:, :2] / subject[:, 2:]
    focal = 0.92 / max(np.max(np.ptp(plane, axis=0) / (width, height)), 1e-9)
    cx, cy = np.array([width, height]) / 2 - focal * (plane.min(0) + plane.max(0)) / 2
    return Camera(width, height, focal, focal, cx, cy)


def _draw_points(points: Floats, colors: Pixels, lens: Camera) -> Pixels:
    """Dots sized to the cloud's density, the nearest in front."""
    with np.errstate(all="ignore"):
        x, y = lens.project(points).T
    seen = np.flatnonzero((points[:, 2] > 0) & (x >= 0) & (x < lens.width) & (y >= 0) & (y < lens.height))
    seen = seen[np.argsort(points[seen, 2].astype(np.float32))]
    # Each pixel holds the rank by depth of its nearest point, so that growing the dots is an erosion.
    ranks = np.full(lens.height * lens.width, len(seen), np.float32)
    np.minimum.at(ranks, y[seen].astype(int) * lens.width + x[seen].astype(int), np.arange(len(seen), dtype=np.float32))
    dot = int(np.clip(round(0.35 * lens.width / np.sqrt(len(seen) + 1)), 2 if lens.width > 500 else 1, 7))
    shape = cv2.getStructuringElement(cv2.MORPH_ELLIPSE if dot > 3 else cv2.MORPH_RECT, (dot, dot))
    nearest = cv2.erode(ranks.reshape(lens.height, lens.width), shape).astype(np.intp)
    return np.vstack([colors[seen], np.array(_BACKGROUND, np.uint8)]).take(nearest, axis=0)
