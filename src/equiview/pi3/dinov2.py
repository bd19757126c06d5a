"""Meta's pretrained DINOv2 weights in our encoder, as a start for training."""

import re
from pathlib import Path

import torch

from equiview.errors import InputError
from equiview.pi3.checkpoints import assign_weights
from equiview.pi3.config import Config
from equiview.pi3.encoder import Encoder
from equiview.pi3.hub import DINOV2, fetch, find_weights
from equiview.pi3.weights import WeightFile

_THEIR_NAMES = {
    r"^(cls_token|register_tokens)": r"embeddings.\1",
    r"^pos_embed": "embeddings.position_embeddings",
    r"^patch_embed\.proj": "embeddings.patch_embeddings.projection",
    r"^norm": "layernorm",
    r"^blocks": "encoder.layer",
    r"attn\.proj": "attention.output.dense",
    r"ls(\d)\.gamma": r"layer_scale\1.lambda1",
}


def load_dinov2(config: Config, path: str | Path | None = None) -> Encoder:
    """The encoder of `config`, from `facebook/dinov2-with-registers-*` or from a copy of it at `path`."""
    if path is None and config.width not in DINOV2:
        raise InputError(f"pretrained encoders have the widths {' and '.join(map(str, DINOV2))}, not {config.width}")
    weights = WeightFile(fetch(DINOV2[config.width]) if path is None else find_weights(path))
    with torch.device("meta"):
        encoder = Encoder(config)
    try:
        tensors = {name: torch.cat([weights[part] for part in _parts(name)]) for name in encoder.state_dict()}
    except KeyError as error:
        raise InputError(f"{weights.path} is not a DINOv2 with registers of this size: it lacks {error}") from error
    assign_weights(encoder, tensors, weights.path)
    return encoder


def _parts(name: str) -> list[str]:
    """The names in the transformers layout of the tensors that make up one of ours."""
    for ours, theirs in _THEIR_NAMES.items():
        name = re.sub(ours, theirs, name)
    if "attn.qkv" in name:
        return [name.replace("attn.qkv", f"attention.attention.{part}") for part in ("query", "key", "value")]
    return [name]
