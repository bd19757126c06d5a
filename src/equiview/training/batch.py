"""What one step learns from."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from equiview.training.sources import Clip


@dataclass(frozen=True, eq=False)
class Batch:
    """B scenes of N views each, with their truth."""

    inputs: Tensor  # Images (B, N, 3, H, W) in [0, 1], or a frozen encoder's tokens (B, N, rows, columns, C).
    depth: Tensor  # (B, N, H, W), 0 where unknown
    empty: Tensor  # (B, N, H, W): where it is known that there is no surface, as in the sky
    intrinsics: Tensor  # (B, N, 3, 3)
    world_from_camera: Tensor  # (B, N, 4, 4)
    metric: Tensor  # (B,): whether lengths are metres
    clean: Tensor  # (B,): whether the depth is smooth enough to give normals
    encoded: bool = False  # Whether `inputs` are tokens.

    @classmethod
    def of(cls, clips: list[Clip]) -> "Batch":
        def stacked(name: str) -> Tensor:
            return torch.from_numpy(np.stack([getattr(clip, name) for clip in clips]))

        images, depth = stacked("images").movedim(-1, 2) / 255, stacked("depth")
        empty = (depth == 0) & stacked("complete").view(-1, 1, 1, 1)
        intrinsics, poses = stacked("intrinsics").float(), stacked("world_from_camera").float()
        return cls(images, depth, empty, intrinsics, poses, stacked("metric"), stacked("clean"))

    @cached_property
    def rays(self) -> Tensor:
        """Where each pixel's ray meets the plane z = 1, (B, N, H, W, 3)."""
        height, width = self.depth.shape[2:]
        k = self.intrinsics[:, :, None, None]
        x = (torch.arange(width, device=k.device) + 0.5 - k[..., 0, 2]) / k[..., 0, 0]
        y = (torch.arange(height, device=k.device)[:, None] + 0.5 - k[..., 1, 2]) / k[..., 1, 1]
        return functional.pad(torch.stack(torch.broadcast_tensors(x, y), -1), (0, 1), value=1.0)

    @cached_property
    def local_points(self) -> Tensor:
        return self.rays * self.depth[..., None]

    def of_views(self, chosen: Tensor) -> "Batch":
        """Each scene with its own choice (B, M) of views."""
        scenes = torch.arange(len(chosen))[:, None]
        names = ("inputs", "depth", "empty", "intrinsics", "world_from_camera")
        return replace(self, **{name: getattr(self, name)[scenes, chosen] for name in names})

    def to(self, device: torch.device) -> "Batch":
        names = ("inputs", "depth", "empty", "intrinsics", "world_from_camera", "metric", "clean")
        return replace(self, **{name: getattr(self, name).to(device) for name in names})
