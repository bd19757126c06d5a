"""Muon: momentum whose every matrix is made orthogonal, so that rare directions are learnt as fast as common ones.

PyTorch's own works in bfloat16 and one matrix at a time, which on most processors takes longer than the step itself.
"""

from collections import defaultdict
from collections.abc import Iterable

import torch
from torch import Tensor

_MOMENTUM = 0.9
_QUINTIC = (3.4445, -4.775, 2.0315)  # Five rounds of it bring singular values from 0.003 on to about 1.


class Muon(torch.optim.Optimizer):
    """For matrices. Updates are about as large as AdamW's, so one learning rate serves both."""

    def __init__(self, matrices: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        by_shape = defaultdict(list)
        for matrix in group["params"]:
            if matrix.grad is not None:
                momentum = self.state[matrix].setdefault("momentum", torch.zeros_like(matrix))
                update = matrix.grad.lerp(momentum.lerp_(matrix.grad, 1 - _MOMENTUM), _MOMENTUM)
                wide = (matrix.T, update.T) if len(matrix) > matrix.shape[1] else (matrix, update)
                by_shape[wide[0].shape].append(wide)
        for (_, columns), pairs in by_shape.items():
            for (matrix, _), update in zip(pairs, _orthogonal(torch.stack([pair[1] for pair in pairs])), strict=True):
                matrix.mul_(1 - group["lr"] * group["weight_decay"])
                matrix.sub_(update, alpha=group["lr"] * 0.2 * columns**0.5)


def _orthogonal(wide: Tensor) -> Tensor:
    """Matrices (count, rows, columns) with their singular values near 1, by Newton and Schulz's iteration."""
    a, b, c = _QUINTIC
    x = wide / wide.norm(dim=(1, 2), keepdim=True).clamp_min(1e-12)
    for _ in range(5):
        gram = x @ x.mT
        x = torch.baddbmm(x, torch.baddbmm(gram, gram, gram, beta=b, alpha=c), x, beta=a)
    return x
