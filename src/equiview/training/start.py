"""The first weights of a run."""

from dataclasses import replace
from pathlib import Path

import torch
from torch import nn

from equiview.errors import InputError
from equiview.pi3 import Network, load_dinov2, load_trainable
from equiview.pi3.heads import LinearHead
from equiview.training.batch import Batch
from equiview.training.feed import Stream
from equiview.training.guides import attention_across_views
from equiview.training.objective import Objective
from equiview.training.recipes import Recipe, variable_sizes
from equiview.training.sources import generated

_LAYER_SCALE = 0.5
_SHARPNESS = 1.3  # Of queries and keys.
_CALIBRATION_SCENES = 24


def new_objective(recipe: Recipe, checkpoint: str | Path | None = None, mixed: bool = False) -> Objective:
    """For the checkpoint or else a new network, with the recipe's sizes settled and noted in the network."""
    with torch.random.fork_rng([]):
        torch.manual_seed(recipe.seed)
        network = _new_network(recipe) if checkpoint is None else load_trainable(checkpoint)
        if recipe.sizes:
            network.config = replace(network.config, pixels=max(width * height for width, height in recipe.sizes))
        return Objective(network, replace(recipe, sizes=recipe.sizes or variable_sizes(network.config.pixels)), mixed)


@torch.no_grad()
def _new_network(recipe: Recipe) -> Network:
    """Random but for a frozen encoder, which is DINOv2."""
    if (config := recipe.network) is None:
        raise InputError("this preset goes on from a checkpoint: name one with --from")
    network = Network(config)
    if recipe.trains != "all":
        network.encoder.load_state_dict(load_dinov2(config).state_dict())
    if config.extended:
        _start_pi3x(network)
    if recipe.quick:
        _standardise_tokens(network, recipe)
        _start_quickly(network)
    return network


def _start_pi3x(network: Network) -> None:
    """Hints start without effect, the depth encoder as the image's, and each doubling as a plain enlargement."""
    shared = {name: tensor for name, tensor in network.encoder.state_dict().items() if "patch_embed" not in name}
    network.depth_encoder.load_state_dict(shared, strict=False)
    for parameter in (*network.ray_embed.parameters(), network.depth_emb):
        parameter.zero_()
    for module in network.modules():
        if isinstance(module, nn.ConvTranspose2d):
            module.weight.copy_(module.weight[..., :1, :1].clone())


def _standardise_tokens(network: Network, recipe: Recipe) -> None:
    """Set the encoder's last norm so that each channel has mean 0 and spread 1. Its own suits only DINOv2's end."""
    norm = network.encoder.norm
    norm.reset_parameters()
    size = (recipe.sizes or variable_sizes(network.config.pixels))[0]
    clips = [generated(Stream.CALIBRATION.rng(scene), 2, *size) for scene in range(_CALIBRATION_SCENES)]
    spread, mean = torch.std_mean(network.encode(Batch.of(clips).inputs).flatten(0, -2), 0)
    norm.weight.copy_(1 / spread)
    norm.bias.copy_(-mean / spread)


def _start_quickly(network: Network) -> None:
    """Blocks count from the first step, patches attend to those that look alike, and all cameras start out equal."""
    for name, parameter in network.decoder.named_parameters():
        if name.endswith("gamma"):
            parameter.fill_(_LAYER_SCALE)
    for attention in attention_across_views(network):
        queries, keys, _ = attention.qkv.weight.chunk(3)
        keys.copy_(queries)
        attention.qkv.bias.zero_()
        for norm in (attention.q_norm, attention.k_norm):
            norm.get_parameter("weight").fill_(_SHARPNESS)
    for head in (network.point_head, network.conf_head):
        if isinstance(head, LinearHead):
            head.proj.weight.zero_()
            head.proj.bias.zero_()
    network.camera_head.fc_rot.bias.copy_(torch.eye(3).flatten())
    network.camera_head.fc_t.weight.mul_(0.1)
