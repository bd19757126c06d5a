"""From the decoder's features to points, confidence, poses and scale. Branches may run narrow; heads are float32."""

import math
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn import functional

from equiview.pi3.attention import attend
from equiview.pi3.blocks import NORM_EPSILON, Block, Linear, Mlp
from equiview.pi3.chunks import map_views
from equiview.pi3.config import PATCH, Config
from equiview.pi3.positions import REGISTERS, ImagePositions, Rotary


class Branch(nn.Module):
    """A few more blocks within each view, on behalf of one head."""

    def __init__(self, config: Config, out_width: int) -> None:
        super().__init__()
        self.projects = Linear(2 * config.width, config.width)
        self.blocks = nn.ModuleList(Block(config.width, config.heads) for _ in range(config.branch_depth))
        self.linear_out = Linear(config.width, out_width)

    def forward(self, features: Tensor, positions: ImagePositions) -> Tensor:
        """Features (B, N, T, 2C) to patch tokens (B, N, P, `out_width`)."""
        x = map_views(lambda views: self.projects(features[:, views]).float(), features)
        for block in self.blocks:
            x = block(x, positions)
        return map_views(lambda views: self.linear_out(x[:, views, REGISTERS:]).float(), x)


class LinearHead(nn.Module):
    """Pi3's dense head: every token spells out its own patch."""

    def __init__(self, width: int, outputs: tuple[int, ...]) -> None:
        super().__init__()
        self.proj = nn.Linear(width, sum(outputs) * PATCH * PATCH)

    def forward(self, tokens: Tensor) -> Tensor:
        """Tokens (views, rows, columns, C) to maps (views, outputs, H, W)."""
        return functional.pixel_shuffle(self.proj(tokens).permute(0, 3, 1, 2), PATCH)


