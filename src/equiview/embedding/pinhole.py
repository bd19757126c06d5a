"""The pinhole fit: structure from motion, and a start from the orthographic fit for where perspective is weak."""

from dataclasses import dataclass, replace

import numpy as np

from equiview.arrays import Floats, Ints
from equiview.embedding.consensus import estimate_noise
from equiview.embedding.convergence import Convergence
from equiview.embedding.evidence import Answer, Evidence, bounds
from equiview.embedding.refinement import misfit
from equiview.embedding.uncertainty import find_uncertainty
from equiview.errors import ReconstructionError
from equiview.geometry import Camera, invert_poses, make_poses, transform_points
from equiview.mpe.orthographic import view_frames, view_scales
from equiview.sfm import Lens, place_tracks
from equiview.sfm.adjustment import Bundle, adjust
from equiview.sfm.calibration import calibrate
from equiview.sfm.mapping import finish, grow
from equiview.sfm.model import FITS, Model
from equiview.tracks import Tracks, group_rows

_SIDE = 1000  # Pixels that a picture of unknown size is given, whatever the unit of its tracks.
_LEAST_TOLERANCE = 1 / 600  # Of the picture's longer side.


@dataclass(frozen=True, eq=False)
class Canvas:
    """The pixels in which structure from motion works, with the principal point starting in their middle."""

    lens: Lens
    zoom: float  # Pixels per unit of the evidence.

    @classmethod
    def of(cls, evidence: Evidence, image_size: tuple[int, int] | None, focal: float | None) -> "Canvas":
        extent = np.ptp(bounds(evidence.tracks.xy), axis=0)
        zoom = evidence.size if image_size else _SIDE / extent.max()
        width, height = image_size or np.ceil(zoom * extent).clip(1).astype(int).tolist()
        lens = Lens.of(width, height, None, focal and focal * zoom / evidence.size, exact=focal is not None)
        return cls(replace(lens, vouched=focal is not None), zoom)

    @property
    def middle(self) -> Floats:
        return np.array([self.lens.camera.width, self.lens.camera.height]) / 2

    def pixels(self, tracks: Tracks, noise: float) -> Tracks:
        """With weights from which a model knows what to reject. `noise` is in units of the evidence."""
        tolerance = max(2.5 * noise * self.zoom, _LEAST_TOLERANCE * 2 * self.middle.max())
        return Tracks(tracks.view, tracks.point, tracks.xy * self.zoom + self.middle, tracks.weight / tolerance**2)

    def in_users_units(self, camera: Camera, evidence: Evidence) -> Camera:
        unit = evidence.size / self.zoom
        cx, cy = (([camera.cx, camera.cy] - self.middle) * unit + evidence.centre).tolist()
        width, height = (max(round(side * unit), 1) for side in (camera.width, camera.height))
        return replace(camera, width=width, height=height, fx=camera.fx * unit, fy=camera.fy * unit, cx=cx, cy=cy)


@dataclass(frozen=True, eq=False)
class PinholeFit:
    canvas: Canvas
    model: Model
    residuals: Floats  # In units of the evidence.
    squares: Floats  # Per observation: squared error times weight, or NaN.
    noise: float

    @classmethod
    def of(cls, tracks: Tracks, canvas: Canvas, model: Model) -> "PinholeFit":
        lost = np.isnan(model.points[:, 0])
        compromise = (
            model.triangulated(1e6, model.tracks[lost[tracks.point]]).points if lost.any() else np.zeros((0, 3))
        )
        points, count = model.points.copy(), len(compromise)
        points[:count] = np.where(lost[:count, None], compromise, points[:count])
        residuals = _residuals(model, points) / canvas.zoom
        squares = np.sum(residuals**2, axis=1) * tracks.weight
        return cls(canvas, model, residuals, squares, max(estimate_noise(tracks, squares), 1e-9))


def fit_pinhole(
    evidence: Evidence, canvas: Canvas, views: Ints, convergence: Convergence | None, noise: float
) -> PinholeFit:
    """Fit the evidence's sample, `views` first. `noise` is that which the orthographic fit to those views left."""
    tracks = evidence.sample
    if len(views) == len(evidence.group):
        return _best_start(tracks, evidence.view_count, canvas, convergence, noise)
    key = _best_start(tracks[np.isin(tracks.view, views)], evidence.view_count, canvas, convergence, noise)
    model = grow(key.model.triangulated(2 * FITS, canvas.pixels(tracks, key.noise)))
    return PinholeFit.of(tracks, canvas, finish(model))


