"""From an answer to a `Shape`: a frame that belongs to no view, and the user's order and units."""

from dataclasses import replace
from typing import Literal

import numpy as np

from equiview.arrays import Floats
from equiview.embedding.diagnosis import diagnose, radius
from equiview.embedding.evidence import Answer, Evidence
from equiview.embedding.order import ranks
from equiview.embedding.shape import Shape
from equiview.geometry import Similarity, make_poses, unit
from equiview.mpe.orthographic import view_frames, view_scales
from equiview.mpe.stress import stress

_STRESS_PAIRS = 2_000_000
_FRAMING = 100_000  # Points from which the frame is chosen.


def present(evidence: Evidence, answer: Answer, method: Literal["robust", "paper", "mds"]) -> Shape:
    order, tracks = evidence.order, evidence.tracks
    views, points = ranks(order.views), ranks(order.points)
    by_distances = evidence.distances is not None or method != "robust"
    frame = _frame(evidence, answer, by_distances)
    placed = frame.points(answer.points)

    contradicted = ~answer.kept & answer.placed[tracks.view]
    contradicted &= np.bincount(tracks.point[answer.placed[tracks.view]], minlength=len(points))[tracks.point] > 1
    rejected = np.column_stack([order.views[tracks.view[contradicted]], order.points[tracks.point[contradicted]]])
    shape = Shape(
        points=placed.take(points, axis=0),
        uncertainty=frame.scale * answer.uncertainty[points],
        placed_views=answer.placed[views],
        method=method,
        perspective="pinhole" if answer.cameras is None else "orthographic",
        scale_per_view=answer.scaled,
        mirror_ambiguous=answer.mirror_ambiguous,
        findings=diagnose(evidence, answer),
        observations=len(tracks),
        kept=int(answer.kept.sum()),
        rejected=rejected[np.lexsort(rejected.T[::-1])],
        error=evidence.size * float(np.median(np.hypot(*answer.residuals.T)[answer.kept])),
        labels=order.labels,
    )
    if answer.cameras is None:
        assert answer.lenses is not None and answer.poses is not None
        return replace(
            shape, cameras=[answer.lenses[v] for v in views], world_from_camera=frame.poses(answer.poses)[views]
        )

    projections = answer.cameras[:, :, :3] @ frame.rotation.T * (evidence.size / frame.scale)
    offsets = evidence.size * answer.cameras[:, :, 3] + evidence.centre - projections @ frame.translation
    if evidence.projections is not None:
        projections = np.where(answer.placed[:, None, None], evidence.projections, np.nan)
    total, rms = _stress(evidence, placed, projections)
    return replace(
        shape,
        projections=projections[views],
        offsets=None if by_distances else offsets[views],
        stress=total,
        stress_rms=rms,
    )


def _frame(evidence: Evidence, answer: Answer, by_distances: bool) -> Similarity:
    """Centred, and upright where pictures have a top. Known projections bring their own axes."""
    some = answer.points[np.isfinite(answer.points[:, 0])][:_FRAMING]
    middle, scale = some.mean(0), evidence.size
    rotation: Floats = np.eye(3)
    if answer.cameras is None:
        assert answer.poses is not None
        middle, scale, rotation = np.median(some, axis=0), 1 / radius(some), _level(answer.poses[answer.placed])
    elif evidence.projections is not None:
        if not by_distances:  # The origin that leaves the least for the offsets to explain.
            cameras = answer.cameras[answer.placed]
            offsets = cameras[:, :, 3] + evidence.centre / evidence.size
            middle = -np.linalg.lstsq(cameras[:, :, :3].reshape(-1, 3), offsets.ravel())[0]
    elif by_distances:
        rotation = np.linalg.eigh((some - middle).T @ (some - middle))[1].T[::-1]
    else:
        axes = unit(view_frames(answer.cameras[answer.placed])).mT
        scale *= float(np.nanmean(view_scales(answer.cameras)))
        rotation = _level(make_poses(axes, -axes[:, :, 2]), by_tops=True)
    return Similarity(scale, rotation, -scale * rotation @ middle)


def _level(world_from_camera: Floats, by_tops: bool = False) -> Floats:
    """`by_tops` trusts only the tops of the pictures: orthographic views often show an object that is being turned."""
    from equiview.scene.upright import estimate_up, level_rotation

    top = -world_from_camera[:, :3, 1].mean(0)
    up = unit(top) if by_tops and np.linalg.norm(top) > 0.5 else estimate_up(world_from_camera)
    return level_rotation(up, world_from_camera)


def _stress(evidence: Evidence, points: Floats, projections: Floats) -> tuple[float, float]:
    tracks = evidence.tracks
    views = evidence.view_distances(int(np.sqrt(2 * _STRESS_PAIRS / evidence.view_count)))
    used = points[: max(view.points.max(initial=0) for view in views) + 1]
    found = stress(views, used, projections)
    if evidence.distances is not None:
        return found.total, found.rms
    counts = np.bincount(tracks.view[np.isfinite(points[:, 0])[tracks.point]], minlength=len(views))
    counts = counts[np.isfinite(projections[:, 0, 0])]
    return found.rms**2 * float(np.sum(counts * (counts - 1) / 2)), found.rms
