"""One view's depth in one pass, before any other view has a say."""

from collections.abc import Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from equiview.arrays import Floats, Pixels
from equiview.stereo.backdrop import find_clipped
from equiview.stereo.frames import Frame
from equiview.stereo.neighbours import Neighbour, Surroundings
from equiview.stereo.pictures import Picture
from equiview.stereo.semiglobal import best_layers
from equiview.stereo.surface import invert
from equiview.stereo.sweep import Source, sweep

_LEAST_LAYERS = 16
_CLEAR_DIP = 20  # The dip in cost at which a match is as likely to come from texture as from noise.
_LEAST_PARALLAX = 2  # Pixels. Anything farther, such as a cloud, has no measurable depth.


@dataclass(frozen=True)
class Pass:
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


@dataclass(frozen=True, eq=False)
class Estimate:
    frame: Frame
    depth: Floats
    cost: Pixels
    evidence: Pixels  # From 0, where any depth would match as well, to 255.
    neighbours: list[int]
    parallax: float  # The change of inverse depth that moves a point by one pixel in the neighbours.


def estimate_view(
    current: Pass, picture: Picture, pictures: Sequence[Picture], around: Surroundings | None, guess: Floats | None
) -> Estimate:
    """Search a band around the inverse depths `guess` where they are not NaN, or without them the whole range."""
    frame = picture.frame.shrunk(current.pixels)
    gray = picture.gray(frame)
    neighbours = around.neighbours(current.angle) if around else []
    nearness, evidence, cost, parallax = np.zeros_like(gray), np.zeros_like(gray), np.zeros(gray.shape, np.uint8), 0.0
    if around and (compared := neighbours[: current.sources]):
        parallax = float(1 / (frame.camera.fx * np.mean([neighbour.baseline for neighbour in compared])))
        step = current.step * parallax
        if guess is None:
            count = np.clip((around.near - around.far) / step, min(_LEAST_LAYERS, current.layers), current.layers)
            base, offsets = np.zeros_like(gray), np.linspace(around.far, around.near, int(count))
        else:
            base = np.asarray(cv2.resize(guess, frame.size), np.float32)
            offsets = np.linspace(-step, step, current.layers) * (current.layers // 2)
        sources = [_source(frame, pictures[neighbour.index], neighbour) for neighbour in compared]
        costs = sweep(gray, sources, np.nan_to_num(base), offsets, current.blur)
        layer, cost, dip = best_layers(costs, gray, *current.prices)
        nearness = base + np.float32(offsets[0]) + layer * np.float32(offsets[1] - offsets[0])
        clarity = cv2.blur(dip, (5, 5)).clip(0) / _CLEAR_DIP
        evidence = 1 - 1 / (1 + clarity * clarity * clarity)
        nearness[find_clipped(picture.colors(frame), evidence) | (nearness < _LEAST_PARALLAX * parallax)] = 0
    if (given := picture.given(frame)) is not None:
        nearness, evidence = np.where(given > 0, given, nearness), np.where(given > 0, 1, evidence)
    depth, indices = invert(nearness) * picture.usable(frame), [neighbour.index for neighbour in neighbours]
    return Estimate(frame, depth, cost, (255 * evidence).astype(np.uint8), indices, parallax)


def _source(frame: Frame, other: Picture, neighbour: Neighbour) -> Source:
    """A neighbour's picture, shrunk until its pixels are as large on the scene as those of `frame`."""
    detail = neighbour.zoom * other.frame.camera.fx / frame.camera.fx
    matching = other.frame.shrunk(other.frame.pixels / detail**2)
    return Source.of(other.gray(matching), frame.into(matching))
