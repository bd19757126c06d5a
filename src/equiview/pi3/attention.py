"""Attention: the fastest kernel for each device, and the keys that a view sees of the others."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import product

import torch
from torch import Tensor
from torch.nn.attention import SDPBackend, sdpa_kernel
from torch.nn.functional import scaled_dot_product_attention

from equiview.pi3.hardware import cpu_has
from equiview.pi3.positions import REGISTERS, patch_grid
from equiview.pi3.ranks import Ranks

_CUDA_KERNELS = [
    SDPBackend.CUDNN_ATTENTION,
    SDPBackend.FLASH_ATTENTION,
    SDPBackend.EFFICIENT_ATTENTION,
    SDPBackend.MATH,
]
_TILE_SCORES = 4 << 20  # 8 MB of bfloat16, which stays in the last cache level.
_TILE_QUERIES = 512  # With fewer, repacking the keys for each product would cost too much.
_WIDEST_SPACING = 4


def attend(q: Tensor, k: Tensor, v: Tensor, log_weights: Tensor | None = None) -> Tensor:
    """Attention of queries (S, heads, Q, channels) over keys that count `exp(log_weights)` (K,) times each."""
    narrow_on_cpu = q.is_cpu and q.dtype == torch.bfloat16 and not q.requires_grad
    if narrow_on_cpu and cpu_has("avx512_bf16") and not cpu_has("amx_bf16"):
        return attend_in_tiles(q, k, v, log_weights)
    bias = None if log_weights is None else log_weights.view(1, 1, 1, -1)
    if q.is_cuda:
        with sdpa_kernel(_CUDA_KERNELS, set_priority=True):
            return scaled_dot_product_attention(q, k, v, bias)
    return scaled_dot_product_attention(q, k, v, bias)


def attend_in_tiles(q: Tensor, k: Tensor, v: Tensor, log_weights: Tensor | None = None) -> Tensor:
    """`attend` as product, softmax, product. On a CPU without AMX, the fused kernel gains nothing from bfloat16."""
    queries, keys = q.shape[2], k.shape[2]
    tiles = max(1, min(math.ceil(queries * keys / _TILE_SCORES), queries // _TILE_QUERIES))
    q = q * q.shape[-1] ** -0.5
    attended, room = q.new_empty(q.shape), q.new_empty(math.ceil(queries / tiles), keys)
    for head in product(range(q.shape[0]), range(q.shape[1])):
        # Softmax ignores what all keys share. Without it, scores are small and lose less to rounding.
        centred, values = (k[head] - k[head].mean(0)).T, v[head].contiguous()
        for tile, result in zip(q[head].tensor_split(tiles), attended[head].tensor_split(tiles), strict=True):
            scores = torch.mm(tile, centred, out=room[: len(tile)])
            if log_weights is not None:
                scores += log_weights
            torch.mm(torch.softmax(scores, -1, out=scores), values, out=result)
    return attended


@dataclass(frozen=True, eq=False)
class AllViews:
    """Attention over every token of a scene's views, on whichever rank they are."""

    views: int
    ranks: Ranks

    def __call__(self, qkv: Tensor) -> Callable[[slice], Tensor]:
        """Given (B, N, 3, heads, T, channels) for this rank's views, a function that attends for some of them."""
        keys_values, _ = self._collect(qkv[:, :, 1:])
        k, v = keys_values.flatten(3, 4)

        def attend_for(views: slice) -> Tensor:
            q = qkv[:, views, 0].transpose(1, 2)
            return attend(q.flatten(2, 3), k, v).unflatten(2, q.shape[2:4]).transpose(1, 2)

        return attend_for

    def _collect(self, keys_values: Tensor) -> tuple[Tensor, Tensor]:
        """All views' keys and values (2, B, heads, views, T, channels), and the place of each view (B, views).

        Views are sorted by content, so that not even the rounding of the sums depends on their order.
        """
        keys_values = self.ranks.gather(keys_values, self.views)
        order = keys_values[:, :, 1, 0].sum((-2, -1), dtype=torch.float32).argsort(1)
        scenes = [scene.permute(1, 2, 0, 3, 4).index_select(2, o) for scene, o in zip(keys_values, order, strict=True)]
        return scenes[0][:, None] if len(scenes) == 1 else torch.stack(scenes, 1), order.argsort(1)


@dataclass(frozen=True, eq=False)
class SampledViews(AllViews):
    """An estimate of `AllViews`: a view sees all of itself, but of the others only registers and a grid of patches.

    Each sampled patch counts for those that it stands for, so attention is shared between views as before.
    """

    rows: int
    columns: int

    def __call__(self, qkv: Tensor) -> Callable[[slice], Tensor]:
        kept, log_weights = self._sample(qkv)
        sampled, places = self._collect(qkv[:, :, 1:, :, kept])
        own_places = places[:, self.ranks.share(self.views)].tolist()

        def attend_for(views: slice) -> Tensor:
            attended = []
            for scene, view in product(range(len(qkv)), range(qkv.shape[1])[views]):
                own, others, place = qkv[scene, view, :, None], sampled[:, scene, None], own_places[scene][view]
                before, after = others[..., :place, :, :].flatten(3, 4), others[..., place + 1 :, :, :].flatten(3, 4)
                k, v = torch.cat([own[1:], before, after], 3)
                attended.append(attend(own[0], k, v, log_weights))
            return torch.cat(attended).unflatten(0, (len(qkv), -1))

        return attend_for

    def _sample(self, qkv: Tensor) -> tuple[Tensor, Tensor]:
        """The tokens that stand for a view, and the log weights of a view's own keys followed by the others'."""
        # Until the spacing reaches its limit, the other views together cost about as much as a view itself.
        spacing = min(math.ceil(math.sqrt(max(self.views - 1, 1))), _WIDEST_SPACING, self.rows, self.columns)
        on_grid = (patch_grid(self.rows, self.columns) % spacing == spacing // 2).all(1)
        kept = torch.cat([torch.arange(REGISTERS), REGISTERS + on_grid.nonzero()[:, 0]])
        log_weights = (kept >= REGISTERS) * math.log(len(on_grid) / int(on_grid.sum()))
        return kept.to(qkv.device), torch.cat([torch.zeros(qkv.shape[-2]), log_weights.repeat(self.views - 1)]).to(qkv)
