"""The neural route: photos to point maps by a network, and point maps to a scene."""

from equiview.pipeline.neural.route import reconstruct_with_network

__all__ = ["reconstruct_with_network"]
