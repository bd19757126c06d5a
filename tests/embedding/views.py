"""Generated points and views of them, with their truth."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import orthogonal_procrustes
from scipy.spatial.transform import Rotation

from equiview import Tracks


@dataclass(frozen=True)
class Views:
    points: np.ndarray  # (points, 3)
    rotations: np.ndarray  # (views, 3, 3)
    visible: np.ndarray  # (views, points)
    xy: np.ndarray  # (views, points, 2)

    @property
    def projections(self):
        return self.rotations[:, :2]

    def tracks(self, weight=None):
        return Tracks(
            *np.nonzero(self.visible), self.xy[self.visible], None if weight is None else weight[self.visible]
        )

    def distances(self):
        """With NaN for hidden points."""
        xy = np.where(self.visible[..., None], self.xy, np.nan)
        return np.linalg.norm(xy[:, :, None] - xy[:, None], axis=-1)

    def noisy(self, deviation, seed=1):
        return replace(self, xy=self.xy + deviation * np.random.default_rng(seed).normal(size=self.xy.shape))

    def mismatched(self, share):
        """The views with some observations put anywhere, and which those are."""
        rng = np.random.default_rng(2)
        wrong = self.visible & (rng.random(self.visible.shape) < share)
        anywhere = rng.uniform(self.xy.min((0, 1)), self.xy.max((0, 1)), self.xy.shape)
        return replace(self, xy=np.where(wrong[..., None], anywhere, self.xy)), wrong

    def through_pinholes(self, distance, focal=800.0):
        """Seen from that far, in images of 1000 by 800 pixels."""
        local = np.einsum("kij,nj->kni", self.rotations, self.points) + np.array([0, 0, distance])
        return replace(self, xy=focal * local[..., :2] / local[..., 2:] + (500, 400))

    def errors(self, found, scale=False, mirror=True):
        """Each placed point's distance from the truth, after the best rigid motion."""
        placed = np.isfinite(found[:, 0])
        a, b = (each[placed] - each[placed].mean(0) for each in (found, self.points))
        rotation = orthogonal_procrustes(a, b)[0] if mirror else Rotation.align_vectors(b, a)[0].as_matrix().T
        return np.linalg.norm(a @ rotation * (b.std() / a.std() if scale else 1) - b, axis=1)


def views(points=150, count=5, seen_in=4, band=None, seed=0, extent=(1, 0.8, 0.6)):
    """`band` is the degrees of a turntable; without it, views look from anywhere. `points` may be the points."""
    rng = np.random.default_rng(seed)
    cloud = rng.uniform(-0.5, 0.5, (points, 3)) * extent if np.isscalar(points) else points
    rotations = Rotation.from_quat(rng.normal(size=(count, 4))).as_matrix()
    if band is not None:
        rotations = Rotation.from_rotvec(np.outer(np.linspace(0, band, count), [0, 1, 0]), degrees=True).as_matrix()
    visible = rng.random((count, len(cloud))).argsort(0) < seen_in
    return Views(cloud, rotations, visible, np.einsum("kij,nj->kni", rotations[:, :2], cloud))


def kinds(shape):
    return [finding.kind for finding in shape.findings]


def rms(values):
    return np.sqrt(np.nanmean(np.square(values)))
