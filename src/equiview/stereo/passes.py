"""Depth for every view, from coarse to fine.

The first pass searches the whole range of depths, and later ones a thin band around what the last one found. After
each, a depth is kept only where the neighbours' own depth maps agree with it, and planes bridge the gaps for the next.
At the end, plain walls that matching has not settled are filled in.
"""

from dataclasses import replace
from functools import partial

import cv2
import numpy as np

from equiview.arrays import Floats
from equiview.errors import InputError, ReconstructionError
from equiview.parallel import thread_map
from equiview.scene import Scene
from equiview.stereo.backdrop import find_blank
from equiview.stereo.estimate import Estimate, Pass, estimate_view
from equiview.stereo.filling import fill_walls
from equiview.stereo.frames import content_order
from equiview.stereo.fusion import fuse
from equiview.stereo.neighbours import Surroundings, survey_views
from equiview.stereo.pictures import Picture
from equiview.stereo.planes import fit_planes
from equiview.stereo.sighting import cross_check
from equiview.stereo.surface import invert
from equiview.stereo.sweep import WORST

DEPTH_PIXELS = 300_000
_SEARCH_PIXELS = 100_000  # The most at which the whole range is searched.
_SURE = 0.55  # A match this good needs only one other view to agree.
_FUSION_TOLERANCE = 0.003

_SEARCH = Pass("Searching depth", angle=6, sources=5, layers=160, step=1, blur=1, prices=(25, 700), tolerance=0.7)
_REFINE = Pass("Refining depth", angle=9, sources=6, layers=11, step=0.7, blur=1, prices=(25, 300), tolerance=0.7)
_FINISH = Pass("Finishing depth", angle=12, sources=7, layers=9, step=0.6, blur=3, prices=(45, 400), tolerance=1)


def densify(scene: Scene, depth_pixels: int | None = None) -> Scene:
    """The scene with depth and confidence for each view, in maps of about `depth_pixels`, and their fused cloud.

    Masked pixels get no depth. Where a view already has a depth it is kept, with confidence 1. Raises
    `ReconstructionError` if there is no depth at all, as when the cameras stand in one place.
    """
    pixels = DEPTH_PIXELS if depth_pixels is None else depth_pixels
    if pixels < 1:
        raise InputError(f"depth maps need at least one pixel, not {pixels}")
    if not len(scene.sparse.tracks) and all(view.depth is None for view in scene.views):
        raise InputError("the scene has no sparse points, which stereo needs to choose neighbours and depths to try")
    dense = fuse(_with_depth(scene, pixels), _FUSION_TOLERANCE)
    if not len(dense.points):
        raise ReconstructionError(
            "stereo found no depth: no two photos show the same textured, unmasked surface from different places. "
            "Move the camera between photos, or use --sparse for the cameras alone"
        )
    return dense


def _with_depth(scene: Scene, pixels: int) -> Scene:
    order, indices = content_order(scene.views), range(len(scene.views))
    pictures = thread_map(partial(Picture.of, pixels=pixels), [scene.views[i] for i in order])
    surroundings = survey_views([picture.frame for picture in pictures], scene.sparse, order)

    *early, last = _schedule(max(picture.frame.pixels for picture in pictures))
    guesses: list[Floats | None] = [None] * len(pictures)
    for current in early:
        estimates = _run(current, pictures, surroundings, guesses)
        guesses = thread_map(partial(_guess, current, pictures, estimates), indices)
    estimates = _run(last, pictures, surroundings, guesses)
    del guesses
    maps = thread_map(partial(_check, last, pictures, estimates), indices)
    parallaxes = [estimate.parallax for estimate in estimates]
    del estimates
    fill_walls(pictures, maps, parallaxes)
    places = zip(scene.views, np.argsort(order), strict=True)
    views = [replace(view, depth=maps[i][0], confidence=maps[i][1]) for view, i in places]
    return replace(scene, views=views)


def _schedule(pixels: float) -> list[Pass]:
    """The passes that end at `pixels`, with sides that double."""
    sizes = [pixels]
    while sizes[0] > _SEARCH_PIXELS:
        sizes.insert(0, sizes[0] / 4)
    refinements = [replace(_REFINE, pixels=size) for size in sizes[:-1] or sizes]
    return [replace(_SEARCH, pixels=sizes[0]), *refinements, replace(_FINISH, pixels=pixels)]


def _run(
    current: Pass, pictures: list[Picture], surroundings: list[Surroundings | None], guesses: list[Floats | None]
) -> list[Estimate]:
    def run(i: int) -> Estimate:
        return estimate_view(current, pictures[i], pictures, surroundings[i], guesses[i])

    return thread_map(run, range(len(pictures)), current.label)


def _check(current: Pass, pictures: list[Picture], estimates: list[Estimate], index: int) -> tuple[Floats, Floats]:
    """The depths that the neighbours bear out, and their confidence."""
    own = estimates[index]
    others = [(own.frame.into(estimates[j].frame), estimates[j].depth) for j in own.neighbours]
    agreeing, nearness = cross_check(invert(own.depth), others, current.tolerance * own.parallax)
    likeness = 1 - own.cost / np.float32(WORST + 1)
    trusted = (agreeing >= 2) | ((agreeing == 1) & (likeness > _SURE))
    depth, confidence = invert(nearness) * trusted, likeness * agreeing / (agreeing + 2) * trusted
    if (given := pictures[index].given(own.frame)) is not None:
        kept = (given > 0) & (own.depth > 0)
        depth[kept], confidence[kept] = own.depth[kept], 1
    return depth, confidence


def _guess(current: Pass, pictures: list[Picture], estimates: list[Estimate], index: int) -> Floats | None:
    """Each pixel's own inverse depth where texture vouches for it, elsewhere a plane's, and NaN on a backdrop."""
    own, (depth, confidence) = estimates[index], _check(current, pictures, estimates, index)
    if not own.neighbours or not confidence.any():
        return None
    nearness, evidence, colors = invert(depth), own.evidence / np.float32(255), pictures[index].colors(own.frame)
    blank = find_blank(colors, evidence, confidence > 0)
    planes = fit_planes(nearness, confidence * ~blank, colors, own.parallax / 2)
    return np.where(blank, np.nan, cv2.medianBlur(planes + evidence * (confidence > 0) * (nearness - planes), 3))
