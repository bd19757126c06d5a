"""From photos to a scene."""

from equiview.pipeline.run import reconstruct

__all__ = ["reconstruct"]
