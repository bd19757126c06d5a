"""Freeing each term of a lens only as far as the data support it."""

from dataclasses import replace

import numpy as np

from equiview.arrays import Bools, Floats
from equiview.mpe.layout import Layout
from equiview.mpe.normal_equations import NormalEquations
from equiview.mpe.pinhole import LensTerm, lens_block, with_lens
from equiview.sfm.adjustment import Bundle, adjust, view_errors
from equiview.sfm.lenses import Lens
from equiview.sfm.model import FITS, Model

UNSURE_FOCAL = 0.03  # A `focal_doubt`.
_PER_VIEW = 450
_SUPPORTED = 0.5  # A term is freed if the data would narrow its spread among real cameras to this share or less.
_OWN_FOCAL_GAIN = 0.7  # A view gets its own lens if that cuts its error to this share.
_OFF_CENTRE = 0.04  # A picture counts as cropped if its principal point moves by this share of its longer side,
_CROP_GAIN = 0.85  # and that cuts its error to this share.


def calibrate(model: Model) -> Model:
    """Decide which terms to solve for and which views share a lens, and fit the lenses."""
    model = _fit_supported_terms(model)
    zoomed, cropped = _with_zooms(model), _cropped_views(model)
    if not cropped.any():
        return zoomed
    # Focal lengths of their own can imitate a crop, so the two explanations compete.
    rival = _with_crops(model, cropped)
    before, by_zooms, by_crops = (np.nanmean(view_errors(each)[cropped]) for each in (model, zoomed, rival))
    return _with_zooms(rival) if by_crops < min(_CROP_GAIN * before, 1.05 * by_zooms) else zoomed


def focal_doubt(model: Model) -> float:
    """How uncertain the typical placed view's focal length is, as a share of it; 0 if it was given."""
    bundle = Bundle.of(model, _PER_VIEW)
    shares = _deviations(bundle)[:, LensTerm.FOCAL] / bundle.lenses.values()[:, LensTerm.FOCAL]
    return float(np.median(shares[bundle.lenses.of_view[model.placed]]))


def _with_zooms(model: Model) -> Model:
    differs = _zoomed_views(model)
    if not differs.any():
        return model
    lenses = [lens.alone(view) if differs[view] else lens for view, lens in enumerate(model.lenses)]
    return _fit_supported_terms(adjust(replace(model, lenses=lenses), 15, _PER_VIEW).triangulated(2 * FITS))


def _with_crops(model: Model, cropped: Bools) -> Model:
    lenses = [_as_cropped(lens) if cropped[view] else lens for view, lens in enumerate(model.lenses)]
    return _fit_supported_terms(adjust(replace(model, lenses=lenses), 30, _PER_VIEW).triangulated(2 * FITS))


def _cropped_views(model: Model) -> Bools:
    """The views whose principal point, once it may go anywhere, sets off for a place far from the middle."""
    if model.placed.sum() < 3 or not model.used.any():
        return np.zeros(model.view_count, bool)
    loose = adjust(replace(model, lenses=list(map(_as_cropped, model.lenses))), 2, _PER_VIEW // 2)
    cameras = [lens.camera for lens in loose.lenses]
    offsets = [np.hypot(c.cx - c.width / 2, c.cy - c.height / 2) / max(c.width, c.height) for c in cameras]
    observing = np.bincount(model.tracks.view[model.used], minlength=model.view_count) > 0
    return observing & (np.array(offsets) > _OFF_CENTRE) & [LensTerm.CX not in lens.known for lens in model.lenses]


def _as_cropped(lens: Lens) -> Lens:
    return replace(lens, cropped=True, free=lens.free | {LensTerm.CX, LensTerm.CY})


def _zoomed_views(model: Model) -> Bools:
    """The views that need a focal length of their own: equal sizes, or even equal tags, do not prove an equal zoom."""
    if (
        len({lens.optics for lens in model.lenses}) == model.view_count
        or model.placed.sum() < 4
        or not model.used.any()
    ):
        return np.zeros(model.view_count, bool)
    shared = adjust(model, 1, _PER_VIEW // 2)
    lenses = [replace(lens.alone(view), free=frozenset({LensTerm.FOCAL})) for view, lens in enumerate(shared.lenses)]
    apart = adjust(replace(shared, lenses=lenses), 2)
    zoom = np.log([own.camera.fx / common.camera.fx for own, common in zip(apart.lenses, shared.lenses, strict=True)])
    differs = (view_errors(apart) < _OWN_FOCAL_GAIN * view_errors(shared)) & (np.abs(zoom - np.median(zoom)) > 0.02)
    return differs | (differs.sum() > 0.4 * model.placed.sum())


def _fit_supported_terms(model: Model) -> Model:
    if not model.used.any():
        return model
    bundle = Bundle.of(model.freeing(*LensTerm), _PER_VIEW)
    decided = []
    for lens, deviation in zip(bundle.lenses.lenses, _deviations(bundle), strict=True):
        supported = deviation < _SUPPORTED * lens.spread()
        supported[LensTerm.FOCAL] = True
        supported[[LensTerm.CX, LensTerm.CY]] = supported[LensTerm.CX] or supported[LensTerm.CY]
        camera = with_lens(lens.camera, np.where(supported, lens_block(lens.camera), lens.expected()))
        decided.append(replace(lens, camera=camera, free=frozenset(term for term in LensTerm if supported[term])))
    model = replace(model, lenses=[decided[index] for index in bundle.lenses.of_view])
    return adjust(model, 15, _PER_VIEW).triangulated(2 * FITS)


def _deviations(bundle: Bundle) -> Floats:
    """The standard deviation (lenses, terms) of each lens term, with all else free; 0 for a fixed one."""
    layout = Layout(bundle.problem, bundle.start)
    unknown = layout.unknown[bundle.lens_blocks]
    deviations = np.zeros(unknown.shape)
    if (unknown >= 0).any():
        distinct, position = np.unique(unknown[unknown >= 0], return_inverse=True)
        variances = NormalEquations(layout, bundle.start).covariance(distinct).diagonal()
        deviations[unknown >= 0] = np.sqrt(variances * bundle.variance)[position]
    return deviations
