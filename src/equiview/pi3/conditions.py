"""What a caller already knows about some views, checked and put in the form that Pi3X reads."""

from dataclasses import dataclass
from typing import Literal, TypedDict, Unpack

import torch
from torch import Tensor

from equiview.errors import InputError

_STATIC = 0.02  # Cameras that lie closer together than this are taken to stand still, and are not spread out.


class Hints(TypedDict, total=False):
    """The keywords of a pass. They guide the network; its output is not put in their frame or units."""

    intrinsics: Tensor | None  # (B, N, 3, 3), in the pixels of the images
    rays: Tensor | None  # (B, N, H, W, 3), instead of intrinsics
    depths: Tensor | None  # (B, N, H, W); 0 where unknown
    poses: Tensor | None  # (B, N, 4, 4), from camera to world, in the units of the depths
    ray_mask: Tensor | None  # (B, N): the views for which the hint holds. By default, all.
    depth_mask: Tensor | None
    pose_mask: Tensor | None
    pose_scale: Literal["pairwise", "first_view"]  # The second is the authors', and depends on the order of the views.
    unit_factor: Tensor | None  # (B,): multiplies the length by which depths and poses are divided. For training.


@dataclass(frozen=True, eq=False)
class Conditions:
    """Hints in the network's units, on the CPU. Each mask is (B, N)."""

    size: tuple[int, int]
    lenses: Tensor  # Intrinsics or rays.
    depths: Tensor
    mean_depth: Tensor  # (B,)
    poses: list[Tensor]  # For each scene, (posed views, 4, 4).
    ray_mask: Tensor
    depth_mask: Tensor
    pose_mask: Tensor

    @classmethod
    def check(cls, shape: tuple[int, int, int, int], **hints: Unpack[Hints]) -> "Conditions":
        """The conditions for images of `shape` (B, N, H, W)."""
        if unknown := hints.keys() - Hints.__annotations__.keys():
            raise InputError(f"unknown condition {min(unknown)!r}: choose from {', '.join(Hints.__annotations__)}")
        if (pose_scale := hints.get("pose_scale", "pairwise")) not in ("pairwise", "first_view"):
            raise InputError(f"`pose_scale` must be 'pairwise' or 'first_view', not {pose_scale!r}")
        if hints.get("rays") is None:
            lenses, ray_mask = _masked("intrinsics", hints.get("intrinsics"), hints.get("ray_mask"), (*shape[:2], 3, 3))
        else:
            lenses, ray_mask = _masked("rays", hints["rays"], hints.get("ray_mask"), (*shape, 3))
        depths, depth_mask = _masked("depths", hints.get("depths"), hints.get("depth_mask"), shape)
        poses, pose_mask = _masked("poses", hints.get("poses"), hints.get("pose_mask"), (*shape[:2], 4, 4))
        if not (lenses[ray_mask].isfinite().all() and poses[pose_mask].isfinite().all()):
            raise InputError(
                "intrinsics, rays and poses must be finite; leave views out with `ray_mask` or `pose_mask`"
            )
        if lenses.ndim == 4 and (lenses[ray_mask].det() <= 0).any():
            raise InputError("`intrinsics` must be camera matrices with positive focal lengths")
        if not _are_rigid(poses[pose_mask]):
            raise InputError("`poses` must be rigid motions: a rotation and a translation, without scale or mirror")

        mean_depth = torch.ones(shape[0], dtype=torch.float64)
        if hints.get("depths") is not None:
            depths = depths.nan_to_num(0, 0, 0).clamp_min(0)
            count = depths.count_nonzero((1, 2, 3))
            mean_depth = torch.where(count > 0, depths.sum((1, 2, 3), dtype=torch.float64) / count, mean_depth)
        pose_mask = pose_mask & (pose_mask.sum(1, keepdim=True) > 1)  # A lone pose says nothing.
        normalised = [
            _normalise(scene.double(), posed, float(unit), None if has_depth else pose_scale)
            for scene, posed, unit, has_depth in zip(poses, pose_mask, mean_depth, depth_mask.any(1), strict=True)
        ]
        if (factors := hints.get("unit_factor")) is not None:
            mean_depth = mean_depth * factors
            for scene, factor in zip(normalised, factors, strict=True):
                scene[:, :3, 3] /= factor
        return cls(shape[2:], lenses, depths, mean_depth.float(), normalised, ray_mask, depth_mask, pose_mask)

    def __bool__(self) -> bool:
        return bool((self.ray_mask | self.depth_mask | self.pose_mask).any())

    def ray_maps(self, chosen: Tensor) -> Tensor:
        """Where each pixel's ray meets the plane z = 1, (1, M, 2, H, W), for M views `chosen` by a mask (B, N)."""
        lenses = self.lenses[chosen].float()
        if lenses.ndim == 4:
            return (lenses[..., :2] / (lenses[..., 2:] + 1e-6)).permute(0, 3, 1, 2)[None]
        x, y = torch.meshgrid(torch.arange(self.size[1]) + 0.5, torch.arange(self.size[0]) + 0.5, indexing="xy")
        return torch.einsum("mij,jhw->mihw", lenses.inverse()[:, :2], torch.stack([x, y, torch.ones_like(x)]))[None]

    def depth_maps(self, chosen: Tensor) -> Tensor:
        """Depth over the scene's mean, and whether it is known, (1, M, 2, H, W)."""
        depths, means = self.depths[chosen].float(), self.mean_depth[chosen.nonzero()[:, 0], None, None]
        return torch.stack([depths / (means + 1e-8), (depths > 0).float()], 1)[None]


def _masked(name: str, values: Tensor | None, mask: Tensor | None, shape: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """One hint and its mask, with a placeholder and an empty mask if it was not given."""
    mask = torch.full(shape[:2], values is not None) if mask is None else torch.as_tensor(mask).cpu().bool()
    if mask.shape != shape[:2]:
        raise InputError(f"the mask of `{name}` must have the shape {shape[:2]}, not {tuple(mask.shape)}")
    if values is None:
        if mask.any():
            raise InputError(f"a mask selects `{name}`, but none were given")
        return torch.zeros(()).expand(shape), mask
    values = torch.as_tensor(values).cpu()
    if values.shape != shape:
        raise InputError(f"`{name}` must have the shape {shape} to fit the images, not {tuple(values.shape)}")
    return values if values.dtype == torch.float64 else values.float(), mask


def _are_rigid(poses: Tensor) -> bool:
    rotations, identity = poses[:, :3, :3], torch.eye(4, dtype=poses.dtype)
    errors = torch.cat([(rotations @ rotations.mT - identity[:3, :3]).flatten(1), poses[:, 3] - identity[3]], 1)
    return bool((errors.abs() < 1e-2).all() and (rotations.det() > 0).all())


def _normalise(poses: Tensor, posed: Tensor, unit: float, pose_scale: str | None) -> Tensor:
    """The `posed` of one scene's poses (N, 4, 4), about their centroid and in `unit`s, or scaled by their spread."""
    centres = (poses[:, :3, 3] - poses[posed, :3, 3].mean(0)) / unit
    if pose_scale and posed.any():
        distances = torch.pdist(centres[posed]) if pose_scale == "pairwise" else (centres[1:] - centres[0]).norm(dim=1)
        if distances.max() >= _STATIC:
            centres = centres / (distances.mean() + 1e-8)
    normalised = poses[posed]
    normalised[:, :3, 3] = centres[posed]
    return normalised
