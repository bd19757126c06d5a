"""Depth from posed views, and the fusion of depth maps into one cloud."""

from equiview.stereo.fusion import fuse
from equiview.stereo.passes import DEPTH_PIXELS, densify

__all__ = ["DEPTH_PIXELS", "densify", "fuse"]
