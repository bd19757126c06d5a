"""A block's four products in 8-bit integers, on x86 processors."""

import numpy as np
import torch
from torch import Tensor, nn

from equiview.arrays import Floats, Pixels
from equiview.parallel import kernel, run_ranges
from equiview.pi3.blocks import Block
from equiview.pi3.hardware import cpu_has

_MIXED = 16  # The order of the Hadamard matrix. Larger ones were no more accurate.
_ZERO = 128  # Levels are unsigned, and this one stands for 0.


class Int8Linear(nn.Module):
    """A linear layer with one scale per token and one per output channel. No calibration, so no view affects another.

    A few channels of a transformer are far larger than the rest, and would leave the rest hardly any levels. Inputs
    and weights are therefore both turned by a Hadamard matrix, which spreads those channels and keeps the product.
    """

    def __init__(self, linear: nn.Linear, dtype: torch.dtype = torch.float32) -> None:
        super().__init__()
        self.dtype, self.bias = dtype, linear.bias
        # Without VNNI, pairs of products are summed in 16 bits, which full-range weights would overflow.
        levels, steps = _quantise(linear.weight, 127 if cpu_has("avx512_vnni", "avx_vnni", "amx_int8") else 63)
        self.steps, self.zeros = steps / _MIXED, torch.zeros(len(steps), dtype=torch.long)
        self.packed = torch.ops.onednn.qlinear_prepack((levels - _ZERO).view(torch.int8), None)

    def forward(self, x: Tensor) -> Tensor:
        levels, steps = _quantise(x.flatten(0, -2), 127)
        y = torch.ops.onednn.qlinear_pointwise(
            levels, 1.0, _ZERO, self.packed, self.steps, self.zeros, None, 1.0, 0, torch.float32, "none", [], ""
        )
        return torch.addcmul(self.bias, y, steps[:, None], out=y).to(self.dtype).unflatten(0, x.shape[:-1])


def quantise_block(block: Block, attention_dtype: torch.dtype) -> None:
    block.attn.add_module("qkv", Int8Linear(block.attn.qkv, attention_dtype))
    for part, name in ((block.attn, "proj"), (block.mlp, "fc1"), (block.mlp, "fc2")):
        part.add_module(name, Int8Linear(getattr(part, name)))


def _quantise(rows: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """Mixed rows as levels within `reach` of `_ZERO`, and the size of each row's step."""
    levels, steps = torch.empty(rows.shape, dtype=torch.uint8), torch.empty(len(rows))
    values = rows.detach().float().contiguous().numpy()
    run_ranges(_quantise_rows, len(rows), values, reach, levels.numpy(), steps.numpy(), grain=256)
    return levels, steps


@kernel
def _quantise_rows(start: int, stop: int, values: Floats, reach: int, levels: Pixels, steps: Floats) -> None:
    width = values.shape[1]
    mixed = np.empty(width, np.float32)
    bits, largest = mixed.view(np.int32), np.empty(1, np.int32)
    for row in range(start, stop):
        source, target = values[row], levels[row]
        for i in range(width):
            mixed[i] = source[i]
        span = width // _MIXED
        while span < width:  # Butterflies between distant channels, so that neighbours share a vector.
            for first in range(0, width, 2 * span):
                low, high = mixed[first : first + span], mixed[first + span : first + 2 * span]
                for i in range(span):
                    low[i], high[i] = low[i] + high[i], low[i] - high[i]
            span *= 2
        top = np.int32(1)
        for i in range(width):  # Magnitudes sort like their bits, and only a maximum of integers is vectorised.
            top = max(top, np.int32(bits[i] & 0x7FFFFFFF))
        largest[0] = top
        steps[row] = max(largest.view(np.float32)[0], 1e-20) / reach
        scale = np.float32(1) / steps[row]
        for i in range(width):
            target[i] = np.int32(mixed[i] * scale + np.float32(_ZERO + 0.5))
