"""The π³ and Pi3X networks and their checkpoints. With `training`, the only part of equiview that needs PyTorch."""

from importlib.util import find_spec

from equiview.errors import InputError

if _missing := [name for name in ("torch", "safetensors", "huggingface_hub") if find_spec(name) is None]:
    raise InputError(
        f"the networks need {', '.join(_missing)}: run `pip install '.[neural]'` in equiview's folder, "
        "or leave out the model to reconstruct without a network"
    )

from equiview.pi3.checkpoints import load_network, load_trainable, save_network
from equiview.pi3.config import PATCH, PRESETS, Config
from equiview.pi3.dinov2 import load_dinov2
from equiview.pi3.network import Network, Prediction
from equiview.pi3.ranks import Ranks

__all__ = [
    "PATCH",
    "PRESETS",
    "Config",
    "Network",
    "Prediction",
    "Ranks",
    "load_dinov2",
    "load_network",
    "load_trainable",
    "save_network",
]
