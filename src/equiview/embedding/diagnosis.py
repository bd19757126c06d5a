"""Whether the data determine the shape, and what was left out of it."""

from collections.abc import Iterator

import numpy as np

from equiview.arrays import Floats
from equiview.embedding.evidence import Answer, Evidence
from equiview.embedding.findings import Finding
from equiview.embedding.overlap import LEAST_SHARED
from equiview.geometry import unit
from equiview.mpe.orthographic import view_directions
from equiview.tracks import group_rows

_MOST_STRAIN, _MOST_UNCERTAINTY = 0.05, 0.1  # Shares of the shape's size.
_NARROW = 30.0  # Degrees.
_FAR = 0.005  # An error, relative to the size of a picture, that is too large for a tracker's jitter.
_MOVING = 0.05  # The share of observations that may be far off together with their neighbours.
_THIN = 0.1  # The breadth of a picture, relative to its length, below which it may be a line.
_BREADTH_SHOWS = 0.2  # In errors: how much a breadth must add to distances along the line.
_NEEDLE = 1e-4  # The least error, relative to the length: on a needle, even a wrong match can fit exactly.
_JUDGED = 40_000
_LEAST_KEPT = 0.5


def diagnose(evidence: Evidence, answer: Answer) -> list[Finding]:
    findings = [*answer.findings, *_left_out(evidence, answer)]
    if np.isnan(answer.uncertainty).all():  # The paper's method judges nothing.
        return findings
    if (moving := moving_share(evidence, answer)) > _MOVING and all(each.kind != "not-pictures" for each in findings):
        message = (
            f"The motion is not rigid: about {moving:.0%} of the observations are far off, in the same way as their "
            "neighbours. Parts of the subject move, or its lens is of another kind than was fitted."
        )
        return [*findings, Finding("not-rigid", message)]
    judged = np.isfinite(answer.residuals[:, 0])
    if (kept := answer.kept[judged].mean()) < _LEAST_KEPT:
        findings.append(Finding("poor-fit", f"Only {kept:.0%} of the observations fit; check the correspondences."))
    return [*findings, *_collinearity(evidence, answer), *_weakness(answer)]


def moving_share(evidence: Evidence, answer: Answer) -> float:
    """Noise and wrong matches point every way, but the parts of a moving thing miss in the same direction."""
    residuals = answer.residuals[:_JUDGED]
    lengths = np.linalg.norm(residuals, axis=1)
    far = lengths > _FAR
    if far.sum() <= _MOVING * np.isfinite(lengths).sum():
        return 0.0

    from scipy.spatial import KDTree

    tracks, directions = evidence.tracks[:_JUDGED][far], unit(residuals[far])
    order, starts = group_rows(tracks.view, evidence.view_count)
    agreements = [np.zeros(0)]
    for rows in np.split(order, starts[1:-1]):
        if len(rows) > 1:
            # Midway between seen and predicted, so that wrong matches are near each other by neither end alone.
            places = tracks.xy[rows] + residuals[far][rows] / 2
            nearest = KDTree(places).query(places, 2)[1][:, 1]
            agreements.append(np.sum(directions[rows] * directions[rows[nearest]], axis=1))
    agreement = np.concatenate(agreements)
    return float(max(agreement.sum() - 3 * np.sqrt(len(agreement)), 0) / np.isfinite(lengths).sum())


def band(answer: Answer) -> float:
    """The widest angle in degrees, up to 90, between two views' lines of sight to the middle of the shape."""
    if answer.cameras is not None:
        directions = view_directions(answer.cameras[answer.placed])
    else:
        assert answer.poses is not None
        directions = unit(np.nanmedian(answer.points, axis=0) - answer.poses[answer.placed, :3, 3])
    return float(np.degrees(np.arccos(min(np.abs(directions @ directions.T).min(), 1))))


def radius(points: Floats) -> float:
    """The median distance of the placed points from their middle."""
    some = points[np.isfinite(points[:, 0])][:_JUDGED]
    return float(np.median(np.linalg.norm(some - np.median(some, axis=0), axis=1)))


def _collinearity(evidence: Evidence, answer: Answer) -> Iterator[Finding]:
    """Nothing tells how far a view foreshortens a line, and a fit that takes noise for breadth is sure of itself."""
    if evidence.projections is not None and evidence.distances is None:
        return
    kept = np.flatnonzero(answer.kept[:_JUDGED])
    tracks, error = evidence.tracks[kept], np.median(np.linalg.norm(answer.residuals[kept], axis=1))
    order, starts = group_rows(tracks.view, evidence.view_count)
    pictures = [tracks.xy[rows] for rows in np.split(order, starts[1:-1]) if len(rows) > 2]
    if not pictures:
        return
    breadth, length = np.median([np.linalg.eigvalsh(np.cov(xy.T)) for xy in pictures], axis=0).clip(0) ** 0.5
    if breadth < _THIN * length and breadth**2 < _BREADTH_SHOWS * max(error, _NEEDLE * length) * length:
        yield Finding(
            "collinear",
            "The points lie too nearly on one line for this much noise, so the views' directions and the line's length "
            "are not determined. Add points beside it.",
        )


def _weakness(answer: Answer) -> Iterator[Finding]:
    typical = np.nanmedian(answer.uncertainty[:_JUDGED]) / radius(answer.points)
    strain = answer.strain
    if strain <= _MOST_STRAIN and typical <= _MOST_UNCERTAINTY:
        return
    effect = (
        f"its proportions are uncertain by {min(strain, 1):.0%}, and a typical point by {typical:.0%} of its radius"
    )
    if (degrees := band(answer)) < _NARROW:
        cause = f"The views lie in too narrow a band, about {degrees:.0f}°, for this much noise"
        yield Finding("narrow-band", f"{cause} to determine the shape: {effect}. Add views from farther round.")
    else:
        cause = "The noise is too high, or the directions of view too few or too narrow a band"
        yield Finding("uncertain", f"{cause}, to determine the shape: {effect}. Add views from other directions.")


def _left_out(evidence: Evidence, answer: Answer) -> Iterator[Finding]:
    if answer.placed.all():
        return
    order, groups = evidence.order, evidence.overlap.groups(~answer.placed)
    for group in groups:
        if len(group) > 1:
            yield Finding(
                "disconnected",
                f"Left out {order.name_views(group)}: a separate group, disconnected from the others or too loosely "
                "joined to them. Add points that both see, or embed that group alone.",
            )
    if lone := [group[0] for group in groups if len(group) == 1]:
        yield Finding(
            "few-shared-points",
            f"Left out {order.name_views(np.array(lone))}: too few shared points. A view needs at least {LEAST_SHARED} "
            "that the others have placed, that fit, and that do not lie on one plane.",
        )
