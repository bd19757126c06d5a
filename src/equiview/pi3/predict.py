"""Passes over windows of one scene's views, for callers that hold arrays and never import PyTorch."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from equiview.arrays import Floats, Ints, Pixels
from equiview.pi3.memory import FEWER_VIEWS, out_of_memory_as
from equiview.pi3.network import Network, Prediction
from equiview.pi3.ranks import Ranks
from equiview.progress import stage


class Output(NamedTuple):
    """Of the views of one window, in its frame."""

    world_from_camera: Floats
    local_points: Floats
    confidence_logits: Floats


@torch.no_grad()
def predict(
    network: Network, windows: Ints, images: Callable[[Ints], Pixels], hints: Callable[[Ints], dict[str, np.ndarray]]
) -> Iterator[Output]:
    """The output for each row of `windows`, given some views' `images` (N, H, W, 3) and `hints` (N, ...).

    Each view is encoded once, and its tokens are kept until its last window. Under `torchrun` every rank gets every
    output: they take a window each, or if there is only one, a share of its views.
    """
    ranks, tokens = Ranks.join(network.device), dict[int, Tensor]()
    turns = np.split(windows, range(ranks.count, len(windows), ranks.count))
    with _running(network, len(turns), windows.shape[1]):
        for number, turn in enumerate(turns):
            if len(new := np.setdiff1d(turn, list(tokens))):
                tokens.update(zip(new.tolist(), _encoded(network, images, new, ranks), strict=True))
            (window,) = turn[ranks.share(len(turn))]
            batch: dict[str, Any] = {name: torch.from_numpy(values)[None] for name, values in hints(window).items()}
            own = torch.stack([tokens[view] for view in window.tolist()])[None]
            later = windows[(number + 1) * ranks.count :]
            tokens = {view: kept for view, kept in tokens.items() if view in later}
            if len(windows) == 1:
                yield Output(*(part[0].cpu().numpy() for part in _parts(network.decode(own, ranks=ranks, **batch))))
            else:
                parts = (ranks.gather(part[None], len(turn))[0] for part in _parts(network.decode(own, **batch)))
                yield from map(Output, *(part.cpu().numpy() for part in parts))


def _encoded(network: Network, images: Callable[[Ints], Pixels], views: Ints, ranks: Ranks) -> list[Tensor]:
    pixels = torch.from_numpy(images(views[ranks.share(len(views))])).permute(0, 3, 1, 2)[None] / 255
    return [tokens.clone() for tokens in ranks.gather(network.encode(pixels), len(views))[0]]


def _parts(found: Prediction) -> tuple[Tensor, Tensor, Tensor]:
    return found.world_from_camera, found.local_points, found.confidence_logits


@contextmanager
def _running(network: Network, turns: int, views: int) -> Iterator[None]:
    """Shows progress block by block, and explains a lack of memory."""
    branches = (network.point_decoder, network.conf_decoder, network.camera_decoder)
    blocks = [*network.encoder.blocks, *network.decoder, *(block for branch in branches for block in branch.blocks)]
    with stage("Running the network", turns * len(blocks)) as progress, ExitStack() as hooks:
        for block in blocks:
            hooks.enter_context(block.register_forward_hook(lambda *_: progress.advance()))
        with out_of_memory_as(f"{views} views at a time do not fit in the memory of {network.device}; {FEWER_VIEWS}"):
            yield
