import pytest
import torch
from torch.nn.functional import scaled_dot_product_attention

from equiview.pi3 import attention
from equiview.pi3.attention import AllViews, SampledViews, attend_in_tiles
from equiview.pi3.positions import REGISTERS
from equiview.pi3.ranks import ALONE
from tests.pi3.stand_in import error


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("dtype", "limit"), [(torch.float32, 1e-5), (torch.bfloat16, 1.5e-2)])
def test_tiles_match_the_fused_kernel_even_when_keys_share_an_offset(weighted, dtype, limit, monkeypatch):
    monkeypatch.setattr(attention, "_TILE_SCORES", 2000)
    monkeypatch.setattr(attention, "_TILE_QUERIES", 16)
    torch.manual_seed(0)
    q, k, v = (torch.randn(2, 3, count, 64).to(dtype) for count in (101, 150, 150))
    k, log_weights = k + 8, torch.rand(150).to(dtype) if weighted else None
    exact = scaled_dot_product_attention(
        q.double(), k.double(), v.double(), log_weights[None].double() if weighted else None
    )
    assert error(attend_in_tiles(q, k, v, log_weights).double(), exact) < limit


@pytest.mark.parametrize("views", [1, 2, 5, 8, 30])
def test_sampling_is_exact_when_a_views_patches_are_alike(views):
    torch.manual_seed(0)
    qkv = torch.randn(1, views, 3, 2, REGISTERS + 5 * 7, 16)
    qkv[:, :, 1:, :, REGISTERS:] = qkv[:, :, 1:, :, -1:]
    sampled, exact = SampledViews(views, ALONE, 5, 7)(qkv), AllViews(views, ALONE)(qkv)
    assert error(sampled(slice(None)), exact(slice(None))) < 1e-5
