"""Depth for every view, from coarse to fine.

The first pass searches the whole range of depths, and later ones a thin band around what the last one found. After
each, a depth is kept only where the neighbours' own depth maps agree with it, and planes bridge the gaps for the next.
"""

from dataclasses import dataclass, replace
from functools import partial

import cv2
import numpy as np
from scipy.sparse import csr_array

from equiview.arrays import Floats, Pixels
from equiview.errors import InputError
from equiview.parallel import thread_map
from equiview.scene import Scene
from equiview.stereo.frames import content_order
from equiview.stereo.fusion import fuse
from equiview.stereo.neighbours import Surroundings, survey
from equiview.stereo.pictures import Picture
from equiview.stereo.planes import fit_planes
from equiview.stereo.semiglobal import best_layers
from equiview.stereo.sighting import cross_check
from equiview.stereo.surface import invert
from equiview.stereo.sweep import WORST, Source, sweep

DEPTH_PIXELS = 300_000
_SEARCH_PIXELS = 100_000  # The most at which the whole range is searched.
_SURE = 0.6  # A match this good needs only one other view to agree.
_FUSION_TOLERANCE = 0.006


@dataclass(frozen=True)
class _Pass:
    """Steps and tolerances are in pixels of parallax, and prices in the unit of `sweep`'s costs."""

    label: str
    angle: float  # Degrees to the ideal neighbour: narrow ones match easily, and wide ones measure well.
    sources: int  # How many neighbours are compared.
    layers: int
    step: float  # Between layers.
    blur: int
    prices: tuple[int, int]  # Of a step and of a jump between adjacent pixels.
    tolerance: float  # Within which depth maps agree.
    pixels: float = 0


_SEARCH = _Pass("Searching depth", angle=5, sources=5, layers=160, step=1, blur=1, prices=(40, 500), tolerance=1)
_REFINE = _Pass("Refining depth", angle=8, sources=6, layers=11, step=0.7, blur=1, prices=(40, 400), tolerance=1)
_FINISH = _Pass("Finishing depth", angle=12, sources=6, layers=7, step=0.6, blur=3, prices=(70, 500), tolerance=1.5)


@dataclass(frozen=True, eq=False)
class _Match:
    """One view's unchecked result of a pass."""

    depth: Floats
    cost: Pixels
    neighbours: list[int]
    parallax: float  # The change of inverse depth that moves a point by one pixel in the neighbours.


def densify(scene: Scene, depth_pixels: int | None = None) -> Scene:
    """The scene with depth and confidence for each view, in maps of about `depth_pixels`, and their fused cloud.

    Masked pixels get no depth. Where a view already has a depth it is kept, with confidence 1.
    """
    return fuse(estimate_depth(scene, DEPTH_PIXELS if depth_pixels is None else depth_pixels), _FUSION_TOLERANCE)


def estimate_depth(scene: Scene, pixels: int) -> Scene:
    if pixels < 1:
        raise InputError(f"depth maps need at least one pixel, not {pixels}")
    order, tracks = content_order(scene.views), scene.sparse.tracks
    if not len(tracks) and all(view.depth is None for view in scene.views):
        raise InputError(
            "the scene has no sparse points, which stereo needs to choose neighbours and a range of depths"
        )
    pictures = thread_map(partial(Picture.of, pixels=pixels), [scene.views[i] for i in order])
    frames, indices = [picture.frame for picture in pictures], range(len(pictures))
    shape = len(order), len(scene.sparse.points)
    seen = csr_array((np.ones(len(tracks), np.int32), (tracks.view, tracks.point)), shape)[order]
    surroundings = thread_map(partial(survey, frames, scene.sparse.points, seen), indices)

    *early, last = _schedule(max(frame.camera.width * frame.camera.height for frame in frames))
    guesses: list[Floats | None] = [None] * len(pictures)
    for current in early:
        matches = thread_map(partial(_match, current, pictures, surroundings, guesses), indices, current.label)
        guesses = thread_map(partial(_guess, current, pictures, matches), indices)
    matches = thread_map(partial(_match, last, pictures, surroundings, guesses), indices, last.label)
    del guesses
    views = list(scene.views)
    for i, (depth, confidence) in zip(
        order, thread_map(partial(_check, last, pictures, matches), indices), strict=True
    ):
        views[i] = replace(views[i], depth=depth, confidence=confidence)
    return replace(scene, views=views)


