"""Turning a checkpoint's float32 weights into what a device runs fastest."""

import logging
from dataclasses import dataclass
from typing import Literal, TypeAlias, TypeVar, get_args

import torch
from torch import nn

from equiview.errors import InputError
from equiview.pi3.blocks import Block, Linear
from equiview.pi3.hardware import cpu_has, has_bfloat16, keep_freed_memory
from equiview.pi3.int8 import quantise_block
from equiview.pi3.network import Network
from equiview.pi3.weights import WeightFile

logger = logging.getLogger(__name__)

Precision: TypeAlias = Literal["auto", "float32", "bfloat16", "fast"]
Module = TypeVar("Module", bound=nn.Module)

_OFTEN_UNUSED = ("depth_encoder.", "pose_inject_blk.")  # A quarter of Pi3X.


@dataclass(frozen=True)
class Runtime:
    """Where and how a network runs. `dtype` is that of the large products and of attention."""

    device: torch.device
    dtype: torch.dtype
    fast: bool
    compiled: bool

    @classmethod
    def choose(cls, device: torch.device, precision: Precision, compiled: bool = False) -> "Runtime":
        if precision not in get_args(Precision):
            raise InputError(f"unknown precision {precision!r}: choose from {', '.join(get_args(Precision))}")
        if precision == "bfloat16" and not has_bfloat16(device):
            logger.warning("This %s has no bfloat16 in hardware, so float32 would be much faster.", device.type.upper())
        narrow = precision == "bfloat16" or (precision != "float32" and has_bfloat16(device))
        return cls(device, torch.bfloat16 if narrow else torch.float32, precision == "fast", compiled)

    def prepare(self, module: Module, weights: WeightFile | None = None) -> Module:
        """Freeze and convert a network or a part of one, a block at a time so that it is never in memory twice."""
        module.requires_grad_(False).eval()
        if isinstance(module, Network):
            module.sample_keys = self.fast
        self._visit(module, "", weights)
        if self.device.type == "cpu":
            keep_freed_memory()
        return module

    def _visit(self, module: nn.Module, path: str, weights: WeightFile | None) -> None:
        if isinstance(module, Block) and path.startswith(_OFTEN_UNUSED):

            def on_first_use(*_: object) -> None:
                hook.remove()
                self._convert_block(module, weights)

            hook = module.register_forward_pre_hook(on_first_use)
        elif isinstance(module, Block):
            self._convert_block(module, weights)
        else:
            for name, child in module.named_children():
                self._visit(child, f"{path}{name}.", weights)
            self._convert(module, weights)

    def _convert_block(self, block: Block, weights: WeightFile | None) -> None:
        if int8 := self.fast and self.device.type == "cpu" and cpu_has("avx2"):
            originals = list(block.parameters())
            quantise_block(block, self.dtype)
            if weights:
                weights.release(originals)
        for part in block.modules():
            self._convert(part, weights)
        if weights and self.device.type == "cpu" and self.dtype == torch.float32:
            # These weights stay in the file. Mapping them again costs far less than using them once.
            block.register_forward_hook(lambda used, *_: weights.release(used.parameters()))
        if self.compiled and not int8:
            for name in ("before_attention", "after_attention"):
                setattr(block, name, torch.compile(getattr(block, name)))

    def _convert(self, module: nn.Module, weights: WeightFile | None) -> None:
        """Move a module's own tensors, but not its children's."""
        for name, buffer in module.named_buffers(recurse=False):
            setattr(module, name, buffer.to(self.device))
        for name, parameter in module.named_parameters(recurse=False):
            converted = parameter.to(self.device, self.dtype if isinstance(module, Linear) else torch.float32)
            if converted is not parameter:
                setattr(module, name, nn.Parameter(converted, requires_grad=False))
                if weights:
                    weights.release([parameter])
