"""The terms of the π³ and Pi3X losses.

Each is one number per scene, so a batch gives the same mean however it is split over ranks. None depends on the order
of the views, on either side's world frame or, but for `metric`, on either side's scale.
"""

import math
from dataclasses import dataclass
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import functional

from equiview.pi3 import Prediction
from equiview.training.batch import Batch
from equiview.training.recipes import HUBER

_SCALE_PIXELS = 4096  # About this many of a scene's pixels decide its scale.
_NEAREST = 0.1  # Of a view's mean depth. Nearer points count no more than those at this depth.
_EDGE = 0.03  # A step in depth, as a fraction, across which no normal is taken.
_TRUSTED = 0.02  # The error below which a point should be called confident.


@dataclass(frozen=True, eq=False)
class Comparison:
    """A prediction beside its truth, each divided by its mean distance from the cameras, and then aligned in scale."""

    prediction: Prediction
    truth: Batch

    def points(self) -> Tensor:
        return _mean(self._errors.mean(-1), self.valid)

    def depth(self, where: Tensor | None = None) -> Tensor:
        """The depth error of the valid pixels, or of those among them that are marked in `where` (B, N, H, W)."""
        return _mean(self._errors[..., 2], self.valid if where is None else self.valid & where.to(self.valid.device))

    def rays(self) -> Tensor:
        found = self.prediction.local_points
        return (found[..., :2] / found[..., 2:] - self.truth.rays[..., :2]).abs().flatten(1).mean(1)

    def normals(self) -> Tensor:
        """The smoothed angle between the normals of the four triangles in each 2×2 cell, over the long side."""
        depth = self.truth.depth
        spread = functional.max_pool2d(depth, 3, 1, 1) + functional.max_pool2d(-depth, 3, 1, 1)
        smooth = _corners(self.valid & (spread <= _EDGE * depth) & self.truth.clean.view(-1, 1, 1, 1))
        found, true = (_corners(points.movedim(-1, 0).contiguous()) for points in (self._found, self._true))
        total = torch.zeros_like(self.scale)
        for corner in range(4):
            a, b = (_cross(c[corner - 1] - c[corner], c[corner - 3] - c[corner]) for c in (found, true))
            sine = (_cross(a, b).square().sum(0) + 1e-36).sqrt()
            angle = torch.atan2(sine + 1e-12, (a * b).sum(0)).clamp(math.radians(1), math.radians(90))
            cost = functional.smooth_l1_loss(angle, torch.zeros_like(angle), reduction="none", beta=math.radians(3))
            total = total + (cost * (smooth[corner] & smooth[corner - 1] & smooth[corner - 3])).flatten(1).mean(1)
        return total / (4 * max(depth.shape[2:]))

    def rotation(self, posed: Tensor | None = None) -> Tensor:
        """The angle between relative rotations. Pairs of `posed` views (B, N) are averaged apart, and added."""
        found, true = self.relative_poses
        cosine = ((found[..., :3, :3] * true[..., :3, :3]).sum((-2, -1)) - 1) / 2
        return _over_pairs(cosine.clamp(-1 + 1e-6, 1 - 1e-6).acos(), posed)

    def translation(self, posed: Tensor | None = None, huber: float = HUBER) -> Tensor:
        found, true = (poses[..., :3, 3] for poses in self.relative_poses)
        found, true = found * self.found_factor.view(-1, 1, 1, 1), true / self.true_size.view(-1, 1, 1, 1)
        return _over_pairs(functional.huber_loss(found, true, reduction="none", delta=huber).mean(-1), posed)

    def confidence(self, soft: bool = False) -> Tensor:
        """Cross-entropy of telling the points that came out right, plus that of giving empty pixels none."""
        error, logits = self._errors.detach().mean(-1), self.prediction.confidence_logits
        target = (-error / _TRUSTED).exp() if soft else (error < _TRUSTED).float()
        entropy = functional.binary_cross_entropy_with_logits(logits, target * self.valid, reduction="none")
        return _mean(entropy, self.valid) + _mean(entropy, self.truth.empty)

    def metric(self) -> Tensor:
        """How far Pi3X's factor to metres is from the one that its points need. 0 where the truth has no metres."""
        factor = self.prediction.metric
        assert factor is not None
        needed = factor * self.found_factor * self.true_size  # The factor cancels: it is part of the found size.
        return (factor.log1p() - needed.log1p()).square() * self.truth.metric

    @cached_property
    def valid(self) -> Tensor:
        return self.truth.depth > 0

    @cached_property
    def true_size(self) -> Tensor:
        return _size(self.truth.local_points, self.valid)

    @cached_property
    def found_factor(self) -> Tensor:
        """What brings the prediction's lengths to the normalised truth's, (B,)."""
        return self.scale / self._found_size

    @cached_property
    def scale(self) -> Tensor:
        """The factor that minimises the weighted L1 error, a weighted median of ratios, on every view's same pixels."""
        views, height, width = self.valid.shape[1:]
        stride = max(1, views * height * width // _SCALE_PIXELS)
        while math.gcd(stride, width) > 1:  # Or else it would meet only some columns.
            stride += 1
        found, true, weights = (
            values.flatten(2, 3)[:, :, ::stride] for values in (self.prediction.local_points, self._true, self._weights)
        )
        found = (found / self._found_size.view(-1, 1, 1, 1)).detach()
        ratios, order = (true * found.sign() / found.abs().clamp_min(1e-7)).flatten(1).sort(1)
        running = (weights * found.abs()).flatten(1).gather(1, order).cumsum(1)
        median = ratios.gather(1, (running < running[:, -1:] / 2).sum(1, keepdim=True))[:, 0]
        return torch.where(running[:, -1] > 0, median.abs(), 1.0)

    @cached_property
    def relative_poses(self) -> tuple[Tensor, Tensor]:
        """The found and the true pose of every view in the frame of every view, (B, N, N, 3, 4)."""
        return relative_poses(self.prediction.world_from_camera), relative_poses(self.truth.world_from_camera)

    @cached_property
    def _found_size(self) -> Tensor:
        return _size(self.prediction.local_points, self.valid)

    @cached_property
    def _found(self) -> Tensor:
        return self.prediction.local_points * self.found_factor.view(-1, 1, 1, 1, 1)

    @cached_property
    def _true(self) -> Tensor:
        return self.truth.local_points / self.true_size.view(-1, 1, 1, 1, 1)

    @cached_property
    def _weights(self) -> Tensor:
        """Inverse depths (B, N, H, W, 1), and 0 where there is none."""
        depth = self._true[..., 2]
        mean = depth.sum((2, 3), keepdim=True) / self.valid.sum((2, 3), keepdim=True).clamp_min(1)
        return (self.valid / (depth.maximum(_NEAREST * mean) + 1e-6))[..., None]

    @cached_property
    def _errors(self) -> Tensor:
        return self._weights * (self._found - self._true).abs()


def relative_poses(world_from_camera: Tensor) -> Tensor:
    """For poses (B, N, 4, 4), the top three rows of `i_from_j` at [:, i, j]."""
    rotations, centres = world_from_camera[..., :3, :3], world_from_camera[..., :3, 3:]
    about_i = world_from_camera[:, None, :, :3] - functional.pad(centres, (3, 0))[:, :, None]
    return rotations.mT[:, :, None] @ about_i


def _size(points: Tensor, valid: Tensor) -> Tensor:
    return torch.where(valid.flatten(1).any(1), _mean(points.norm(dim=-1), valid), 1.0)


def _mean(values: Tensor, where: Tensor) -> Tensor:
    """Each scene's mean over the marked values, or 0."""
    return (values * where).flatten(1).sum(1) / where.flatten(1).sum(1).clamp_min(1)


def _over_pairs(values: Tensor, posed: Tensor | None) -> Tensor:
    pairs = ~torch.eye(values.shape[1], dtype=torch.bool, device=values.device).expand_as(values)
    given = torch.zeros_like(pairs) if posed is None else (posed[:, :, None] & posed[:, None]).to(values.device)
    return _mean(values, pairs & given) + _mean(values, pairs & ~given)


def _corners(maps: Tensor) -> list[Tensor]:
    """The four pixels of every 2×2 cell of maps (..., H, W), in turn round the cell."""
    return [maps[..., :-1, :-1], maps[..., :-1, 1:], maps[..., 1:, 1:], maps[..., 1:, :-1]]


def _cross(a: Tensor, b: Tensor) -> Tensor:
    return torch.linalg.cross(a, b, dim=0)