class ConvHead(nn.Module):
    """Pi3X's dense head: three doublings of the resolution, which leave no seams between patches."""

    def __init__(self, width: int, outputs: tuple[int, ...]) -> None:
        super().__init__()
        widths = (width, width // 4, width // 8, width // 16)
        self.upsample_blocks = nn.ModuleList(
            nn.Sequential(
                nn.Sequential(nn.ConvTranspose2d(wide + 2, narrow, 2, 2), _conv(narrow, narrow)),
                _ConvResidual(narrow),
                _ConvResidual(narrow),
            )
            for wide, narrow in pairwise(widths)
        )
        self.output_block = nn.ModuleList(
            nn.Sequential(_conv(widths[-1] + 2, 32), nn.ReLU(inplace=True), nn.Conv2d(32, count, 1))
            for count in outputs
        )

    def forward(self, tokens: Tensor) -> Tensor:
        """Tokens (views, rows, columns, C) to maps (views, outputs, H, W)."""
        x = tokens.permute(0, 3, 1, 2)
        for block in self.upsample_blocks:
            x = block(_with_coordinates(x))
        size = (PATCH * tokens.shape[1], PATCH * tokens.shape[2])
        x = _with_coordinates(functional.interpolate(x, size, mode="bilinear"))
        return torch.cat([block(x) for block in self.output_block], 1)


def _conv(inputs: int, outputs: int) -> nn.Conv2d:
    return nn.Conv2d(inputs, outputs, 3, padding=1, padding_mode="replicate")


class _ConvResidual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.layers = nn.Sequential(
            nn.GroupNorm(1, width),
            nn.ReLU(inplace=True),
            _conv(width, 2 * width),
            nn.GroupNorm(width // 16 if width % 16 == 0 else 1, 2 * width),
            nn.ReLU(inplace=True),
            _conv(2 * width, width),
        )

    def forward(self, x: Tensor) -> Tensor:
        return x + self.layers(x)


def _with_coordinates(maps: Tensor) -> Tensor:
    """Maps (views, C, H, W) with two more channels: each cell's x and y, in half diagonals from the centre."""
    height, width = maps.shape[2:]
    x, y = ((2 * torch.arange(n, device=maps.device) + 1 - n) / math.hypot(width, height) for n in (width, height))
    coordinates = torch.stack(torch.meshgrid(x, y, indexing="xy"), -1).expand(len(maps), -1, -1, -1)
    return torch.cat([maps.permute(0, 2, 3, 1), coordinates], -1).permute(0, 3, 1, 2)  # Channels last in memory.


class CameraHead(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.res_conv = nn.Sequential(_TokenResidual(width), _TokenResidual(width))
        self.more_mlps = nn.Sequential(nn.Linear(width, width), nn.ReLU(), nn.Linear(width, width), nn.ReLU())
        self.fc_t, self.fc_rot = nn.Linear(width, 3), nn.Linear(width, 9)

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """Tokens (B, N, P, C) to rotations (B, N, 3, 3) and camera centres (B, N, 3)."""
        x = self.more_mlps(map_views(lambda views: self.res_conv(tokens[:, views]).mean(2), tokens))
        rows = functional.normalize(self.fc_rot(x).unflatten(-1, (3, 3)), dim=-1)
        return nearest_rotations(rows), self.fc_t(x)


def nearest_rotations(matrices: Tensor) -> Tensor:
    """The proper rotations closest to matrices (..., 3, 3)."""
    # Nine numbers a view: the CPU is as quick, and not every device has an SVD or float64. A result that is
    # not finite is kept from the SVD, which would raise, and shows in the centres.
    u, _, vt = torch.linalg.svd(matrices.cpu().double().nan_to_num())
    signs = functional.pad(torch.linalg.det(u @ vt).detach()[..., None, None], (2, 0), value=1.0)
    return (u * signs @ vt).float().to(matrices.device)


class _TokenResidual(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.res_conv1, self.res_conv2, self.res_conv3 = (nn.Linear(width, width) for _ in range(3))

    def forward(self, x: Tensor) -> Tensor:
        return x + self.res_conv3(self.res_conv2(self.res_conv1(x).relu()).relu()).relu()


class MetricBranch(nn.Module):
    """One query per scene, which reads the tokens of all views."""

    def __init__(self, config: Config) -> None:
        super().__init__()
        width = config.width // 2
        self.projects_x, self.projects_y = nn.Linear(2 * config.width, width), Linear(2 * config.width, width)
        self.blocks = nn.ModuleList(_Reader(width, config.heads // 2) for _ in range(config.branch_depth))
        self.linear_out = nn.Linear(width, width)

    def forward(self, token: Tensor, context: Tensor, positions: ImagePositions) -> Tensor:
        """The query (1, 1, 2C) and `projects_y` of all views' features (B, N, T, C/2) to a summary (B, C/2)."""
        x = self.projects_x(token).expand(len(context), 1, -1)
        for block in self.blocks:
            x = block(x, context.float(), positions.rotary)
        return self.linear_out(x[:, 0])


class _Reader(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm2, self.norm_y, self.norm3 = (nn.LayerNorm(width, NORM_EPSILON) for _ in range(3))
        self.cross_attn = nn.ModuleDict({name: Linear(width, width) for name in ("q_proj", "k_proj", "v_proj", "proj")})
        self.mlp = Mlp(width)

    def forward(self, x: Tensor, context: Tensor, rotary: Rotary) -> Tensor:
        def heads(name: str, tokens: Tensor) -> Tensor:
            return self.cross_attn[name](tokens).unflatten(-1, (self.heads, -1)).movedim(-2, 1)

        context = self.norm_y(context)
        k, v = rotary.turn(heads("k_proj", context)).flatten(2, 3), heads("v_proj", context).flatten(2, 3)
        attended = attend(heads("q_proj", self.norm2(x)), k, v)
        x = x + self.cross_attn["proj"](attended.transpose(1, 2).flatten(2))
        return x + self.mlp(self.norm3(x))
