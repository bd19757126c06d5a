"""Photos, video or point tracks in; cameras, depth and a point cloud out, whatever the order of the views."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from equiview.errors import EquiviewError, InputError, ReconstructionError

if TYPE_CHECKING:
    from equiview.embedding import Shape, embed
    from equiview.evaluation import evaluate
    from equiview.exports import export
    from equiview.geometry import Camera
    from equiview.pipeline import reconstruct
    from equiview.scene import Scene, View
    from equiview.tracks import Tracks
    from equiview.training import train
    from equiview.viewer import show

__version__ = "0.1.0"
__all__ = [
    "Camera",
    "EquiviewError",
    "InputError",
    "ReconstructionError",
    "Scene",
    "Shape",
    "Tracks",
    "View",
    "embed",
    "evaluate",
    "export",
    "reconstruct",
    "show",
    "train",
]

# Imported on first use, so that `equiview --help` loads none of NumPy, Numba or PyTorch.
_HOMES = {
    "Camera": "geometry",
    "Scene": "scene",
    "Shape": "embedding",
    "Tracks": "tracks",
    "View": "scene",
    "embed": "embedding",
    "evaluate": "evaluation",
    "export": "exports",
    "reconstruct": "pipeline",
    "show": "viewer",
    "train": "training",
}


def __getattr__(name: str) -> Any:
    if name == "pi3":
        return import_module("equiview.pi3")
    if name in _HOMES:
        return getattr(import_module(f"equiview.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'equiview' has no attribute {name!r}")