def _schedule(pixels: float) -> list[_Pass]:
    """The passes that end at `pixels`, with sides that double."""
    sizes = [pixels]
    while sizes[0] > _SEARCH_PIXELS:
        sizes.insert(0, sizes[0] / 4)
    refinements = [replace(_REFINE, pixels=size) for size in sizes[:-1] or sizes]
    return [replace(_SEARCH, pixels=sizes[0]), *refinements, replace(_FINISH, pixels=pixels)]


def _match(
    current: _Pass,
    pictures: list[Picture],
    surroundings: list[Surroundings | None],
    guesses: list[Floats | None],
    index: int,
) -> _Match:
    picture, around, guess = pictures[index], surroundings[index], guesses[index]
    frame = picture.frame.shrunk(current.pixels)
    gray = picture.gray(frame)
    neighbours = around.neighbours(current.angle) if around else []
    nearness, cost, parallax = np.zeros_like(gray), np.zeros(gray.shape, np.uint8), 0.0
    if around and neighbours:
        sources = []
        for neighbour in neighbours[: current.sources]:
            other = pictures[neighbour.index]
            detail = neighbour.zoom * other.frame.camera.fx / frame.camera.fx
            matching = other.frame.shrunk(np.prod(other.frame.size) / detail**2)  # Its pixels are as large as ours.
            sources.append(Source.of(other.gray(matching), frame.into(matching)))
        parallax = float(
            1 / (frame.camera.fx * np.mean([neighbour.baseline for neighbour in neighbours[: current.sources]]))
        )
        step = current.step * parallax
        if guess is None:
            base = np.zeros_like(gray)
            offsets = np.linspace(
                around.far, around.near, int(np.clip((around.near - around.far) / step, 16, current.layers))
            )
        else:
            base = cv2.resize(guess, frame.size, interpolation=cv2.INTER_LINEAR)
            offsets = (np.arange(current.layers) - current.layers // 2) * step
        layer, cost = best_layers(sweep(gray, sources, base, offsets, current.blur), gray, *current.prices)
        nearness = base + np.float32(offsets[0]) + layer * np.float32(offsets[1] - offsets[0])
    if (given := picture.given(frame)) is not None:
        nearness = np.where(given > 0, given, nearness)
    return _Match(
        invert(nearness) * picture.usable(frame), cost, [neighbour.index for neighbour in neighbours], parallax
    )


def _check(current: _Pass, pictures: list[Picture], matches: list[_Match], index: int) -> tuple[Floats, Floats]:
    """The depths that the neighbours bear out, and their confidence."""
    match, frame = matches[index], pictures[index].frame.shrunk(current.pixels)
    others = [(frame.into(pictures[j].frame.shrunk(current.pixels)), matches[j].depth) for j in match.neighbours]
    agreeing, nearness = cross_check(invert(match.depth), others, current.tolerance * match.parallax)
    likeness = 1 - match.cost / np.float32(WORST + 1)
    trusted = (agreeing >= 2) | ((agreeing == 1) & (likeness > _SURE))
    depth, confidence = invert(nearness) * trusted, likeness * agreeing / (agreeing + 2) * trusted
    if (given := pictures[index].given(frame)) is not None:
        kept = (given > 0) & (match.depth > 0)
        depth[kept], confidence[kept] = match.depth[kept], 1
    return depth, confidence


def _guess(current: _Pass, pictures: list[Picture], matches: list[_Match], index: int) -> Floats | None:
    """An inverse depth for every pixel, around which the next pass searches."""
    depth, confidence = _check(current, pictures, matches, index)
    if not matches[index].neighbours or not confidence.any():
        return None
    nearness, colors = invert(depth), pictures[index].colors(pictures[index].frame.shrunk(current.pixels))
    planes, _ = fit_planes(nearness, confidence**2, colors, np.float32(matches[index].parallax / 2))
    return cv2.medianBlur(np.where(confidence > 0, nearness, planes), 3)
