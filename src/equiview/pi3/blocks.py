"""The transformer block that every part of the network is made of. Attribute names are the checkpoints'.

Tokens are (scenes, views, tokens, channels) and stay float32 between blocks, whatever the type of the matrices.
"""

import torch
from torch import Tensor, nn
from torch.nn import functional

from equiview.pi3.attention import AllViews, attend
from equiview.pi3.chunks import map_views
from equiview.pi3.positions import NO_POSITIONS, Positions

NORM_EPSILON = 1e-6


class Linear(nn.Linear):
    """One of the large products, which may be stored and run in a narrower type than its input."""

    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x.to(self.weight.dtype))


class HeadNorm(nn.LayerNorm):
    """Normalises queries or keys in their own type."""

    def forward(self, x: Tensor) -> Tensor:
        return functional.layer_norm(x, x.shape[-1:], self.weight.to(x.dtype), self.bias.to(x.dtype), self.eps)


class Residual(nn.Module):
    """Adds an update to the tokens, scaled per channel if there is a `layer_scale` to start from."""

    def __init__(self, width: int, layer_scale: float | None) -> None:
        super().__init__()
        self.gamma = None if layer_scale is None else nn.Parameter(torch.full((width,), layer_scale))

    def forward(self, x: Tensor, update: Tensor) -> Tensor:
        return x + update if self.gamma is None else torch.addcmul(x, update, self.gamma)


class Mlp(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.fc1, self.fc2 = Linear(width, 4 * width), Linear(4 * width, width)

    def forward(self, x: Tensor) -> Tensor:
        hidden = self.fc1(x)
        return self.fc2(functional.gelu(hidden) if hidden.requires_grad else torch.ops.aten.gelu_(hidden))


class Attention(nn.Module):
    """The weights on either side of `attend`."""

    def __init__(self, width: int, heads: int, qk_norm: bool) -> None:
        super().__init__()
        self.heads = heads
        self.qkv, self.proj = Linear(width, 3 * width), Linear(width, width)
        self.q_norm, self.k_norm = (HeadNorm(width // heads) if qk_norm else nn.Identity() for _ in range(2))

    def split(self, x: Tensor, positions: Positions) -> tuple[Tensor, Tensor, Tensor]:
        """Queries, keys and values, each (B, N, heads, T, channels)."""
        q, k, v = self.qkv(x).unflatten(-1, (3, self.heads, -1)).permute(3, 0, 1, 4, 2, 5)
        return positions.encode(self.q_norm(q), self.k_norm(k), v)

    def merge(self, attended: Tensor, positions: Positions) -> Tensor:
        return self.proj(positions.decode(attended).transpose(2, 3).flatten(3))


class Block(nn.Module):
    """Attention, then an MLP. In a `parallel` block both read the same tokens."""

    def __init__(
        self, width: int, heads: int, layer_scale: float | None = None, qk_norm: bool = False, parallel: bool = False
    ) -> None:
        super().__init__()
        self.parallel = parallel
        self.norm1, self.norm2 = nn.LayerNorm(width, NORM_EPSILON), nn.LayerNorm(width, NORM_EPSILON)
        self.attn, self.mlp = Attention(width, heads, qk_norm), Mlp(width)
        self.ls1, self.ls2 = Residual(width, layer_scale), Residual(width, layer_scale)

    def forward(self, x: Tensor, positions: Positions = NO_POSITIONS, across: AllViews | None = None) -> Tensor:
        """Tokens (B, N, T, C) attend within their view, or `across` views."""

        def heads_of(views: slice) -> tuple[Tensor, Tensor, Tensor]:
            return self.before_attention(x[:, views], positions.of(views))

        def attend_within(views: slice) -> Tensor:
            q, k, v = (heads.flatten(0, 1) for heads in heads_of(views))
            return attend(q, k, v).unflatten(0, (len(x), -1))

        attend_for = across(map_views(lambda views: torch.stack(heads_of(views), 2), x)) if across else attend_within
        return map_views(lambda views: self.after_attention(x[:, views], attend_for(views), positions.of(views)), x)

    def before_attention(self, x: Tensor, positions: Positions) -> tuple[Tensor, Tensor, Tensor]:
        return self.attn.split(self.norm1(x), positions)

    def after_attention(self, x: Tensor, attended: Tensor, positions: Positions) -> Tensor:
        mixed = self.ls1(x, self.attn.merge(attended, positions))
        return self.ls2(mixed, self.mlp(self.norm2(x if self.parallel else mixed)))
