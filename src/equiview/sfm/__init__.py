"""Structure from motion: pinhole cameras and sparse points, started from all pairs at once and self-calibrated."""

from equiview.sfm.from_photos import place_photos
from equiview.sfm.from_tracks import place_tracks
from equiview.sfm.lenses import Lens

__all__ = ["Lens", "place_photos", "place_tracks"]
