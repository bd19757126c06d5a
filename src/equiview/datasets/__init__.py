"""Data sets as they lie on disk, as sequences of frames in our conventions. Needs no PyTorch."""

from equiview.datasets.models import scene_frames
from equiview.datasets.opening import open_sequences
from equiview.datasets.sequence import Frame, Sequence, Split, poses_of

__all__ = ["Frame", "Sequence", "Split", "open_sequences", "poses_of", "scene_frames"]
