"""Photos, video frames and arrays, with their tags and masks."""

from equiview.capture.photo import Gps, Photo
from equiview.capture.reading import Capture, Inputs, Skipped, read_capture, read_photo

__all__ = ["Capture", "Gps", "Inputs", "Photo", "Skipped", "read_capture", "read_photo"]
