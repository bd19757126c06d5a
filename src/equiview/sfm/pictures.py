"""The photos as grey pictures and features, in an order that depends only on their content."""

import hashlib
from collections.abc import Sequence

import cv2
import numpy as np

from equiview.arrays import Floats, Ints
from equiview.capture import Photo
from equiview.errors import ReconstructionError
from equiview.matching.features import Features, detect
from equiview.matching.patches import Album
from equiview.parallel import thread_map
from equiview.placement import Placement
from equiview.sfm.lenses import number
from equiview.tracks import Tracks, group_rows

_LONGEST_SIDE = 2048  # Of the pictures in which patches are aligned.
_ALBUM_BYTES = 1.2e9  # Pictures shrink further if they would take more together.
_SEARCHED_SHARE = 0.6  # Of a picture's pixels: the size at which features are sought, within the bounds below.
_SEARCHED_PIXELS = 175_000, 350_000
_FEATURES = 2500
_FINER = 3  # Times the pixels, and nearly times the features, of a second look.


class Pictures:
    """A *view* is a distinct picture: copies of a photo are one view."""

    def __init__(self, photos: Sequence[Photo]) -> None:
        self._photos = photos
        area = sum(np.prod(photo.size(_LONGEST_SIDE)) for photo in photos)
        side = max(max(photo.size(_LONGEST_SIDE)) for photo in photos)
        self._side = int(side * min(1.0, np.sqrt(_ALBUM_BYTES / area)))
        self.album = Album([photo.size(self._side) for photo in photos])  # Indexed by photo.
        digests, features = zip(*thread_map(self._read, range(len(photos)), "Finding features"), strict=True)

        # Of copies, the one that says most about its lens stands for all.
        order = sorted(range(len(photos)), key=lambda i: (digests[i], not photos[i].camera, -(photos[i].focal or 0)))
        views = number([digests[index] for index in order])
        self.view_of_photo: Ints = views[np.argsort(order)]
        self.photo_of_view: Ints = np.array(order)[np.unique(views, return_index=True)[1]]
        self.features: list[Features] = [features[index] for index in self.photo_of_view]
        self.views = [photos[index] for index in self.photo_of_view]
        if len(self.views) < 2:
            raise ReconstructionError("all the photos are copies of one picture; take some from other positions")

    def given_poses(self) -> Floats:
        """Each view's given pose, or NaN."""
        given = np.full((len(self.views), 4, 4), np.nan)
        for photo, view in zip(self._photos, self.view_of_photo, strict=True):
            if photo.world_from_camera is not None:
                given[view] = photo.world_from_camera
        return given

    def thumbnails(self, side: int) -> Floats:
        """Each view in grey, squeezed into a square, (views, side²)."""
        small = (cv2.resize(self.album[i], (side, side), interpolation=cv2.INTER_AREA) for i in self.photo_of_view)
        return np.array([picture.ravel() for picture in small], np.float64)

    def for_every_photo(self, found: Placement) -> Placement:
        """From views to photos, where copies share a pose. Points that were not placed are dropped."""
        view_of_photo, (rows, starts) = self.view_of_photo, group_rows(found.tracks.view, len(found.cameras))
        seen = found.tracks[np.concatenate([rows[starts[view] : starts[view + 1]] for view in view_of_photo])]
        photo = np.repeat(np.arange(len(view_of_photo)), np.diff(starts)[view_of_photo])
        kept, point = np.unique(seen.point, return_inverse=True)
        return Placement(
            cameras=[found.cameras[view] for view in view_of_photo],
            world_from_camera=found.world_from_camera[view_of_photo],
            points=found.points[kept],
            tracks=Tracks(photo, point, seen.xy, seen.weight),
            confirmed=found.confirmed[view_of_photo],
            reasons={index: found.reasons[view] for index, view in enumerate(view_of_photo) if view in found.reasons},
            other_groups=[np.flatnonzero(np.isin(view_of_photo, group)).tolist() for group in found.other_groups],
            warnings=found.warnings,
        )

    def finer_features(self, views: Ints) -> dict[int, Features]:
        found = thread_map(lambda index: self._detect(index, _FINER), self.photo_of_view[views], "Looking closer")
        return dict(zip(views.tolist(), found, strict=True))

    def _read(self, index: int) -> tuple[bytes, Features]:
        photo, picture = self._photos[index], self.album[index]
        gray, mask = photo.gray(self._side), photo.mask(self._side)
        np.maximum(cv2.GaussianBlur(gray, (0, 0), 0.6), 1, out=picture)  # Bilinear samples of a sharper one are biased.
        if mask is not None:
            picture *= mask
        return hashlib.sha1(picture.data).digest() + f"{photo.width}x{photo.height}".encode(), self._detect(
            index, 1, gray
        )

    def _detect(self, index: int, effort: int, gray: np.ndarray | None = None) -> Features:
        photo, picture = self._photos[index], self.album[index]
        gray = photo.gray(self._side) if gray is None else gray
        pixels = effort * float(np.clip(_SEARCHED_SHARE * gray.size, *_SEARCHED_PIXELS))
        mask = picture > 0 if photo.masked else None
        return detect(gray, mask, (photo.width, photo.height), pixels, int(effort**0.8 * _FEATURES))
