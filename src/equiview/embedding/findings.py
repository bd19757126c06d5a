"""What a user should know about a result."""

from dataclasses import dataclass
from typing import Literal

Kind = Literal[
    "disconnected",
    "few-shared-points",
    "two-views",
    "narrow-band",
    "flat",
    "collinear",
    "uncertain",
    "not-rigid",
    "not-pictures",
    "poor-fit",
]
_UNDETERMINED = {"two-views", "narrow-band", "collinear", "uncertain", "not-rigid", "poor-fit"}


@dataclass(frozen=True)
class Finding:
    kind: Kind
    message: str

    @property
    def undermines_shape(self) -> bool:
        """The others leave out some views or points, or qualify the result, but the shape that is given stands."""
        return self.kind in _UNDETERMINED
