"""What every route finds out about a list of photos, before any image is undistorted or exported."""

from dataclasses import dataclass, field

import numpy as np

from equiview.arrays import Bools, Floats
from equiview.geometry import Camera
from equiview.tracks import Tracks


@dataclass(frozen=True, eq=False)
class Placement:
    """Cameras and sparse points in one frame of any origin, heading and scale. Views are numbered like the photos."""

    cameras: list[Camera]  # Each photo's lens, in its upright pixels at full size.
    world_from_camera: Floats  # (photos, 4, 4); NaN for a photo that was not placed.
    points: Floats  # (points, 3)
    tracks: Tracks  # Where placed photos see the points, in the pixels of `cameras`.
    confirmed: Bools  # The photos whose poses are borne out by what they show.
    reasons: dict[int, str] = field(default_factory=dict)  # Why a photo was left out, or what its pose rests on.
    other_groups: list[list[int]] = field(default_factory=list)  # Photos that overlap each other but not the rest.
    warnings: list[str] = field(default_factory=list)

    @property
    def placed(self) -> Bools:
        return np.isfinite(self.world_from_camera[:, 0, 0])
