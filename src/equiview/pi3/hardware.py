"""What the machine can do."""

import ctypes
import os
import platform
from functools import cache

import torch

from equiview.errors import InputError

_TRIM_THRESHOLD, _MMAP_THRESHOLD = -1, -3  # Parameters of glibc's `mallopt`.


@cache
def cpu_has(*features: str) -> bool:
    """Whether the processor has any of these instruction sets, and PyTorch the oneDNN kernels that use them."""
    capabilities = torch.cpu.get_capabilities()
    return torch.backends.mkldnn.is_available() and any(capabilities.get(feature) for feature in features)


def has_bfloat16(device: torch.device) -> bool:
    """Whether `device` multiplies bfloat16 in hardware. Emulated, it is many times slower than float32."""
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device)[0] >= 8
    if device.type == "mps":
        return torch.backends.mps.is_macos_or_newer(14, 0)
    return cpu_has("avx512_bf16", "amx_bf16", "bf16")


def keep_freed_memory() -> None:
    """Have glibc reuse large blocks. By default it returns them to the system, and every block faults them in anew."""
    if platform.libc_ver()[0] == "glibc":
        mallopt = ctypes.CDLL(None).mallopt
        mallopt(_TRIM_THRESHOLD, 512 << 20)
        if not mallopt(_MMAP_THRESHOLD, 256 << 20):
            mallopt(_MMAP_THRESHOLD, 32 << 20)  # The most that older versions accept.


def choose_device(name: str | torch.device = "auto") -> torch.device:
    """The device that `name` means. Under `torchrun`, "auto" and "cuda" mean this rank's own GPU."""
    found = {"cuda": torch.cuda.device_count(), "mps": int(torch.backends.mps.is_available()), "cpu": 1}
    usable = [kind for kind, count in found.items() if count]
    kind, _, number = (usable[0] if name == "auto" else str(name)).partition(":")
    if kind not in found or (number and not number.isdecimal()):
        raise InputError(f"unknown device '{name}': choose auto, cpu, mps, cuda or cuda:N")
    index = int(number or (os.environ.get("LOCAL_RANK", "0") if kind == "cuda" else "0"))
    if index >= found[kind]:
        raise InputError(f"PyTorch finds no device {kind}:{index} on this machine; it can use {', '.join(usable)}")
    return torch.device(kind, index) if kind == "cuda" else torch.device(kind)
