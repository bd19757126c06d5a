"""Depth from posed views, and the fusion of depth maps into one cloud."""

from equiview.stereo.fusion import fuse

__all__ = ["fuse"]
