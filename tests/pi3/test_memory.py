from dataclasses import replace
from types import SimpleNamespace

import pytest
import torch

from equiview import InputError
from equiview.pi3 import PRESETS, Network, memory
from equiview.pi3.inference import Runtime
from tests.pi3.pretend_gpu import GPU, PretendGpu


def test_the_views_that_are_said_to_fit_a_small_gpu_do(monkeypatch):
    with GPU:
        network = Network(replace(PRESETS["pi3x"], encoder_depth=1, decoder_depth=2, branch_depth=1))
    network, free = Runtime(GPU, torch.bfloat16, False, False).prepare(network), 5e9
    monkeypatch.setattr(memory, "_free_bytes", lambda _: free)
    views = memory.views_that_fit(SimpleNamespace(device=torch.device("cpu"), config=network.config), 378 * 672)
    with PretendGpu(monkeypatch) as gpu:
        network(torch.empty(1, views, 3, 378, 672, device=GPU))
    assert free / 4 < gpu.peak < free * 0.8


def test_what_an_earlier_pass_left_in_the_cache_counts_as_free(monkeypatch):
    cached = [6e9]
    monkeypatch.setattr(torch.cuda, "empty_cache", cached.clear)
    monkeypatch.setattr(torch.cuda, "mem_get_info", lambda _: (7e9 - sum(cached), 8e9))
    assert memory._free_bytes(torch.device("cuda", 0)) == 7e9


@pytest.mark.parametrize(
    "error", [torch.OutOfMemoryError("CUDA out of memory."), RuntimeError("MPS backend out of memory (MPS allocated")]
)
def test_a_gpu_that_runs_out_of_memory_gets_the_explanation(error):
    with pytest.raises(InputError, match="too large"), memory.out_of_memory_as("too large"):
        raise error


def test_so_does_a_cpu_and_no_other_error():
    with pytest.raises(InputError, match="too large"), memory.out_of_memory_as("too large"):
        torch.empty(1 << 58)
    with pytest.raises(RuntimeError, match="negative"), memory.out_of_memory_as("too large"):
        torch.empty(-1)
