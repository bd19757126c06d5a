"""How attention learns where a token is: in its image, and for posed views in space. Never which view it is in."""

from dataclasses import dataclass, replace

import torch
from torch import Tensor

REGISTERS = 5  # Tokens without a place in the image, at the start of every view in the decoder.


def patch_grid(rows: int, columns: int) -> Tensor:
    """The (row, column) of every patch, (rows * columns, 2)."""
    return torch.cartesian_prod(torch.arange(rows), torch.arange(columns))


@dataclass(frozen=True, eq=False)
class Rotary:
    """Two-dimensional RoPE: each half of the channels is turned by one coordinate of its token."""

    cos: Tensor  # (T, 2 coordinates, 2 halves, frequencies)
    sin: Tensor  # The same shape, negated for the first half.

    @classmethod
    def at(cls, positions: Tensor, channels: int, device: torch.device) -> "Rotary":
        """Tables for tokens at `positions` (T, 2)."""
        frequencies = 100.0 ** -(torch.arange(channels // 4, dtype=torch.float64) / (channels // 4))
        angles = positions[:, :, None, None] * torch.stack([-frequencies, frequencies])
        return cls(angles.cos().float().to(device), angles.sin().float().to(device))

    def turn(self, vectors: Tensor, sign: int = 1) -> Tensor:
        """Vectors (..., T, channels), turned forward or, with `sign` -1, back."""
        pairs = vectors.unflatten(-1, self.cos.shape[1:])
        turned = pairs * self.cos.to(pairs.dtype)
        return turned.addcmul_(pairs.flip(-2), self.sin.to(pairs.dtype), value=sign).flatten(-3)


class Positions:
    """What a block does to its heads (B, N, heads, T, channels) before and after attention. By default, nothing."""

    def of(self, views: slice) -> "Positions":
        """The same for some of the views."""
        return self

    def encode(self, q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return q, k, v

    def decode(self, attended: Tensor) -> Tensor:
        return attended


NO_POSITIONS = Positions()


class ImagePositions(Positions):
    """The decoder's: registers at (0, 0) and patches from (1, 1), alike in every view."""

    def __init__(self, rows: int, columns: int, channels: int, device: torch.device) -> None:
        places = torch.cat([torch.zeros(REGISTERS, 2), patch_grid(rows, columns) + 1])
        self.rotary = Rotary.at(places, channels, device)

    def encode(self, q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        return self.rotary.turn(q), self.rotary.turn(k), v


@dataclass(frozen=True, eq=False)
class CameraPositions(Positions):
    """PRoPE without intrinsics, for patch tokens.

    Half of each head is read as homogeneous points and moved to the world frame and back, so that attention sees
    only relative poses. The other half is turned by the patch's column and row.
    """

    world_from_camera: Tensor  # (1, N, 4, 4)
    camera_from_world: Tensor
    rotary: Rotary

    @classmethod
    def at(cls, poses: Tensor, rows: int, columns: int, channels: int, device: torch.device) -> "CameraPositions":
        """For views with `poses` (N, 4, 4), from camera to world."""
        rotary = Rotary.at(-patch_grid(rows, columns).flip(1), channels // 2, device)
        return cls(poses[None].float().to(device), poses[None].inverse().float().to(device), rotary)

    def of(self, views: slice) -> "CameraPositions":
        return replace(
            self, world_from_camera=self.world_from_camera[:, views], camera_from_world=self.camera_from_world[:, views]
        )

    def encode(self, q: Tensor, k: Tensor, v: Tensor) -> tuple[Tensor, Tensor, Tensor]:
        q = self._move(q, self.camera_from_world.mT, 1)
        return q, self._move(k, self.world_from_camera, 1), self._move(v, self.world_from_camera, 1)

    def decode(self, attended: Tensor) -> Tensor:
        return self._move(attended, self.camera_from_world, -1)

    def _move(self, heads: Tensor, matrices: Tensor, sign: int) -> Tensor:
        points, rest = heads.chunk(2, -1)
        moved = points.reshape(*heads.shape[:2], -1, 4).float() @ matrices.mT
        return torch.cat([moved.view(points.shape).to(heads.dtype), self.rotary.turn(rest, sign)], -1)
