"""The method of the 3DMPE paper: its two starts, its descent, and its MDS baseline."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from equiview.arrays import Bools, Floats
from equiview.embedding.evidence import Answer, Evidence
from equiview.embedding.findings import Finding
from equiview.embedding.orthographic import TWO_VIEWS
from equiview.errors import InputError
from equiview.mpe.descent import Descent, DescentOptions, descend, nearest_orthonormal
from equiview.mpe.orthographic import images
from equiview.mpe.stress import Distances, classical_scaling

MAX_POINTS, MAX_PAIRS = 8_000, 250_000_000


@dataclass(frozen=True)
class PaperMethod(DescentOptions):
    """Settings of the paper's method. With `start="smart"` and `steps=0` it is the paper's MDS baseline."""

    start: Literal["smart", "random"] = "smart"

    def __post_init__(self) -> None:
        if self.start not in ("smart", "random") or self.steps < 0 or (self.group_size or 2) < 2:
            raise InputError(f"expected start 'smart' or 'random', steps ≥ 0 and group_size ≥ 2, got {self}")


def check_size(points: int, points_by_view: ArrayLike) -> None:
    pairs = int(np.sum(np.square(points_by_view))) // 2
    if points > MAX_POINTS or pairs > MAX_PAIRS:
        raise InputError(
            f"the paper's method is quadratic, and takes at most {MAX_POINTS:,} points and {MAX_PAIRS:,} pairs; "
            f"these are {points:,} and {pairs:,}. Use the default method"
        )


def solve_as_published(evidence: Evidence, method: PaperMethod) -> Answer:
    kept = usable(evidence, np.isin(evidence.tracks.view, evidence.group))
    found = run(restricted(evidence, kept), evidence.point_count, evidence.projections, method)
    findings = []
    if len(evidence.group) == 2 and evidence.projections is None:
        findings.append(Finding("two-views", f"This is one shape of many: {TWO_VIEWS}."))
    return replace(descent_answer(evidence, kept, found), findings=findings)


def run(views: Sequence[Distances], count: int, known: Floats | None, method: PaperMethod) -> Descent:
    projections = _half_turn(len(views)) if known is None else known
    if method.start == "random":
        points: Floats = np.random.default_rng(method.seed).normal(0, 0.3, (count, 3))
    else:
        points = _scaled_mean(views, count)
        if known is None:
            projections = descend(views, points, projections, "projections", DescentOptions(100)).projections
    return descend(views, points, projections, "both" if known is None else "points", method)


def usable(evidence: Evidence, chosen: Bools) -> Bools:
    """The chosen observations, less those that are then the only one of their point."""
    point = evidence.tracks.point
    return chosen & (np.bincount(point[chosen], minlength=evidence.point_count)[point] > 1)


def restricted(evidence: Evidence, kept: Bools) -> list[Distances]:
    """Each view's distances between its kept observations, in units of the evidence."""
    tracks, views = evidence.tracks[kept], []
    for view, each in enumerate(evidence.view_distances()):
        each = each[np.isin(each.points, tracks.point[tracks.view == view])]
        views.append(Distances(each.points, each.matrix / evidence.size))
    return views


def descent_answer(evidence: Evidence, kept: Bools, found: Descent) -> Answer:
    """Distances say nothing of how an image is turned or shifted, so each camera is laid over its view's picture."""
    tracks, cameras = evidence.tracks, np.full((evidence.view_count, 2, 4), np.nan)
    points = np.full_like(found.points, np.nan)
    points[tracks.point[kept]] = found.points[tracks.point[kept]]
    for view in np.unique(tracks.view[kept]):
        rows = kept & (tracks.view == view)
        image, xy = points[tracks.point[rows]] @ found.projections[view].T, tracks.xy[rows]
        roll = nearest_orthonormal((xy - xy.mean(0)).T @ image)
        cameras[view] = np.column_stack([roll @ found.projections[view], xy.mean(0) - roll @ image.mean(0)])
    residuals = images(cameras[tracks.view], points[tracks.point]) - tracks.xy
    return Answer(points, np.full(len(points), np.nan), kept, residuals, cameras)


def _half_turn(count: int) -> Floats:
    angles, projections = np.arange(count) * np.pi / count, np.zeros((count, 2, 3))
    projections[:, 0, 0], projections[:, 0, 2], projections[:, 1, 1] = np.cos(angles), np.sin(angles), 1
    return projections


def _scaled_mean(views: Sequence[Distances], count: int) -> Floats:
    """Metric MDS in 3D, on each pair's mean distance over the views that see it."""
    sums, counts = np.zeros((count, count)), np.zeros((count, count), np.int32)
    for view in views:
        pairs = np.ix_(view.points, view.points)
        sums[pairs] += np.nan_to_num(view.matrix)
        counts[pairs] += ~np.isnan(view.matrix)
    mean = np.divide(sums, counts, out=np.full_like(sums, np.nan), where=counts > 0)
    filled = np.nan_to_num(mean, nan=float(np.nanmean(mean)))
    np.fill_diagonal(filled, 0)
    whole = [Distances(np.arange(count), mean)]
    return descend(whole, classical_scaling(filled, 3), np.eye(3)[None], "points", DescentOptions(100)).points
