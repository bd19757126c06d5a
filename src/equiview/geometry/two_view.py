"""What two views say about each other. PoseLib does the sampling; its fixed seed makes every fit repeatable."""

from dataclasses import dataclass

import cv2
import numpy as np
import poselib
from scipy import linalg

from equiview.arrays import Bools, Floats
from equiview.geometry.transforms import nearest_rotations, unit
from equiview.tracks import rank_within

LEAST_MATCHES = 12
TOLERANCE = 1.5  # How far a match may miss its model, in units of its noise.
IDEAL_CAMERA = {"model": "SIMPLE_PINHOLE", "width": 1, "height": 1, "params": [1.0, 0.0, 0.0]}
_SAMPLE = 200  # Matches that a model is fitted to; all are then judged by it.
_GRID = 12
_POLISH = {"max_iterations": 10}


@dataclass(frozen=True, eq=False)
class Epipolar:
    """The geometry of two views whose lenses are unknown."""

    fundamental: Floats  # (3, 3), with secondᵀ F first = 0
    covariance: Floats  # (9, 9), of its entries
    inliers: Bools
    # Present if it explains the matches alone: the scene is a plane, or the camera only turned. F then means little.
    homography: Floats | None

    @property
    def flat(self) -> bool:
        return self.homography is not None


@dataclass(frozen=True, eq=False)
class Motion:
    """`second = rotation @ first + translation`, where the translation has length 1, or 0 if the camera only turned."""

    rotation: Floats
    translation: Floats


def fit_epipolar(first: Floats, second: Floats, noise: float) -> Epipolar | None:
    """The geometry that explains most matches between pixels (M, 2), or None when too few agree."""
    if len(first) < LEAST_MATCHES:
        return None
    voters = _spread(first)
    a, b = _sample(first[voters]), _sample(second[voters])
    options = {"max_epipolar_error": TOLERANCE * noise, "min_iterations": 20, "max_iterations": 1000}
    fundamental, _ = poselib.estimate_fundamental(a, b, options, _POLISH)

    def agreeing() -> Bools:
        return epipolar_errors(fundamental, _homogeneous(first), _homogeneous(second)) < TOLERANCE * noise

    inliers = agreeing()
    fundamental, _ = poselib.refine_fundamental(_sample(first[inliers]), _sample(second[inliers]), fundamental, _POLISH)
    inliers = agreeing()
    if inliers.sum() < max(LEAST_MATCHES, 0.25 * len(first)):
        return None
    first, second = _sample(first[inliers]), _sample(second[inliers])
    covariance = _covariance(fundamental, _homogeneous(first), _homogeneous(second)) * noise**2
    homography, share = _homography(first, second, noise)
    return Epipolar(fundamental, covariance, inliers, homography if share > 0.9 else None)


def fit_turn(first: Floats, second: Floats, noise: float) -> Floats | None:
    """The rotation that maps most rays (M, 3) onto their matches to within `noise`, if there is one."""
    first, second = unit(_sample(first)), unit(_sample(second))
    weight = np.ones(len(first))
    for _ in range(2):
        rotation = nearest_rotations((second.T * weight) @ first)
        misses = np.linalg.norm(second - first @ rotation.T, axis=1)
        weight = 1 / (misses**2 + misses.mean() ** 2 + 1e-20)
    return rotation if np.mean(misses < noise) > 0.8 else None


def fit_motions(first: Floats, second: Floats, noise: float, flat: bool) -> list[Motion]:
    """The motions that could explain matching rays (M, 3) at depth 1: one as a rule, but a plane allows two."""
    first, second = _sample(first), _sample(second)
    if (turn := fit_turn(first, second, noise)) is not None:
        return [Motion(turn, np.zeros(3))]
    options = {"max_epipolar_error": TOLERANCE * noise, "min_iterations": 20, "max_iterations": 200}
    pose, _ = poselib.estimate_relative_pose(first[:, :2], second[:, :2], IDEAL_CAMERA, IDEAL_CAMERA, options, _POLISH)
    motions = [Motion(pose.R, unit(pose.t))]
    if flat:
        homography = _homography(first[:, :2], second[:, :2], noise)[0]
        _, rotations, translations, normals = cv2.decomposeHomographyMat(homography, np.eye(3))
        for rotation, translation, normal in zip(rotations, translations, normals, strict=True):
            rival = Motion(np.asarray(rotation, float), unit(np.asarray(translation[:, 0], float)))
            if np.mean(first @ normal > 0) > 0.95 and rival.translation @ motions[0].translation < 0.95:
                motions.append(rival)
    return motions


