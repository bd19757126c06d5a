"""Our method for tracks, and its choice between the perspectives."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Literal

import numpy as np

from equiview.arrays import Ints
from equiview.embedding import orthographic
from equiview.embedding.consensus import LEAST_NOISE
from equiview.embedding.convergence import Convergence, find_convergence
from equiview.embedding.diagnosis import diagnose
from equiview.embedding.evidence import Answer, Evidence
from equiview.embedding.growth import grow
from equiview.embedding.orthographic import OrthographicFit
from equiview.embedding.refinement import AFFINE, misfit
from equiview.errors import ReconstructionError
from equiview.progress import stage

if TYPE_CHECKING:
    from equiview.embedding.pinhole import PinholeFit

PerspectiveName = Literal["auto", "orthographic", "pinhole"]

_SIGNIFICANT = 30.0  # A gain in χ².
_ROUGH = 0.01  # Noise, relative to the size of a picture, that might be hiding a wrong model.
_KEY_VIEWS, _KEY_LENGTH = 40, 12  # How far a long sequence is thinned: its views, and the views of a typical track.


@dataclass(frozen=True, eq=False)
class _Trial:
    """The orthographic fit to some views. Where it is refused, `fit` holds the affine cameras that led to that."""

    views: Ints
    fit: OrthographicFit
    refusal: ReconstructionError | None = None
    convergence: Convergence | None = None
    flat: bool = False

    @property
    def converges(self) -> bool:
        return self.convergence is not None and self.convergence.significant


def solve_tracks(
    evidence: Evidence, perspective: PerspectiveName, image_size: tuple[int, int] | None, focal: float | None
) -> Answer:
    if (known := evidence.projections) is not None:
        return orthographic.answer(evidence, orthographic.fit_known_projections(evidence.sample, known, evidence.group))
    if perspective == "orthographic":
        return _orthographic_answer(evidence, _try_orthographic(evidence, evidence.group))

    trial, answer = _try_orthographic(evidence, _key_views(evidence)), None
    if perspective == "auto" and not trial.converges:
        if trial.fit.consensus.noise == LEAST_NOISE and trial.fit.consensus.kept.any():
            return _orthographic_answer(evidence, trial)
        if not trial.refusal and trial.fit.consensus.noise < _ROUGH and len(trial.views) == len(evidence.group):
            answer = _orthographic_answer(evidence, trial)
            if not diagnose(evidence, answer):
                return answer

    from equiview.embedding import pinhole

    try:
        with stage("Fitting pinhole views"):
            canvas = pinhole.Canvas.of(evidence, image_size, focal)
            fit = pinhole.fit_pinhole(evidence, canvas, trial.views, trial.convergence, trial.fit.consensus.noise)
    except ReconstructionError:
        if perspective == "pinhole":
            raise
    else:
        better = _gain(evidence, trial, fit) > _SIGNIFICANT
        if better or perspective == "pinhole":
            return pinhole.pinhole_answer(evidence, fit, mirror_ambiguous=not better)
    return answer or _orthographic_answer(evidence, trial)


def _key_views(evidence: Evidence) -> Ints:
    """The frames of a video repeat each other, and a random few of them are enough to choose the perspective."""
    group, lengths = evidence.group, np.bincount(evidence.sample.point)
    count = max(_KEY_VIEWS, int(len(group) * _KEY_LENGTH / np.median(lengths[lengths > 1])))
    key = evidence.overlap.groups(np.isin(np.arange(evidence.view_count), group[:count]))[0]
    return key if count <= len(group) / 2 and len(key) > 0.9 * count else group


def _try_orthographic(evidence: Evidence, views: Ints) -> _Trial:
    tracks = evidence.sample
    with stage("Fitting orthographic views"):
        growth = grow(tracks, evidence.overlap, views)
        try:
            fit = orthographic.fit_unknown_projections(tracks, growth)
        except ReconstructionError as refusal:
            return _Trial(views, OrthographicFit(growth.fit, AFFINE), refusal, flat=growth.rank == 2)
        convergence = find_convergence(tracks, fit.consensus, evidence.overcount) if fit.consensus.kept.any() else None
    return _Trial(views, fit, None, convergence, growth.rank == 2)


def _orthographic_answer(evidence: Evidence, trial: _Trial) -> Answer:
    if len(trial.views) < len(evidence.group):
        trial = _try_orthographic(evidence, evidence.group)
    if trial.refusal:
        raise trial.refusal
    if trial.convergence is None or not trial.converges:
        return orthographic.answer(evidence, trial.fit)
    found, depth = trial.fit.consensus, -1 if trial.convergence.mirrored else 1
    found = replace(found, cameras=found.cameras * [1, 1, depth, 1], points=found.points * [1, 1, depth])
    return replace(orthographic.answer(evidence, replace(trial.fit, consensus=found)), mirror_ambiguous=False)


def _gain(evidence: Evidence, trial: _Trial, fit: "PinholeFit") -> float:
    """How much better the pinhole fits, beyond what its further parameters explain."""
    rival, rows = trial.fit.consensus, np.isin(evidence.sample.view, trial.views)
    rows &= np.bincount(evidence.sample.point[rows], minlength=len(rival.points))[evidence.sample.point] > 1
    noise = max(min(rival.noise, fit.noise), LEAST_NOISE)
    gain = misfit(rival.squares[rows], noise) - misfit(fit.squares[rows], noise)
    return (gain - 2 * len(trial.views) - 2 * len(rival.points) * trial.flat) / evidence.overcount
