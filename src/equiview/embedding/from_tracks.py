"""Our method for tracks, and its choice between the perspectives."""

from contextlib import suppress
from dataclasses import replace
from typing import Literal

from equiview.embedding import orthographic
from equiview.embedding.consensus import LEAST_NOISE, Consensus
from equiview.embedding.convergence import Convergence, find_convergence
from equiview.embedding.evidence import Answer, Evidence
from equiview.embedding.growth import grow
from equiview.embedding.orthographic import OrthographicFit
from equiview.embedding.refinement import misfit
from equiview.errors import ReconstructionError
from equiview.progress import stage

PerspectiveName = Literal["auto", "orthographic", "pinhole"]

_GOOD_NOISE, _GOOD_SHARE = 0.02, 0.7  # An orthographic fit within these leaves no doubt that it found the right basin.


def solve_tracks(
    evidence: Evidence, perspective: PerspectiveName, image_size: tuple[int, int] | None, focal: float | None
) -> Answer:
    tracks, group = evidence.sample, evidence.group
    if evidence.projections is not None:
        return orthographic.answer(evidence, orthographic.fit_known_projections(tracks, evidence.projections, group))

    with stage("Fitting orthographic views"):
        growth, fit, refusal = grow(tracks, evidence.overlap, group), None, None
        try:
            fit = orthographic.fit_unknown_projections(tracks, growth)
        except ReconstructionError as error:
            refusal = error
        best = fit.consensus if fit else growth.fit
        noisy = best.noise > LEAST_NOISE
        convergence = find_convergence(tracks, best) if fit and (noisy or perspective == "pinhole") else None
    converges = convergence is not None and convergence.significant

    sound = fit and best.noise < _GOOD_NOISE and best.kept.mean() > _GOOD_SHARE and best.placed[group].all()
    if perspective == "pinhole" or (perspective == "auto" and noisy and (converges or not sound)):
        # A flat fit has a parameter less for each point, which the comparison must allow for.
        margin = 30 + 2 * len(group) + (2 * len(best.points) if growth.rank == 2 else 0)
        if answer := _pinhole(
            evidence, best, convergence, image_size, focal, None if perspective == "pinhole" else margin
        ):
            return answer
    if fit is None:
        raise refusal or ReconstructionError("no fit was found")
    if convergence is not None and convergence.significant:
        return replace(orthographic.answer(evidence, _unmirrored(fit, convergence)), mirror_ambiguous=False)
    return orthographic.answer(evidence, fit)


def _pinhole(
    evidence: Evidence,
    rival: Consensus,
    convergence: Convergence | None,
    image_size: tuple[int, int] | None,
    focal: float | None,
    margin: float | None,
) -> Answer | None:
    """The better of the two pinhole fits, if it beats the `rival` by `margin`. Without a margin, it is that or an error."""
    from equiview.embedding import pinhole

    canvas, tracks, fits = pinhole.Canvas.of(evidence, image_size, focal), evidence.sample, []
    with stage("Fitting pinhole views"):
        if convergence and (weak := pinhole.from_convergence(tracks, convergence, rival.noise, canvas)):
            fits.append(weak)
        with suppress(*[ReconstructionError] if fits or margin is not None else []):
            fits.append(pinhole.from_pairs(tracks, evidence.view_count, canvas))
    if not fits:
        return None
    noise = min(rival.noise, *(fit.noise for fit in fits))
    best = min(fits, key=lambda fit: misfit(fit.squares, noise))
    gain = misfit(rival.squares, noise) - misfit(best.squares, noise)
    if margin is not None and gain < margin:
        return None
    return pinhole.pinhole_answer(evidence, best, mirror_ambiguous=gain < 30)


def _unmirrored(fit: OrthographicFit, convergence: Convergence) -> OrthographicFit:
    if not convergence.mirrored:
        return fit
    old = fit.consensus
    return replace(fit, consensus=replace(old, cameras=old.cameras * [1, 1, -1, 1], points=old.points * [1, 1, -1]))
