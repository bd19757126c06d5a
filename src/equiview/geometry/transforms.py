"""Rigid motions and similarities. A transform is named `a_from_b`, so `a_from_b @ b_from_c` checks itself."""

from dataclasses import dataclass

import numpy as np

from equiview.arrays import Floats


def unit(vectors: Floats) -> Floats:
    """Vectors (..., D) scaled to length 1; zero stays zero."""
    return vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-300)


def angle_between(a: Floats, b: Floats) -> Floats:
    """Angles in radians between vectors (..., 3) of any length."""
    return np.arctan2(np.linalg.norm(np.cross(a, b), axis=-1), np.sum(a * b, axis=-1))


def rotation_angles(rotations: Floats) -> Floats:
    """How far rotations (..., 3, 3) turn, in radians."""
    sine = np.linalg.norm(rotations - rotations.swapaxes(-1, -2), axis=(-2, -1)) / np.sqrt(8)
    return np.arctan2(sine, (np.trace(rotations, axis1=-2, axis2=-1) - 1) / 2)


def nearest_rotations(matrices: Floats) -> Floats:
    """The proper rotations closest to matrices (..., 3, 3)."""
    u, _, vt = np.linalg.svd(matrices)
    u[..., 2] *= np.sign(np.linalg.det(u @ vt))[..., None]
    return u @ vt


def make_poses(rotations: Floats, translations: Floats) -> Floats:
    """Matrices (..., 4, 4) from rotations (..., 3, 3) and translations (..., 3)."""
    poses = np.zeros((*rotations.shape[:-2], 4, 4))
    poses[..., :3, :3], poses[..., :3, 3], poses[..., 3, 3] = rotations, translations, 1
    return poses


def invert_poses(a_from_b: Floats) -> Floats:
    """`b_from_a`, for rigid motions (..., 4, 4)."""
    rotations = a_from_b[..., :3, :3].swapaxes(-1, -2)
    return make_poses(rotations, -np.einsum("...ij,...j->...i", rotations, a_from_b[..., :3, 3]))


def transform_points(a_from_b: Floats, points_b: Floats) -> Floats:
    """Points (..., 3) moved by one transform (4, 4), or each by its own (..., 4, 4)."""
    if a_from_b.ndim == 2:
        return points_b @ a_from_b[:3, :3].T + a_from_b[:3, 3]
    return np.einsum("...ij,...j->...i", a_from_b[..., :3, :3], points_b) + a_from_b[..., :3, 3]


@dataclass(frozen=True, eq=False)
class Similarity:
    """The change of world frame `x -> scale * rotation @ x + translation`."""

    scale: float
    rotation: Floats
    translation: Floats

    def points(self, points: Floats) -> Floats:
        return self.scale * points @ self.rotation.T + self.translation

    def poses(self, world_from_camera: Floats) -> Floats:
        """The same cameras (..., 4, 4) in the new frame."""
        return make_poses(self.rotation @ world_from_camera[..., :3, :3], self.points(world_from_camera[..., :3, 3]))


def fit_similarity(source: Floats, target: Floats) -> Similarity:
    """The similarity that maps points `source` (N, 3) onto `target` with the least squared error."""
    a, b = source - source.mean(0), target - target.mean(0)
    rotation = nearest_rotations(b.T @ a)
    scale = float(np.sum(b * (a @ rotation.T)) / np.sum(a * a))
    return Similarity(scale, rotation, target.mean(0) - scale * rotation @ source.mean(0))
