"""DINOv2 with registers: each view's pixels become one token per patch."""

import torch
from torch import Tensor, nn
from torch.nn import functional

from equiview.pi3.blocks import NORM_EPSILON, Block
from equiview.pi3.config import PATCH, Config

_GRID = 37  # Patches along a side of the learnt position grid.
_REGISTERS = 4


def learnt_tokens(*shape: int, spread: float = 0.02) -> nn.Parameter:
    """Uniform, because a normal draw on the meta device imports PyTorch's compiler, which takes over a second."""
    return nn.Parameter(torch.empty(shape).uniform_(-spread * 3**0.5, spread * 3**0.5))


class PatchEmbedding(nn.Module):
    def __init__(self, channels: int, width: int) -> None:
        super().__init__()
        self.proj = nn.Conv2d(channels, width, PATCH, PATCH)

    def forward(self, maps: Tensor) -> Tensor:
        """Maps (B, N, channels, H, W) to tokens (B, N, P, C)."""
        return self.proj(maps.flatten(0, 1)).flatten(2).mT.unflatten(0, maps.shape[:2])


class Encoder(nn.Module):
    def __init__(self, config: Config, channels: int = 3) -> None:
        super().__init__()
        self.cls_token = learnt_tokens(1, 1, config.width)
        self.pos_embed = learnt_tokens(1, 1 + _GRID * _GRID, config.width)
        self.register_tokens = learnt_tokens(1, _REGISTERS, config.width)
        self.patch_embed = PatchEmbedding(channels, config.width)
        self.blocks = nn.ModuleList(Block(config.width, config.heads, 1.0) for _ in range(config.encoder_depth))
        self.norm = nn.LayerNorm(config.width, NORM_EPSILON)

    def forward(self, maps: Tensor) -> Tensor:
        """Normalised maps (B, N, channels, H, W) to patch tokens (B, N, P, C)."""
        leading = torch.cat([self.cls_token + self.pos_embed[:, :1], self.register_tokens], 1)
        x = self.patch_embed(maps) + self._position_grid(maps.shape[-2] // PATCH, maps.shape[-1] // PATCH)
        x = torch.cat([leading.expand(*maps.shape[:2], -1, -1), x], 2)
        for block in self.blocks:
            x = block(x)
        return self.norm(x[:, :, 1 + _REGISTERS :])

    def _position_grid(self, rows: int, columns: int) -> Tensor:
        grid = self.pos_embed[:, 1:].unflatten(1, (_GRID, _GRID)).permute(0, 3, 1, 2)
        if grid.is_mps:  # Which has no antialiased resizing with gradients.
            grid = grid.cpu()
        resized = functional.interpolate(grid, (rows, columns), mode="bicubic", antialias=True)
        return resized.flatten(2).mT.to(self.pos_embed.device)
