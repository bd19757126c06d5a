"""Two terms of our own, which get a network started from scratch on a small budget.

A pose is six numbers, and says little about which patch should have looked at which. These terms say so for every
patch. They leave nothing in the trained network.
"""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager

import torch
from torch import Tensor, nn
from torch.nn import functional

from equiview.pi3 import PATCH, Network
from equiview.pi3.blocks import Attention
from equiview.pi3.heads import nearest_rotations
from equiview.pi3.positions import REGISTERS, ImagePositions, patch_grid
from equiview.training.losses import Comparison, relative_poses

_SAME_DEPTH = 0.05  # A point is visible in another view if the depth there agrees to this fraction.
_FAR = 0.5  # Of the scene's mean distance. From there on, a point counts less the farther it is.


class Guides(nn.Module):
    def __init__(self, network: Network) -> None:
        super().__init__()
        width = network.config.after_encoder().width
        self.probes = nn.ModuleList(nn.Linear(width, 3) for _ in _probed(network))
        for weight in (parameter for parameter in self.probes.parameters() if parameter.ndim == 2):
            nn.init.zeros_(weight)
        self._heads: list[Tensor] = []  # Queries and keys in turn, of each block that attends across views.
        self._tokens: list[Tensor] = []

    @contextmanager
    def watching(self, network: Network) -> Iterator[None]:
        """Keep what the terms need of one pass, until the block ends."""
        with ExitStack() as stack:
            for attention in attention_across_views(network):
                for norm in (attention.q_norm, attention.k_norm):
                    stack.enter_context(norm.register_forward_hook(lambda _, __, heads: self._heads.append(heads)))
            for block in _probed(network):
                stack.enter_context(block.register_forward_hook(lambda _, __, tokens: self._tokens.append(tokens)))
            stack.callback(self._heads.clear)
            stack.callback(self._tokens.clear)
            yield

    def matching(self, compared: Comparison) -> Tensor:
        """Cross-entropy between where half of the heads look, and where the other views really show the patch."""
        target = _true_matches(compared).flatten(3).flatten(1, 2)
        target = target / target.sum(-1, keepdim=True).clamp_min(1e-6)
        rows, columns = (side // PATCH for side in compared.valid.shape[2:])
        _, _, heads, _, channels = self._heads[0].shape
        rotary = ImagePositions(rows, columns, channels, target.device).rotary
        turned = [
            rotary.turn(vectors[:, :, : heads // 2].float())[..., REGISTERS:, :].transpose(1, 2).flatten(2, 3)
            for vectors in self._heads
        ]
        q, k = torch.cat(turned[::2], 1), torch.cat(turned[1::2], 1)
        entropy = -((q * channels**-0.5 @ k.mT).log_softmax(-1).mean(1) * target).sum((1, 2))
        return entropy / target.sum((1, 2)).clamp_min(1)

    def placing(self, compared: Comparison) -> Tensor:
        """The error of each patch's point in the world frame, as read linearly from the decoder's tokens.

        That frame is the network's own choice: the truth is turned to fit the predicted cameras, about its middle.
        """
        poses, found = compared.truth.world_from_camera, compared.prediction.world_from_camera.detach()
        local, size = _centres(compared.truth.local_points), compared.true_size.view(-1, 1, 1, 1)
        points = (local @ poses[..., :3, :3].mT + poses[:, :, None, :3, 3]) / size
        weights = _centres(compared.valid)[..., None] / (local[..., 2:] / size).clamp_min(_FAR).square()
        weights = weights / weights.sum((1, 2), keepdim=True).clamp_min(1e-6)
        turn = nearest_rotations((found[..., :3, :3] @ poses[..., :3, :3].mT).sum(1))
        points = (points - (weights * points).sum((1, 2), keepdim=True)) @ turn[:, None].mT
        read = torch.stack([probe(x[:, :, REGISTERS:]) for probe, x in zip(self.probes, self._tokens, strict=True)])
        return (weights * (read - points).abs()).sum((2, 3)).mean((0, 2))


def attention_across_views(network: Network) -> list[Attention]:
    return [module for module in network.decoder[1::2].modules() if isinstance(module, Attention)]


def _probed(network: Network) -> list[nn.Module]:
    """The blocks that attend across views, but for the first unless it is the only one."""
    return list(network.decoder[3::2] or network.decoder[1:])


def _centres(maps: Tensor) -> Tensor:
    """Of maps (B, N, H, W, ...), the pixel in the middle of each patch, (B, N, P, ...)."""
    return maps[:, :, PATCH // 2 :: PATCH, PATCH // 2 :: PATCH].flatten(2, 3)


@torch.no_grad()
def _true_matches(compared: Comparison) -> Tensor:
    """(B, N, P, N, P): the middle of each patch, spread over the nearest patches of each other view that sees it."""
    truth = compared.truth
    j_from_i = relative_poses(truth.world_from_camera).transpose(1, 2)
    views, height, width = truth.depth.shape[1:]
    points = functional.pad(_centres(truth.local_points), (0, 1), value=1.0)
    seen = torch.einsum("bijxy,bipy->bjipx", truth.intrinsics[:, None] @ j_from_i, points)
    pixels, depth = seen[..., :2] / seen[..., 2:].clamp_min(1e-9), seen[..., 2]
    grid = (2 * pixels / pixels.new_tensor([width, height]) - 1).clamp(-2, 2).flatten(0, 1)
    there = functional.grid_sample(truth.depth.flatten(0, 1)[:, None], grid, "nearest", align_corners=False)
    others = ~torch.eye(views, dtype=torch.bool, device=depth.device)[..., None]
    visible = ((there.view_as(depth) - depth).abs() < _SAME_DEPTH * depth) & others & _centres(compared.valid)[:, None]
    middles = patch_grid(height // PATCH, width // PATCH).flip(1).to(pixels.device) + 0.5
    shares = (1 - (pixels[..., None, :] / PATCH - middles).abs()).clamp_min(0).prod(-1)
    return (shares * visible[..., None]).permute(0, 2, 3, 1, 4)
