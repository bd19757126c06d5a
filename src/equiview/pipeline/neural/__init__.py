"""The neural route: photos to point maps by a network, point maps to cameras, and both to a scene."""

from equiview.pipeline.neural.cloud import fuse_maps
from equiview.pipeline.neural.route import place_with

__all__ = ["fuse_maps", "place_with"]
