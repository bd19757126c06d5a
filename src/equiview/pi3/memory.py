"""How many views a device has room for, and what the user is told when it has none."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from equiview.errors import InputError
from equiview.memory import memory_limit
from equiview.pi3.config import PATCH
from equiview.pi3.network import Network
from equiview.pi3.ranks import Ranks

FEWER_VIEWS = "give a smaller --window or, to `evaluate --raw`, fewer --views"

# What a view costs during a pass, with a margin: float32 copies of its tokens, and of its pixels.
_BYTES_PER_CHANNEL, _BYTES_PER_PIXEL = 4 * 18, 4 * 16
_RESERVE = 2e9  # For a chunk's intermediates.
_EXHAUSTED = ("MPS backend out of memory", "DefaultCPUAllocator")  # These two raise a plain `RuntimeError`.


def views_that_fit(network: Network, pixels: int) -> int:
    """How many views of this size one pass has memory for, on the device that has least."""
    device = network.device
    free = _free_bytes(device)
    per_view = pixels * (_BYTES_PER_PIXEL + _BYTES_PER_CHANNEL * network.config.width / PATCH**2)
    ranks, views = Ranks.join(device), int(max(free - _RESERVE, free / 2) / per_view)
    return int(ranks.gather(torch.tensor([[views]], device=device), ranks.count).min())


def require_room(network: Network, views: int, pixels: int) -> None:
    """Refuse a pass that would have the process swap or be killed. CUDA does neither, so it may try."""
    if network.device.type != "cuda" and views > (most := views_that_fit(network, pixels)):
        raise InputError(
            f"{views} views at a time are more than the {most} that this network has memory for; {FEWER_VIEWS}"
        )


@contextmanager
def out_of_memory_as(message: str) -> Iterator[None]:
    """Raise an `InputError` if any device runs out of memory in the block."""
    try:
        yield
    except RuntimeError as error:
        if isinstance(error, torch.OutOfMemoryError) or any(words in str(error) for words in _EXHAUSTED):
            raise InputError(message) from error
        raise


def _free_bytes(device: torch.device) -> float:
    if device.type == "cpu":
        return min(memory_limit(), 1e12)
    torch.get_device_module(device).empty_cache()  # The driver counts what an earlier pass left there as taken.
    if device.type == "cuda":
        return torch.cuda.mem_get_info(device)[0]
    return torch.mps.recommended_max_memory() - torch.mps.driver_allocated_memory()
