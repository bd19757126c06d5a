"""The views of one pass, split over the processes of a `torch.distributed` group."""

import atexit
import os
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, distributed

from equiview.errors import InputError


@dataclass(frozen=True)
class Ranks:
    """This process among those of the default group. `Ranks()` is a process that works alone."""

    rank: int = 0
    count: int = 1

    @classmethod
    def join(cls, device: torch.device) -> "Ranks":
        """The group that exists already, or else the one that `torchrun` describes, or else none."""
        if not distributed.is_available():
            return cls()
        if not distributed.is_initialized():
            if not distributed.is_torchelastic_launched() or os.environ["WORLD_SIZE"] == "1":
                return cls()
            if device.type == "mps":
                raise InputError("views cannot be split over Apple's MPS; run without torchrun")
            if device.type == "cuda":
                torch.cuda.set_device(device)
            distributed.init_process_group("nccl" if device.type == "cuda" else "gloo")
            atexit.register(distributed.destroy_process_group)
        return cls(distributed.get_rank(), distributed.get_world_size())

    def share(self, views: int) -> slice:
        """This rank's views. A rank for which none is left repeats another's, and `gather` drops the repeat."""
        start, stop = self._bounds(views)[self.rank]
        return slice(start, max(stop, start + 1))

    def gather(self, share: Tensor, views: int) -> Tensor:
        """All views (B, `views`, ...) from every rank's share of them. No gradient flows between ranks."""
        if self.count == 1:
            return share
        padded = share.new_zeros((len(share), -(-views // self.count), *share.shape[2:]))
        padded[:, : share.shape[1]] = share
        shares = [torch.empty_like(padded) for _ in range(self.count)]
        distributed.all_gather(shares, padded)
        sizes = [stop - start for start, stop in self._bounds(views)]
        return torch.cat([piece[:, :size] for piece, size in zip(shares, sizes, strict=True)], 1)

    def _bounds(self, views: int) -> list[tuple[int, int]]:
        return list(pairwise(views * rank // self.count for rank in range(self.count + 1)))


ALONE = Ranks()