def _best_start(
    tracks: Tracks, views: int, canvas: Canvas, convergence: Convergence | None, noise: float
) -> PinholeFit:
    """The likelier start goes first, and the other is tried unless it plainly succeeds."""

    def from_pairs() -> PinholeFit:
        return PinholeFit.of(tracks, canvas, place_tracks(canvas.pixels(tracks, 0), [canvas.lens] * views))

    starts, fits, refusals = [from_pairs], [], []
    if convergence is not None:
        starts.insert(
            0 if convergence.significant else 1, lambda: _from_convergence(tracks, convergence, noise, canvas)
        )
    for start in starts:
        try:
            fits.append(fit := start())
        except ReconstructionError as refusal:
            refusals.append(refusal)
            continue
        if fit.noise < noise / 2 and fit.model.used.mean() > 0.95 and fit.model.placed[tracks.view].all():
            return fit
    if not fits:
        raise refusals[0]
    return min(fits, key=lambda fit: misfit(fit.squares, min(each.noise for each in fits)))


def _from_convergence(tracks: Tracks, convergence: Convergence, noise: float, canvas: Canvas) -> PinholeFit:
    """A converging view of scale s is a pinhole that stands `focal` / s from the origin."""
    cameras, lens = convergence.cameras, canvas.lens
    lens = lens if lens.known else lens.with_focal(convergence.focal * canvas.zoom)
    origins = np.column_stack([cameras[:, :, 3], np.full(len(cameras), lens.camera.fx / canvas.zoom)])
    scales = view_scales(cameras)[:, None]
    poses = invert_poses(make_poses(view_frames(cameras) / scales[:, None], origins / scales))
    model = replace(Model.unplaced([lens] * len(cameras), canvas.pixels(tracks, noise)), world_from_camera=poses)
    model = adjust(model.triangulated(4 * FITS), 15, 300).triangulated(2 * FITS)
    if model.used.any() and not model.placed[tracks.view].all():
        model = grow(model)
    if not model.used.any():
        raise ReconstructionError(
            "the views fit no pinhole cameras: they share too few points, or show too little depth"
        )
    return PinholeFit.of(tracks, canvas, finish(calibrate(model)))


def pinhole_answer(evidence: Evidence, fit: PinholeFit, mirror_ambiguous: bool) -> Answer:
    if evidence.sample is not evidence.tracks:
        model = finish(fit.model.triangulated(2 * FITS, fit.canvas.pixels(evidence.tracks, fit.noise)))
        fit = PinholeFit.of(evidence.tracks, fit.canvas, model)
    model, bundle = fit.model, Bundle.of(fit.model)
    noise = fit.noise * fit.canvas.zoom * np.sqrt(model.tracks.weight[0] / evidence.tracks.weight[0])
    found = find_uncertainty(bundle.problem, bundle.start, noise)
    points, uncertainty = np.full((evidence.point_count, 3), np.nan), np.full(evidence.point_count, np.nan)
    points[bundle.points], uncertainty[bundle.points] = model.points[bundle.points], found.points
    return Answer(
        points,
        uncertainty,
        model.used,
        fit.residuals,
        lenses=[fit.canvas.in_users_units(lens.camera, evidence) for lens in model.lenses],
        poses=model.world_from_camera,
        strain=found.strain,
        mirror_ambiguous=mirror_ambiguous,
    )


def _residuals(model: Model, points: Floats) -> Floats:
    tracks, residuals = model.tracks, np.full((len(model.tracks), 2), np.nan)
    order, starts = group_rows(tracks.view, model.view_count)
    camera_from_world = invert_poses(model.world_from_camera)
    for view in np.flatnonzero(model.placed):
        rows = order[starts[view] : starts[view + 1]]
        local = transform_points(camera_from_world[view], points[tracks.point[rows]])
        local[local[:, 2] <= 0] = np.nan
        residuals[rows] = model.lenses[view].camera.project(local) - tracks.xy[rows]
    return residuals
