"""One pass over one scene, for callers that hold arrays and never import PyTorch."""

from contextlib import ExitStack
from typing import Any

import numpy as np
import torch

from equiview.arrays import Pixels
from equiview.errors import InputError
from equiview.pi3.network import Network, Prediction
from equiview.pi3.ranks import Ranks
from equiview.progress import stage


def predict(network: Network, images: Pixels, hints: dict[str, np.ndarray]) -> Prediction:
    """The prediction on the CPU for images (N, H, W, 3) and hints (N, ...), split over the ranks of `torchrun`."""
    branches = (network.point_decoder, network.conf_decoder, network.camera_decoder)
    blocks = [*network.encoder.blocks, *network.decoder, *(block for branch in branches for block in branch.blocks)]
    batch: dict[str, Any] = {name: torch.from_numpy(values)[None] for name, values in hints.items()}
    with stage("Running the network", len(blocks)) as progress, ExitStack() as hooks, torch.no_grad():
        for block in blocks:
            hooks.enter_context(block.register_forward_hook(lambda *_: progress.advance()))
        try:
            pixels = torch.from_numpy(images).permute(0, 3, 1, 2)[None] / 255
            found = network(pixels, ranks=Ranks.join(network.device), **batch)
        except torch.OutOfMemoryError as error:
            raise InputError(
                f"{len(images)} views do not fit in the memory of {network.device}; use fewer, or several GPUs"
            ) from error
        metric = None if found.metric is None else found.metric.cpu()
        return Prediction(
            found.local_points.cpu(), found.confidence_logits.cpu(), found.world_from_camera.cpu(), metric
        )
