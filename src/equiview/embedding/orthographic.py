"""The orthographic fit: affine cameras, their upgrade, and the simplest kind of view that the data accept."""

from dataclasses import dataclass, field

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.embedding import refinement, upgrade
from equiview.embedding.consensus import LEAST_NOISE, Consensus, find_consensus
from equiview.embedding.evidence import Answer, Evidence
from equiview.embedding.findings import Finding
from equiview.embedding.growth import Growth, grow
from equiview.embedding.overlap import Overlap
from equiview.embedding.refinement import Freedom, fit_cameras, misfit, refine
from equiview.embedding.uncertainty import find_uncertainty
from equiview.errors import ReconstructionError
from equiview.mpe import Estimate, SolverOptions, solve
from equiview.mpe.orthographic import Orthographic, view_directions, view_scales
from equiview.progress import stage
from equiview.tracks import Tracks

_UNPLACEABLE = 0.5  # An uncertainty, relative to the size of a picture, beyond which a point is left out.
TWO_VIEWS = (
    "two orthographic views with unknown projections fit a whole family of shapes, deeper or shallower, and only two "
    "directions of view could be placed; add a view from a third direction, or give the projections"
)
_NO_DEPTH = (
    "no two views show depth above the noise: either the shape is flat, which takes four well-spread views to recover, "
    "or the views lie in too narrow a band of directions"
)
_FLAT = Finding("flat", "The shape is flat. Its outline is determined, but each view could be tilted the opposite way.")
_TWO_SHAPES = Finding(
    "two-views",
    "Distances from two known directions that are not at right angles fit two shapes, and this is one of them. "
    "Add a view from a third direction.",
)


@dataclass(frozen=True, eq=False)
class OrthographicFit:
    consensus: Consensus
    freedom: Freedom
    findings: list[Finding] = field(default_factory=list)


def fit_unknown_projections(tracks: Tracks, growth: Growth, zoom_gain: float = 1.0) -> OrthographicFit:
    """A scale per view is taken when it fits significantly better, and lowers the noise by `zoom_gain` or more."""
    affine = growth.fit
    rows = affine.cameras[affine.placed, :, :3]
    if growth.rank == 2:
        if (flat := upgrade.of_a_plane(rows)) is None:
            raise ReconstructionError(_NO_DEPTH)
        return OrthographicFit(_upgraded(tracks, affine, flat, refinement.RIGID), refinement.RIGID, [_FLAT])
    if (unit_rows := upgrade.with_unit_scale(rows)) is None or len(rows) < 3:
        raise ReconstructionError(TWO_VIEWS)

    rigid = _upgraded(tracks, affine, unit_rows, refinement.RIGID)
    if rigid.noise > LEAST_NOISE and (scaled_rows := upgrade.with_free_scales(rows)) is not None:
        scaled = _upgraded(tracks, affine, scaled_rows, refinement.SCALED)
        gain = misfit(rigid.squares, scaled.noise) - misfit(scaled.squares, scaled.noise)
        if gain > 20 + 4 * len(rows) and (zoom_gain == 1 or rigid.noise > zoom_gain * scaled.noise):
            return OrthographicFit(scaled, refinement.SCALED)
    return OrthographicFit(rigid, refinement.RIGID)


def fit_known_projections(tracks: Tracks, known: Floats, group: Ints) -> OrthographicFit:
    """For tracks, where only each image's origin is unknown."""
    _require_depth(known[group])
    cameras, points = np.full((len(known), 2, 4), np.nan), tracks.point_count
    cameras[group] = np.dstack([known[group], np.zeros((len(group), 2))])
    seen = tracks[np.isin(tracks.view, group)]
    seen = seen[np.bincount(seen.point)[seen.point] > 1]
    for loss_scale in (None, 0.1, 0.01):
        cameras = fit_cameras(seen, cameras, np.zeros((points, 3)), refinement.KNOWN_PROJECTION, loss_scale, 5)
    fit = refine(tracks, find_consensus(tracks, cameras, points), refinement.KNOWN_PROJECTION, 8)
    return OrthographicFit(fit, refinement.KNOWN_PROJECTION)


