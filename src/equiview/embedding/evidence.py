"""The input as every method takes it, and the answer as every method gives it."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.embedding.consensus import LEAST_NOISE
from equiview.embedding.findings import Finding
from equiview.embedding.flatten import Picture, flatten
from equiview.embedding.order import Order
from equiview.embedding.overlap import LEAST_SHARED, Overlap, find_overlap
from equiview.errors import ReconstructionError
from equiview.geometry import Camera
from equiview.mpe.stress import Distances
from equiview.parallel import thread_map
from equiview.tracks import Tracks, group_rows

_GLANCE = 200_000  # Observations that are enough to judge the extent of the pictures.


@dataclass(frozen=True, eq=False)
class Evidence:
    """Observations in our order. Positions are measured from `centre` in units of `size`, a typical distance."""

    order: Order
    tracks: Tracks  # Sorted by point. For distances, these are the pictures that were recovered from them.
    centre: Floats
    size: float
    projections: Floats | None  # (views, 2, 3), where they are known.
    distances: list[Distances] | None = None  # In the user's units.
    pictures: dict[int, Picture] = field(default_factory=dict)  # By view.

    @classmethod
    def of_tracks(
        cls, tracks: Tracks, order: Order, projections: Floats | None, image_size: tuple[int, int] | None
    ) -> "Evidence":
        glance = tracks[:_GLANCE]
        centre = bounds(glance.xy).mean(0) if image_size is None else np.array(image_size) / 2
        size = 2 * np.median(np.linalg.norm(glance.xy - np.median(glance.xy, axis=0), axis=1))
        scaled = (tracks.xy - centre) / _nonzero(size), tracks.weight / np.median(glance.weight)
        return cls(order, Tracks(tracks.view, tracks.point, *scaled), centre, size, projections)

    @classmethod
    def of_distances(cls, distances: list[Distances], order: Order, projections: Floats | None) -> "Evidence":
        views = [index for index, each in enumerate(distances) if np.any(each.matrix[:8] > 0)]
        pictures = thread_map(flatten, [distances[index].matrix for index in views])
        size = _nonzero(np.median([picture.size for picture in pictures] or 0))
        view = np.repeat(views, [len(picture.xy) for picture in pictures])
        point = np.concatenate([distances[index].points for index in views])
        xy = np.concatenate([picture.xy for picture in pictures]) / size
        variance = np.concatenate([picture.variance for picture in pictures]) / (LEAST_NOISE * size) ** 2
        tracks = Tracks(view, point, xy, 1 / np.maximum(variance, 1))[np.argsort(point, kind="stable")]
        return cls(
            order,
            tracks[tracks.weight > 0],
            np.zeros(2),
            size,
            projections,
            distances,
            dict(zip(views, pictures, strict=True)),
        )

    @property
    def view_count(self) -> int:
        return len(self.order.views)

    @property
    def point_count(self) -> int:
        return len(self.order.points)

    @cached_property
    def overlap(self) -> Overlap:
        return find_overlap(self.tracks, self.view_count, self.point_count)

    @cached_property
    def group(self) -> Ints:
        """The largest set of views that hang together."""
        group = self.overlap.groups(np.ones(self.view_count, bool))[0]
        if len(group) < 2:
            raise ReconstructionError(
                f"the views are disconnected: no two have the {LEAST_SHARED} shared points that it takes to join them "
                f"(the most is {self.overlap.shared.max()})"
            )
        return group

    @cached_property
    def sample(self) -> Tracks:
        """Enough of the tracks to find the cameras, with their points numbered afresh; all of them if they are few."""
        sampled = self.overlap.sampled
        if sampled.mean() > 0.3:
            return self.tracks
        rows = self.tracks[sampled[self.tracks.point]]
        return Tracks(rows.view, (np.cumsum(sampled) - 1)[rows.point], rows.xy, rows.weight)

    @cached_property
    def overcount(self) -> float:
        """Errors run along a real track, so its observations are worth less as evidence than their number says."""
        return max(len(self.sample) / np.count_nonzero(np.bincount(self.sample.point)) / 2, 1.0)

    def view_distances(self, most: int | None = None) -> list[Distances]:
        """Each view's distances, in the user's units. For tracks, among its first `most` points."""
        if self.distances is not None:
            return self.distances
        tracks = self.tracks if most is None else self.tracks[: 8 * most * self.view_count]
        rows, starts = group_rows(tracks.view, self.view_count)
        chosen = (each[:most] for each in np.split(rows, starts[1:-1]))
        return [Distances.between(tracks.point[each], self.size * tracks.xy[each]) for each in chosen]


@dataclass(frozen=True, eq=False)
class Answer:
    """A method's result, in the order and units of its `Evidence`. It has `cameras`, or else `lenses` and `poses`."""

    points: Floats  # (points, 3); NaN for one that is not placed.
    uncertainty: Floats  # (points,)
    kept: Bools  # Per observation.
    residuals: Floats  # (observations, 2), also for those that were rejected; NaN where nothing predicts one.
    cameras: Floats | None = None  # (views, 2, 4)
    lenses: list[Camera] | None = None  # In the user's units.
    poses: Floats | None = None  # (views, 4, 4) `world_from_camera`
    strain: float = 0.0  # By what share the shape as a whole could be stretched without fitting worse.
    scaled: bool = False
    mirror_ambiguous: bool = True
    findings: list[Finding] = field(default_factory=list)

    @property
    def placed(self) -> Bools:
        views = self.poses if self.cameras is None else self.cameras
        assert views is not None
        return np.isfinite(views[:, 0, 0])


def bounds(xy: Floats) -> Floats:
    """The corners (2, 2) of a box around positions, less a few that may have strayed far."""
    return np.quantile(xy[:_GLANCE], [0.0005, 0.9995], axis=0, method="nearest")


def _nonzero(size: float | np.floating) -> float:
    if not size > 0:
        raise ReconstructionError("the views show no extent: most of their points coincide")
    return float(size)
