"""Which views a view is compared with, and over what range of depths."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.sparse import csr_array
from scipy.spatial import KDTree

from equiview.arrays import Floats, Ints
from equiview.geometry import angle_between, transform_points
from equiview.parallel import thread_map
from equiview.scene import SparsePoints
from equiview.stereo.frames import Frame

_MIN_SHARED = 5  # Points that two views must both see.
_CANDIDATES = 80
_NEIGHBOURS = 10
_GRID = 12  # A view is probed at 12 × 12 places, so that its plain parts count as much as its busy ones.
_MIN_ANGLE = np.radians(0.2)


@dataclass(frozen=True)
class Neighbour:
    index: int
    baseline: float  # The angle through which it sees a point move, per unit of our inverse depth.
    zoom: float  # How many times as near to the scene it stands.


@dataclass(frozen=True, eq=False)
class Surroundings:
    """What the sparse points tell of one view: its range, and how each view that overlaps it sees each probe."""

    far: float  # Inverse depths that bound the scene.
    near: float
    depths: Floats  # (probes,)
    candidates: Ints
    offsets: Floats  # (candidates, 3): where they stand, from us.
    angles: Floats  # (candidates, probes)
    zooms: Floats  # (candidates,)
    chances: Floats  # (candidates, probes) of a match, whatever the angle.

    def neighbours(self, ideal_degrees: float) -> list[Neighbour]:
        """The views that together see every probe from about that angle, the most useful first."""
        ratios = np.maximum(self.angles, _MIN_ANGLE) / np.radians(ideal_degrees)
        worth = (
            self.chances * np.minimum(ratios, 1) ** 1.5 * np.minimum(2 / ratios, 1) ** 2 * (self.angles > _MIN_ANGLE)
        )
        need, chosen = np.ones(len(self.depths)), list[Neighbour]()
        while len(chosen) < _NEIGHBOURS and worth.any():
            best = int(np.argmax(worth @ need))
            baseline = np.median(self.angles[best] * self.depths)
            chosen.append(Neighbour(int(self.candidates[best]), float(baseline), float(self.zooms[best])))
            need *= 1 - 0.5 * worth[best] / worth.max(axis=0).clip(1e-12)
            # A camera beside a chosen one would only repeat its mistakes.
            apart = np.linalg.norm(self.offsets - self.offsets[best], axis=1) / np.linalg.norm(self.offsets[best])
            worth *= np.minimum(2 * apart, 1)[:, None]
        return chosen


def survey_views(frames: Sequence[Frame], sparse: SparsePoints, views: Sequence[int]) -> list[Surroundings | None]:
    """The surroundings of each frame, or None if it shares too few points. `views` are their numbers in `sparse`."""
    seen = sparse.tracks.visibility(len(frames), len(sparse.points))[list(views)]
    return thread_map(partial(_survey, frames, sparse.points, seen, seen @ seen.T), range(len(frames)))


def _survey(
    frames: Sequence[Frame], points: Floats, seen: csr_array, common: csr_array, index: int
) -> Surroundings | None:
    frame, own, shared = frames[index], seen[[index]], common[[index]].toarray()[0]
    shared[index] = 0
    candidates = np.argsort(-shared, kind="stable")[: min(_CANDIDATES, np.count_nonzero(shared >= _MIN_SHARED))]
    projected = transform_points(frame.pixel_from_world, points[own.indices])
    projected = projected[projected[:, 2] > 0]
    if not len(candidates) or not len(projected):
        return None

    grid = (np.indices((_GRID, _GRID)).reshape(2, -1).T + 0.5) / _GRID * frame.size
    depths = projected[KDTree(projected[:, :2] / projected[:, 2:]).query(grid)[1], 2]
    probes = transform_points(frame.world_from_camera, frame.camera.rays(grid) * depths[:, None])
    others, centre = [frames[other] for other in candidates], frame.centre
    offsets = np.array([other.centre for other in others]) - centre
    ours, theirs = probes - centre, probes - centre - offsets[:, None]
    zooms = np.linalg.norm(ours, axis=-1) / np.linalg.norm(theirs, axis=-1)
    detail = zooms * [[other.camera.fx / frame.camera.fx] for other in others]

    in_view = np.array([other.contains(probes) for other in others])
    matched = np.minimum(1, shared[candidates] / len(projected) / np.maximum(0.2, in_view.mean(axis=1)))
    chances = in_view * np.sqrt(matched)[:, None] * np.minimum(1, 1.3 * np.minimum(detail, 1 / zooms)) ** 2

    far, near = np.quantile(1 / projected[:, 2], [0.01, 0.99])
    margin = 0.1 * near + 0.25 * (near - far)  # Plain surfaces have no sparse points; floors come much nearer.
    angles = angle_between(ours, theirs)
    return Surroundings(
        max(0, far - margin), near + 2 * margin, depths, candidates, offsets, angles, np.median(zooms, axis=1), chances
    )
