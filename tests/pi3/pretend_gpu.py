"""A GPU for machines without one: the meta device, which computes nothing, held to the rules of CUDA and MPS."""

import weakref

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

from equiview.pi3 import attention

GPU = torch.device("meta")

_aten = torch.ops.aten
_MAY_MIX = {_aten.copy_, _aten.index, _aten.index_put, _aten.index_put_, _aten._index_put_impl_}


class PretendGpu(TorchDispatchMode):
    """Refuses float64 and operands that were left on the CPU, and records the `peak` of the bytes it allocated."""

    def __init__(self, monkeypatch):
        super().__init__()
        self.peak, self._live, autocast = 0, {}, torch.autocast
        monkeypatch.setattr(torch, "autocast", lambda _, *options, **named: autocast("cpu", *options, **named))
        monkeypatch.setattr(torch.Tensor, "is_cuda", property(lambda tensor: tensor.is_meta))
        monkeypatch.setattr(attention, "scaled_dot_product_attention", _fused_attention)

    def __torch_dispatch__(self, operator, types, arguments=(), options=None):
        options = options or {}
        inputs = [leaf for leaf in tree_leaves((arguments, options)) if isinstance(leaf, torch.Tensor)]
        if operator is _aten._to_copy.default and inputs[0].is_meta and options.get("device", GPU) != GPU:
            values = torch.rand(inputs[0].shape)  # There are none to fetch.
            return values.to(options.get("dtype", inputs[0].dtype))
        devices = {tensor.device for tensor in inputs if tensor.ndim}
        assert len(devices) < 2 or operator.overloadpacket in _MAY_MIX, f"{operator} mixes devices"
        result = operator(*arguments, **options)
        given = {tensor.untyped_storage()._cdata for tensor in inputs}
        for tensor in (leaf for leaf in tree_leaves(result) if isinstance(leaf, torch.Tensor) and leaf.is_meta):
            assert tensor.dtype != torch.float64, f"{operator} gives float64"
            if (storage := tensor.untyped_storage())._cdata not in given:
                self._live[storage._cdata] = storage.nbytes()
                weakref.finalize(storage, self._live.pop, storage._cdata, None)
        self.peak = max(self.peak, sum(self._live.values()))
        return result


def _fused_attention(q, k, v, bias):
    """As strict about types as the real kernels, and like them it stores no scores."""
    assert len({(tensor.device, tensor.dtype) for tensor in (q, k, v, bias) if tensor is not None}) == 1
    return q * (k + v).mean(2, keepdim=True)
