"""Networks from and to safetensors files."""

import json
import logging
from dataclasses import asdict
from pathlib import Path

import torch
from safetensors import SafetensorError
from safetensors.torch import save_file
from torch import Tensor, nn

from equiview.errors import InputError, some_of
from equiview.pi3.config import PRESETS, Config
from equiview.pi3.drafts import replacing
from equiview.pi3.hardware import choose_device
from equiview.pi3.hub import WEIGHTS_FILE, find_weights
from equiview.pi3.inference import Precision, Runtime
from equiview.pi3.network import Network
from equiview.pi3.weights import WeightFile

logger = logging.getLogger(__name__)

_CONFIG_KEY = "equiview.config"
_ONLY_IN_PI3X = ("metric_", "point_head.upsample_blocks.")


def load_network(
    model: str | Path, device: str | torch.device = "auto", precision: Precision = "auto", *, compiled: bool = False
) -> Network:
    """A frozen network from "pi3", "pi3x", a safetensors file, or a folder with `model.safetensors`.

    `precision` "auto" is bfloat16 where the hardware has it and float32 elsewhere; "fast" also approximates.
    `compiled` fuses the work around attention with `torch.compile`, which only pays over many passes.
    """
    runtime = Runtime.choose(choose_device(device), precision, compiled)
    weights = WeightFile(find_weights(model))
    return runtime.prepare(_mapped_network(weights), weights)


def load_trainable(model: str | Path) -> Network:
    """A checkpoint as plain float32 parameters on the CPU, for fine-tuning."""
    weights = WeightFile(find_weights(model))
    network = _mapped_network(weights)
    network.load_state_dict({name: tensor.clone() for name, tensor in network.state_dict().items()}, assign=True)
    return network


def save_network(network: Network, folder: str | Path) -> Path:
    """Write `model.safetensors` with the network's configuration inside it, whole or not at all."""
    if network.sample_keys:
        raise InputError("a network that was loaded as 'fast' has given up its weights; use `load_trainable`")
    path = Path(folder).expanduser() / WEIGHTS_FILE
    tensors = {name: tensor.cpu().contiguous() for name, tensor in network.state_dict().items()}
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with replacing(path) as draft:
            save_file(tensors, draft, {_CONFIG_KEY: json.dumps(asdict(network.config))})
    except (OSError, SafetensorError) as error:
        raise InputError(f"cannot write {path}: {getattr(error, 'strerror', None) or error}") from error
    return path


def assign_weights(module: nn.Module, tensors: dict[str, Tensor], source: Path) -> None:
    """Make `tensors` the weights of `module`, which must need exactly their shapes."""
    for name, wanted in module.state_dict().items():
        if (shape := tensors[name].shape) != wanted.shape:
            raise InputError(f"{source}: `{name}` has the shape {tuple(shape)} instead of {tuple(wanted.shape)}")
    module.load_state_dict(tensors, assign=True)


def _mapped_network(weights: WeightFile) -> Network:
    with torch.device("meta"):
        network = Network(_config(weights))
    wanted = network.state_dict().keys()
    if missing := wanted - set(weights.names):
        raise InputError(
            f"{weights.path} lacks {len(missing)} of the network's {len(wanted)} tensors: {some_of(sorted(missing), 8)}"
        )
    if unexpected := set(weights.names) - wanted:
        logger.warning("%s has tensors that the network does not use: %s", weights.path, some_of(sorted(unexpected), 8))
    assign_weights(network, {name: weights[name] for name in wanted}, weights.path)
    return network


def _config(weights: WeightFile) -> Config:
    if _CONFIG_KEY not in weights.metadata:
        return PRESETS["pi3x" if any(name.startswith(_ONLY_IN_PI3X) for name in weights.names) else "pi3"]
    try:
        config = Config(**json.loads(weights.metadata[_CONFIG_KEY]))
    except (TypeError, ValueError) as error:
        raise InputError(f"{weights.path} has a configuration that this version cannot read: {error}") from error
    if config.encoder_depth + config.decoder_depth + config.branch_depth > len(weights.names):
        raise InputError(f"{weights.path} has fewer tensors than its configuration has blocks")
    return config
