"""Our method for distances: fit the pictures that they come from, or else the paper's stress itself."""

from dataclasses import replace

import numpy as np

from equiview.arrays import Floats
from equiview.embedding import orthographic, paper, refinement
from equiview.embedding.consensus import LEAST_NOISE, estimate_noise
from equiview.embedding.evidence import Answer, Evidence
from equiview.embedding.findings import Finding
from equiview.embedding.flatten import Picture, pulls
from equiview.embedding.growth import grow
from equiview.embedding.uncertainty import find_uncertainty
from equiview.errors import ReconstructionError
from equiview.mpe import Estimate
from equiview.mpe.descent import Descent, DescentOptions, descend
from equiview.mpe.orthographic import view_scales
from equiview.mpe.stress import Distances
from equiview.progress import stage

_REFITS = 5
_POLISH = DescentOptions(steps=2000, tolerance=1e-7, cautious=True)
_PLAINLY_WRONG = 10.0  # Times the median error. The polish leaves out no other observations.
_DOUBTFUL = 0.05  # An RMS misfit from which the paper's start is tried as well.


def solve_distances(evidence: Evidence) -> Answer:
    pictures = evidence.pictures.values()
    warped = sum(len(each.xy) for each in pictures if not _is_picture(each)) > 0.05 * len(evidence.tracks)
    if not warped:
        return _refitted(evidence, _fit_pictures(evidence, zoom_gain=1.0))
    try:
        start = _fit_pictures(evidence, zoom_gain=2.0)  # The paper's stress has no scales, so they must earn more.
    except ReconstructionError:
        if len(evidence.group) < 3:
            raise
        start = None
    with stage("Descending on the stress"):
        return _polished(evidence, start)


def _is_picture(picture: Picture) -> bool:
    """Whether a good part of the points fit a plane exactly, or far better than the others do."""
    good, bad = np.sqrt(np.quantile(picture.noise, [0.2, 0.9], method="nearest"))
    return bool(good < 1e-4 * picture.size or bad > 10 * good)


def _fit_pictures(evidence: Evidence, zoom_gain: float) -> Answer:
    tracks, known = evidence.sample, evidence.projections
    if known is None:
        fit = orthographic.fit_unknown_projections(tracks, grow(tracks, evidence.overlap, evidence.group), zoom_gain)
    else:
        fit = orthographic.fit_known_directions(tracks, known, evidence.overlap, evidence.group)
    return orthographic.answer(evidence, fit)


def _refitted(evidence: Evidence, answer: Answer) -> Answer:
    """Fit the noisy points to their distances in all views at once.

    One picture alone can hardly tell on which side of a thin shape such a point lies, but the views together can.
    """
    noisy = answer.uncertainty > 100 * LEAST_NOISE
    if not noisy.any():
        return answer
    assert answer.cameras is not None and evidence.distances is not None
    points, kept, size = answer.points.copy(), evidence.tracks[answer.kept], evidence.size
    members = {view: evidence.distances[view].points for view in evidence.pictures}
    fitted = {view: np.isin(members[view], kept.point[kept.view == view]) for view in members}
    for _ in range(_REFITS):
        hessians, gradients = np.zeros((len(points), 3, 3)), np.zeros((len(points), 3))
        for view, picture in evidence.pictures.items():
            rows, shift = size * answer.cameras[view, :, :3], size * answer.cameras[view, :, 3]
            xy = np.where(fitted[view][:, None], points[members[view]] @ rows.T + shift, picture.xy)
            chosen = np.flatnonzero(fitted[view] & noisy[members[view]])
            hessian, gradient = pulls(evidence.distances[view].matrix, xy.T.copy(), picture.noise, chosen)
            hessians[members[view][chosen]] += rows.T @ hessian @ rows
            gradients[members[view][chosen]] += gradient @ rows
        damped = hessians[noisy] + 0.01 * np.einsum("nii->n", hessians[noisy])[:, None, None] * np.eye(3)
        points[noisy] -= np.linalg.solve(damped, gradients[noisy, :, None])[..., 0]
    return replace(answer, points=points)


def _polished(evidence: Evidence, start: Answer | None) -> Answer:
    tracks, known, zoom = evidence.tracks, evidence.projections, np.ones(evidence.view_count)
    kept = np.isin(tracks.view, evidence.group)
    if start is not None and start.placed[evidence.group].all():
        errors = np.linalg.norm(start.residuals, axis=1)
        kept &= start.kept | (errors < _PLAINLY_WRONG * np.nanmedian(errors))
    else:
        start = None
    kept = paper.usable(evidence, kept)
    views, found = paper.restricted(evidence, kept), []

    def polish(points: Floats, projections: Floats) -> Descent:
        return descend(views, points, projections, "both" if known is None else "points", _POLISH)

    if start is not None and start.cameras is not None:
        if start.scaled:
            zoom = np.nan_to_num(view_scales(start.cameras), nan=1)
            views = [Distances(each.points, each.matrix / scale) for each, scale in zip(views, zoom, strict=True)]
        rows = np.where(start.placed[:, None, None], start.cameras[:, :, :3] / zoom[:, None, None], np.eye(2, 3))
        found.append(polish(_filled(start.points), rows))
    if not found or (found[0].rms > _DOUBTFUL and evidence.point_count <= paper.MAX_POINTS):
        published = paper.run(views, evidence.point_count, known, paper.PaperMethod())
        found.append(polish(published.points, published.projections))
    best = min(found, key=lambda each: each.rms)
    answer = paper.descent_answer(evidence, kept, replace(best, projections=best.projections * zoom[:, None, None]))

    assert answer.cameras is not None
    noise = estimate_noise(tracks, np.sum(answer.residuals**2, axis=1) * tracks.weight)
    freedom = refinement.RIGID if known is None else refinement.KNOWN_DIRECTION
    problem, blocks = freedom.problem(tracks[kept], answer.cameras, None)
    uncertainty, strain = find_uncertainty(problem, Estimate(blocks, answer.points), noise)
    finding = Finding(
        "not-pictures",
        "The distances are not those of flat pictures, so the shape is a minimum of their stress. "
        f"A pair misses its distance by {best.rms:.1%} of a typical one.",
    )
    findings = [finding, *(each for each in (start.findings if start else []) if each.kind == "two-views")]
    return replace(answer, uncertainty=uncertainty, strain=strain, scaled=bool((zoom != 1).any()), findings=findings)


def _filled(points: Floats) -> Floats:
    """Points that have no place yet start in the middle."""
    return np.where(np.isnan(points), np.nanmean(points, axis=0), points)