def fit_known_directions(tracks: Tracks, known: Floats, overlap: Overlap, group: Ints) -> OrthographicFit:
    """For pictures recovered from distances, which may be turned or mirrored as well."""
    _require_depth(known[group])
    growth = grow(tracks, overlap, group)
    affine, findings = growth.fit, []
    rows, known = affine.cameras[affine.placed, :, :3], known[affine.placed]
    if growth.rank == 2:
        rows = fit_unknown_projections(tracks, growth).consensus.cameras[affine.placed, :, :3]
    fits = []
    for rolled in upgrade.rolled_projections(rows, known, flat=growth.rank == 2):
        fits.append(_upgraded(tracks, affine, rolled, refinement.KNOWN_DIRECTION))
        if fits[-1].noise < 1.5 * affine.noise:
            break
    directions = view_directions(known)
    cosines = np.abs(directions @ directions[[0, np.abs(directions @ directions[0]).argmin()]].T)
    if cosines.max(1).min() > 1 - 1e-9 and cosines.min() > 1e-6:
        findings.append(_TWO_SHAPES)
    return OrthographicFit(min(fits, key=lambda fit: fit.noise), refinement.KNOWN_DIRECTION, findings)


def answer(evidence: Evidence, fit: OrthographicFit) -> Answer:
    """Carry a fit to the sample over to all points, and judge how well it places each."""
    tracks, whole = evidence.tracks, fit.consensus
    if evidence.sample is not tracks or len(whole.points) < evidence.point_count:
        whole = find_consensus(tracks, whole.cameras, evidence.point_count, whole.noise)
    if evidence.sample is not tracks and not whole.exact:
        with stage("Fitting all points"):
            problem, blocks = fit.freedom.problem(tracks[whole.kept], whole.cameras, None)
            solution = solve(problem, Estimate(blocks, whole.points), SolverOptions(1, damping=1e-8))
            whole = find_consensus(tracks, refinement.solved_cameras(problem, solution), len(whole.points), whole.noise)

    # Rays that are all but parallel meet nowhere in particular.
    uncertainty: Floats = whole.noise * np.sqrt(whole.spread)
    strain = 0.0
    kept = whole.kept & (uncertainty * np.nanmean(view_scales(whole.cameras)) < _UNPLACEABLE)[tracks.point]
    if not kept.any():
        raise ReconstructionError(_NO_DEPTH)
    if not whole.exact:
        problem, blocks = fit.freedom.problem(tracks[kept], whole.cameras, None)
        uncertainty, strain = find_uncertainty(problem, Estimate(blocks, whole.points), whole.noise)
    placed = np.bincount(tracks.point[kept], minlength=len(whole.points)) > 0
    perspective = Orthographic(tracks, whole.cameras)
    return Answer(
        np.where(placed[:, None], whole.points, np.nan),
        np.where(placed, uncertainty, np.nan),
        kept,
        perspective.residuals(Estimate(perspective.start, whole.points), np.arange(len(tracks))),
        whole.cameras,
        strain=strain,
        scaled=fit.freedom is refinement.SCALED,
        mirror_ambiguous=fit.freedom is not refinement.KNOWN_PROJECTION,
        findings=fit.findings,
    )


def _upgraded(tracks: Tracks, affine: Consensus, rows: Floats, freedom: Freedom) -> Consensus:
    """The fit that starts from these linear parts. Each view still sees the affine fit's origin where it did."""
    cameras = affine.cameras.copy()
    cameras[affine.placed, :, :3] = rows
    fit = find_consensus(tracks, cameras, len(affine.points), affine.noise)
    if fit.noise > 1.5 * affine.noise:  # The affine fit knows better which observations are right.
        cameras = fit_cameras(tracks[affine.kept], cameras, fit.points, freedom, refinement.LOSS_SCALE * fit.noise)
        fit = find_consensus(tracks, cameras, len(affine.points), affine.noise)
    return refine(tracks, fit, freedom)


def _require_depth(known: Floats) -> None:
    if np.linalg.matrix_rank(known.reshape(-1, 3), 1e-7 * np.abs(known).max()) < 3:
        raise ReconstructionError("all the projections look along one direction, so none of them shows depth")
