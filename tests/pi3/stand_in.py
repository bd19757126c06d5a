"""Networks whose weights are noise: full-size ones for the parity vectors, and tiny ones for everything else."""

import importlib.util
import json
import math
from dataclasses import replace
from functools import cache

import torch
from scipy.spatial.transform import Rotation

from equiview.geometry import make_poses
from equiview.pi3 import PRESETS, Network
from tests.shared_data import shared

OUTPUTS = ("local_points", "confidence_logits", "world_from_camera", "points")


@cache
def generator():
    """The module that the parity vectors' weights and inputs come from."""
    spec = importlib.util.spec_from_file_location("synthetic_weights", shared("pi3/synthetic_weights.py"))
    module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def manifest(model):
    return generator().read_manifest(shared(f"pi3/{model}.tensors.tsv"))


def write_full_size(model, path):
    """A safetensors file like the official one, written a tensor at a time so as not to need its size in memory."""
    shapes, header, offset = manifest(model), {}, 0
    for name, shape in shapes.items():
        header[name] = {
            "dtype": "F32",
            "shape": shape,
            "data_offsets": [offset, offset := offset + 4 * math.prod(shape)],
        }
    text = json.dumps(header).encode()
    text += b" " * (-len(text) % 8)
    with path.open("wb") as file:
        file.write(len(text).to_bytes(8, "little") + text)
        for name, shape in shapes.items():
            file.write(generator().tensor(name, shape))
    return path


def tiny_network(extended=True):
    """Layer scales are raised from their initial 0.01, so that every block shows in the output."""
    torch.manual_seed(0)
    network = Network(replace(PRESETS["tiny"], extended=extended))
    for name, parameter in network.named_parameters():
        if name.endswith("gamma"):
            torch.nn.init.constant_(parameter, 0.7)
    return network


def random_input(views=4, scenes=1, height=42, width=56):
    """Images and all three hints."""
    torch.manual_seed(1)
    rotations = Rotation.random(scenes * views, rng=1).as_matrix().reshape(scenes, views, 3, 3)
    intrinsics = torch.tensor([[50, 0, width / 2], [0, 50, height / 2], [0, 0, 1]]).repeat(scenes, views, 1, 1)
    intrinsics[..., :2, :] *= 1 + 0.2 * torch.rand(scenes, views, 1, 1)
    return {
        "images": torch.rand(scenes, views, 3, height, width) * torch.rand(scenes, views, 3, 1, 1),
        "intrinsics": intrinsics,
        "depths": (4 * torch.rand(scenes, views, height, width) - 0.5).clamp_min(0),
        "poses": torch.tensor(make_poses(rotations, torch.randn(scenes, views, 3).numpy())).float(),
    }


def error(actual, expected):
    """Relative, over the whole array."""
    actual, expected = torch.as_tensor(actual).cpu(), torch.as_tensor(expected).cpu()
    assert actual.shape == expected.shape
    return float((actual - expected).norm() / expected.norm())


def difference(actual, expected, order=slice(None)):
    """The largest error between two predictions, the second with its views in `order`."""
    return max(error(getattr(actual, name), getattr(expected, name)[:, order]) for name in OUTPUTS)
