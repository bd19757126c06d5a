"""The result of `embed`."""

from dataclasses import dataclass
from os import PathLike
from typing import Literal

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.embedding.findings import Finding
from equiview.embedding.given import Labels
from equiview.geometry import Camera
from equiview.paths import user_path


@dataclass(frozen=True, eq=False, repr=False)
class Shape:
    """Points in 3D, the views that see them, and how far to trust both. Views and points are in the input's order.

    Orthographic shapes are in the input's units. A pinhole shape has no unit, and is given a median radius of 1.
    """

    points: Floats  # (points, 3); NaN where the data cannot place a point.
    uncertainty: Floats  # (points,) the RMS distance to each point's true place. NaN for the paper's method.
    placed_views: Bools
    method: Literal["robust", "paper", "mds"]
    perspective: Literal["orthographic", "pinhole"]
    scale_per_view: bool  # Whether orthographic views needed a scale each.
    mirror_ambiguous: bool  # Whether the mirrored shape fits as well.
    findings: list[Finding]
    observations: int
    kept: int  # Observations that the result rests on.
    rejected: Ints  # (rejected, 2): view and point of those that the others contradict.
    error: float  # The median distance from a kept observation to its point's image, in the input's units.
    labels: Labels
    # Orthographic view k sees x at projections[k] @ x + offsets[k]. NaN for a view that is not placed.
    projections: Floats | None = None  # (views, 2, 3)
    offsets: Floats | None = None  # (views, 2); None where only distances were fitted.
    stress: float | None = None  # The paper's sum over pairs of placed points; estimated when they are many.
    stress_rms: float | None = None  # The RMS misfit of one such pair.
    # Pinhole views.
    cameras: list[Camera] | None = None
    world_from_camera: Floats | None = None  # (views, 4, 4)

    @property
    def placed(self) -> Bools:
        return np.isfinite(self.points[:, 0])

    @property
    def determined(self) -> bool:
        """Whether the data determine the placed points, up to a rigid motion and any stated mirror or scale."""
        return not any(finding.undermines_shape for finding in self.findings)

    def save(self, folder: str | PathLike[str], overwrite: bool = False) -> None:
        """Write the result folder, whole or not at all."""
        from equiview.embedding.folder import save_shape

        save_shape(self, user_path(folder), overwrite)

    @classmethod
    def load(cls, folder: str | PathLike[str]) -> "Shape":
        """Read a result folder. Its views and points come back with labels, which are text."""
        from equiview.embedding.folder import load_shape

        return load_shape(user_path(folder))

    def __repr__(self) -> str:
        points, views = (f"{placed.sum()} of {len(placed)}" for placed in (self.placed, self.placed_views))
        return f"Shape({points} points, {views} {self.perspective} views, findings={[f.kind for f in self.findings]})"
