"""Safetensors files, mapped so that a weight occupies memory only while it is in use."""

import json
import mmap
from collections.abc import Iterable
from pathlib import Path

import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from equiview.errors import InputError

_FLOATS = {"F32": torch.float32, "BF16": torch.bfloat16, "F16": torch.float16, "F64": torch.float64}


class WeightFile:
    """The tensors of one file. They may be changed, but the file never is.

    The library checks the file. The mapping is our own, because the library's cannot give pages back.
    """

    def __init__(self, path: Path) -> None:
        try:
            with safe_open(path, "pt") as checked:
                self.metadata: dict[str, str] = checked.metadata() or {}
                self.names: list[str] = checked.keys()
            with path.open("rb") as file:
                self._mapping = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_COPY)
        except SafetensorError as error:
            raise InputError(
                f"{path} is not a whole safetensors file ({error}). Pickled checkpoints (.pt, .pth, .bin) are never "
                "opened, since they can run code"
            ) from error
        except OSError as error:
            raise InputError(f"cannot read {path}: {error}") from error
        self.path = path
        self._data_start = 8 + int.from_bytes(self._mapping[:8], "little")
        self._entries = json.loads(self._mapping[8 : self._data_start])
        self._bytes = torch.frombuffer(self._mapping, dtype=torch.uint8)

    def __getitem__(self, name: str) -> Tensor:
        """A tensor as float32. If the file holds it so, nothing is read until it is used."""
        entry = self._entries[name]
        start, stop = entry["data_offsets"]
        if (dtype := _FLOATS.get(entry["dtype"])) is None or start == stop:
            raise InputError(f"{self.path}: `{name}` is {entry['dtype']} {entry['shape']}, not an array of floats")
        count, offset = (stop - start) // dtype.itemsize, self._data_start + start
        return torch.frombuffer(self._mapping, dtype=dtype, count=count, offset=offset).view(entry["shape"]).float()

    def release(self, tensors: Iterable[Tensor]) -> None:
        """Give back the memory of those `tensors` that lie in the file. Their next use reads them again."""
        if not hasattr(mmap, "MADV_DONTNEED"):
            return
        for tensor in tensors:
            start = tensor.data_ptr() - self._bytes.data_ptr()
            if tensor.is_cpu and 0 <= start < len(self._mapping) and not tensor._version and not tensor.requires_grad:
                first = start + -start % mmap.PAGESIZE  # Whole pages only, as a neighbour may have been changed.
                if (length := (start + tensor.nbytes - first) // mmap.PAGESIZE * mmap.PAGESIZE) > 0:
                    self._mapping.madvise(mmap.MADV_DONTNEED, first, length)
