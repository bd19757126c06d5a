"""What users already know, attached to their photos. Whatever does not fit is refused before the work starts."""

import logging
import math
import os
from collections.abc import Collection
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TypeAlias

from equiview.capture import Capture, Photo
from equiview.capture.files import PHOTO_SUFFIXES, files_below
from equiview.errors import InputError, some_of
from equiview.formats.depth import DEPTH_SUFFIXES
from equiview.parallel import thread_map
from equiview.paths import user_path
from equiview.pipeline.cameras import with_given_cameras
from equiview.pipeline.lookup import Lookup, path_of
from equiview.pipeline.scale import Distance

logger = logging.getLogger(__name__)


PathLike: TypeAlias = str | os.PathLike[str]


@dataclass(frozen=True)
class Priors:
    masks: PathLike | None = None
    cameras: PathLike | None = None
    focal: float | None = None
    depths: PathLike | None = None
    distance: tuple[str, str, float] | None = None

    def __post_init__(self) -> None:
        for path in self.masks, self.cameras, self.depths:
            if path and not user_path(path).exists():
                raise InputError(f"cannot read {path}: it does not exist")

    @property
    def folders(self) -> list[Path]:
        return [user_path(path) for path in (self.masks, self.depths) if path]

    def attach(self, capture: Capture) -> Capture:
        photos = capture.photos
        if self.cameras:
            photos = with_given_cameras(photos, user_path(self.cameras))
            lenses, poses = sum(bool(p.camera) for p in photos), sum(p.world_from_camera is not None for p in photos)
            logger.info("Of %d photos, %d have a given lens and %d a given pose.", len(photos), lenses, poses)
        if self.focal is not None:
            photos = _with_focal(photos, self.focal)
        if self.masks:
            files = _files_for(photos, user_path(self.masks), PHOTO_SUFFIXES, "mask")
            photos = [replace(photo, mask_file=file) for photo, file in zip(photos, files, strict=True)]
            thread_map(lambda photo: photo.mask(1), photos, "Checking masks")
        if self.depths:
            files = _files_for(photos, user_path(self.depths), DEPTH_SUFFIXES, "depth map")
            photos = [replace(photo, depth_file=file) for photo, file in zip(photos, files, strict=True)]
            thread_map(lambda photo: photo.depth() is None, photos, "Checking depth maps")
        return replace(capture, photos=photos)

    def find_distance(self, photos: list[Photo]) -> Distance | None:
        if self.distance is None:
            return None
        *names, metres = self.distance
        lookup = Lookup((path_of(photo), photo) for photo in photos)
        first, second = (lookup.find(str(name)) for name in names)
        if first is None or second is None:
            known = some_of([photo.name for photo in photos])
            raise InputError(f"the distance names {names[first is not None]}, which is not among the photos ({known})")
        if first is second or not 0 < float(metres) < math.inf:
            raise InputError("a distance needs two different photos, and a positive number of metres between them")
        return Distance(first, second, float(metres))


def _with_focal(photos: list[Photo], focal: float) -> list[Photo]:
    sides = sorted({max(photo.width, photo.height) for photo in photos if not photo.camera})
    if not sides:
        raise InputError("a focal length is of no use here, as the given cameras already cover every photo")
    if len(sides) > 1:
        raise InputError(
            f"one focal length cannot fit photos {sides[0]} and {sides[-1]} pixels long; give cameras instead"
        )
    if not 0.15 < focal / sides[0] < 100:
        raise InputError(
            f"a focal length of {focal:g} cannot be in pixels of photos {sides[0]} pixels long; "
            f"from millimetres, multiply by {sides[0]} and divide by the sensor's width"
        )
    return [photo if photo.camera else replace(photo, focal=float(focal), focal_known=True) for photo in photos]


def _files_for(photos: list[Photo], folder: Path, suffixes: Collection[str], kind: str) -> list[Path | None]:
    """Each photo's file in `folder`. One named like a video serves all its frames."""
    sources = {photo.source.resolve() for photo in photos if photo.source}
    others = [file for file in files_below(folder, suffixes) if file.resolve() not in sources]
    lookup = Lookup((file.as_posix(), file.absolute()) for file in others)
    files = [lookup.find(path_of(photo)) or (photo.source and lookup.find(photo.source.as_posix())) for photo in photos]
    if not any(files):
        stem = Path(photos[0].name).stem
        raise InputError(f"{folder} holds no {kind} for any photo; the one for {photos[0].name} would be {stem}.png")
    logger.info("Of %d photos, %d have a %s.", len(photos), sum(map(bool, files)), kind)
    return files
