"""What a run found out and how it went: the content of `report.json`."""

from dataclasses import dataclass, field
from typing import Any, Literal

from equiview.geometry import Camera


@dataclass(frozen=True)
class PhotoReport:
    """The fate of one photo, video frame or unreadable file."""

    source: str  # Its file's name, never an absolute path.
    status: Literal["placed", "not placed", "skipped"]
    reason: str | None = None
    name: str | None = None  # Of its view, when placed.
    time: float | None = None  # Seconds into the video.
    lens: Camera | None = None  # Of the upright original, with its distortion.
    points: int = 0  # How many sparse points it sees,
    error: float | None = None  # and their mean reprojection error in pixels.
    group: int | None = None  # Shared by photos that overlap each other but not the rest; from 1.
    confirmed: bool | None = None  # When placed: whether what the photos show bears its pose out.


@dataclass(frozen=True)
class Scale:
    """Where the unit of length came from. With `source` "none" it is arbitrary."""

    source: Literal["none", "cameras", "distance", "depths", "gps", "network"] = "none"
    note: str = "arbitrary, as nothing gave the scale"


@dataclass(frozen=True)
class Report:
    route: str = "geometric"  # Or the network's name.
    photos: list[PhotoReport] = field(default_factory=list)  # In input order, then the skipped files.
    error: float | None = None  # Mean reprojection error in pixels.
    scale: Scale = Scale()
    up: Literal["photos", "gps", "given"] = "given"  # What +Z was told by; a given frame is left as it is.
    warnings: list[str] = field(default_factory=list)
    timings: dict[str, float] = field(default_factory=dict)  # Seconds by stage.
    windows: list[list[str]] = field(default_factory=list)  # The sources that went through each pass of a network.

    @classmethod
    def from_json(cls, data: dict[str, Any]) -> "Report":
        photos = [PhotoReport(**row | {"lens": row["lens"] and Camera(**row["lens"])}) for row in data["photos"]]
        plain = {key: data[key] for key in ("route", "error", "up", "warnings", "timings")}
        return cls(photos=photos, scale=Scale(**data["scale"]), windows=data.get("windows", []), **plain)