def rotation_covariance(motion: Motion, first: Floats, second: Floats) -> Floats:
    """Of a small turn applied after the motion's rotation, for matching rays (M, 3) at depth 1 with unit noise."""
    if not motion.translation.any():
        return np.eye(3) / len(first)
    first, second = _sample(first), _sample(second)
    turned, slopes = first @ motion.rotation.T, _slopes(essential(motion.rotation, motion.translation), first, second)
    jacobian = np.hstack([np.cross(turned, np.cross(second, motion.translation)), np.cross(turned, second)])
    information = (jacobian.T / slopes**2) @ jacobian
    information[3:, 3:] += information.trace() * np.outer(
        motion.translation, motion.translation
    )  # Its length is fixed.
    return np.linalg.inv(information + 1e-12 * information.trace() * np.eye(6))[:3, :3]


def fit_translation(rotation: Floats, first: Floats, second: Floats) -> Motion:
    """The motion with this rotation that best fits matching rays (M, 3) at depth 1, and has the scene in front."""
    turned = first @ rotation.T
    normals = np.cross(turned, second)
    # Noise adds to the normals' scatter unevenly, which would pull the translation toward the optical axis.
    noise = sum(np.sum(each**2) * np.eye(3) - each.T @ each for each in (turned, second))
    translation = unit(linalg.eigh(normals.T @ normals, noise)[1][:, 0])
    ahead = np.median(distances_along_rays(Motion(rotation, translation), unit(first), unit(second))[0]) > 0
    return Motion(rotation, translation if ahead else -translation)


def essential(rotation: Floats, translation: Floats) -> Floats:
    return np.cross(translation, rotation.T).T


def epipolar_errors(matrix: Floats, first: Floats, second: Floats) -> Floats:
    """Sampson distances of matches (M, 3), each with a last coordinate of 1, from a fundamental or essential matrix."""
    return np.abs(np.einsum("ij,ij->i", second, first @ matrix.T)) / _slopes(matrix, first, second)


def distances_along_rays(motion: Motion, first: Floats, second: Floats) -> tuple[Floats, Floats]:
    """How far along each of two unit rays (M, 3) they come closest, (M, 2), and the sine of the angle between them."""
    first = first @ motion.rotation.T
    cosine = np.einsum("ij,ij->i", first, second)
    a, b, sine_squared = first @ motion.translation, second @ motion.translation, np.maximum(1 - cosine**2, 1e-14)
    return np.column_stack([cosine * b - a, b - cosine * a]) / sine_squared[:, None], np.sqrt(sine_squared)


def _slopes(matrix: Floats, first: Floats, second: Floats) -> Floats:
    """How fast secondᵀ M first grows as a match moves off the model."""
    gradients = np.hstack([first @ matrix[:2].T, second @ matrix[:, :2]])
    return np.sqrt(np.einsum("ij,ij->i", gradients, gradients)) + 1e-300


def _covariance(fundamental: Floats, first: Floats, second: Floats) -> Floats:
    """Of a fundamental matrix fitted to matches with unit noise, up to a multiple of itself."""
    design = (second[:, :, None] * first[:, None, :]).reshape(-1, 9) / _slopes(fundamental, first, second)[:, None]
    scales = 1 / (np.abs(design).max(0) + 1e-300)
    values, vectors = np.linalg.eigh((design * scales).T @ (design * scales))
    spread = scales[:, None] * vectors[:, 1:] / np.sqrt(np.maximum(values[1:], 1e-14 * values[-1]))
    return spread @ spread.T


def _homography(first: Floats, second: Floats, noise: float) -> tuple[Floats, float]:
    """A homography, and the share of matches that it explains. Few samples: only a high share is of interest."""
    options = {"max_reproj_error": TOLERANCE * noise, "min_iterations": 8, "max_iterations": 8}
    homography, report = poselib.estimate_homography(_sample(first), _sample(second), options, _POLISH)
    return homography, float(np.mean(report["inliers"]))


def _spread(xy: Floats) -> Bools:
    """A few matches per cell of a grid, so that the model of the largest area wins: the background, as a rule."""
    cell = (_GRID * (xy - xy.min(0)) / (np.ptp(xy, axis=0) + 1e-9)).astype(np.int64) @ (1, _GRID)
    rank = rank_within(cell, np.zeros_like(cell))
    return rank <= max(1, np.sort(rank)[min(len(rank) - 1, _SAMPLE // 4)])


def _sample(rows: Floats) -> Floats:
    return rows if len(rows) <= _SAMPLE else rows[np.arange(_SAMPLE) * len(rows) // _SAMPLE]


def _homogeneous(xy: Floats) -> Floats:
    return np.column_stack([xy, np.ones(len(xy))])
