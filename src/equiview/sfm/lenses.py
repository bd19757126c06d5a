"""Lenses while they are being calibrated: what is believed of each, and which views share what."""

from collections.abc import Hashable, Sequence
from dataclasses import dataclass, replace

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.geometry import Camera
from equiview.mpe import BLOCK, Prior
from equiview.mpe.pinhole import LensTerm, lens_block, with_lens

GUESSED, TAGGED = 0.5, 0.04  # How far off, as a share, a focal length may be: with no source, and from EXIF.
_OPTICS = [LensTerm.FOCAL, LensTerm.K1, LensTerm.K2]


@dataclass(frozen=True)
class Lens:
    """One view's camera. Views with equal `Lens` values share a parameter block."""

    camera: Camera
    # Lenses with the same optics share focal length and distortion, however the camera was held.
    optics: Hashable
    doubt: float = GUESSED  # Of the first focal length.
    known: frozenset[LensTerm] = frozenset()  # Terms that the user gave. They never move.
    vouched: bool = True  # Whether sharing `optics` is a fact, or a guess that the data may overturn.
    free: frozenset[LensTerm] = frozenset({LensTerm.FOCAL})
    first_focal: float = 0.0
    cropped: bool = False  # Then the principal point may be anywhere.

    @classmethod
    def of(cls, width: int, height: int, optics: Hashable, focal: float | None = None, exact: bool = False) -> "Lens":
        """An ideal lens to start from. Without a `focal` length, it has an ordinary field of view."""
        camera = Camera.centred(width, height, focal or float(max(width, height)))
        return cls(camera, optics, TAGGED if focal else GUESSED, frozenset({LensTerm.FOCAL} if exact else ()))

    @classmethod
    def given(cls, camera: Camera) -> "Lens":
        return cls(camera, camera, TAGGED, frozenset(LensTerm))

    def __post_init__(self) -> None:
        object.__setattr__(self, "first_focal", self.first_focal or self.camera.fx)

    def with_focal(self, focal: float) -> "Lens":
        """The same lens, with `focal` as its first guess."""
        camera = replace(self.camera, fx=focal, fy=focal * self.camera.fy / self.camera.fx)
        return replace(self, camera=camera, first_focal=focal)

    def alone(self, view: int) -> "Lens":
        """The same lens, no longer shared with any other view."""
        return replace(self, optics=(self.optics, view), vouched=True)

    def expected(self) -> Floats:
        """The lens block of an ideal camera."""
        return lens_block(Camera.centred(self.camera.width, self.camera.height, self.first_focal))

    def spread(self) -> Floats:
        """How far real cameras stray from `expected`, term by term."""
        centre = (0.25 if self.cropped else 0.015) * max(self.camera.width, self.camera.height)
        return np.array([self.doubt * self.first_focal, 0.005, centre, centre, 0.1, 0.1])


@dataclass(frozen=True, eq=False)
class LensBlocks:
    """The distinct lenses of some views, as the solver takes them."""

    lenses: list[Lens]
    of_view: Ints

    @classmethod
    def of(cls, lenses: Sequence[Lens]) -> "LensBlocks":
        return cls(list(dict.fromkeys(lenses)), number(lenses))

    def values(self) -> Floats:
        return np.array([lens_block(lens.camera) for lens in self.lenses])

    def of_views(self, values: Floats) -> list[Lens]:
        """Each view's lens, with these values for the blocks."""
        lenses = zip(self.lenses, values, strict=True)
        changed = [replace(lens, camera=with_lens(lens.camera, block)) for lens, block in lenses]
        return [changed[index] for index in self.of_view]

    def free(self) -> Bools:
        return np.array([[term in lens.free - lens.known for term in LensTerm] for lens in self.lenses])

    def prior(self, poses: int, variance: float) -> Prior:
        """For these blocks after `poses` others, where weighted residuals have this `variance`."""
        mean, spread = np.array([(lens.expected(), lens.spread()) for lens in self.lenses]).swapaxes(0, 1)
        none = np.zeros((poses, BLOCK))
        return Prior(np.vstack([none, mean]), np.vstack([none, self.free() * variance / spread**2]))

    def ties(self) -> Ints:
        ties = np.arange(len(self.lenses) * BLOCK).reshape(-1, BLOCK)
        optics = number([lens.optics for lens in self.lenses])
        ties[:, _OPTICS] = ties[np.unique(optics, return_index=True)[1][optics]][:, _OPTICS]
        return ties


def number(labels: Sequence[Hashable]) -> Ints:
    """Labels as numbers from 0, in order of first appearance."""
    numbers: dict[Hashable, int] = {}
    return np.array([numbers.setdefault(label, len(numbers)) for label in labels], np.int64)
