"""How much memory this process may use, so that work which cannot fit is refused before it starts."""

import math
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

from equiview.errors import InputError

_MEMBERSHIP, _GROUPS = Path("/proc/self/cgroup"), Path("/sys/fs/cgroup")
_LIMIT_FILES = {"": "memory.max", "memory": "memory.limit_in_bytes"}  # By controller: version 2, then version 1.


def memory_limit() -> float:
    """Bytes: the machine's memory, or less where a container or a batch job limits it. Infinite on Windows."""
    physical = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") if hasattr(os, "sysconf") else math.inf
    return min([physical, *_group_limits()])


def require_memory(needed: float, subject: str, remedy: str) -> None:
    """Raise unless `needed` bytes fit. `subject` is plural, such as "depth maps for 40 photos"."""
    if needed > (limit := memory_limit()):
        raise InputError(
            f"{subject} need over {needed / 1e9:.1f} GB of memory, and the limit here is {limit / 1e9:.1f} GB; {remedy}"
        )


def _group_limits() -> Iterator[int]:
    """The limits of the process's control groups on Linux, and of all the groups around them."""
    for line in _MEMBERSHIP.read_text().splitlines() if _MEMBERSHIP.exists() else ():
        _, controller, name = line.split(":", 2)
        group = PurePosixPath(name).relative_to("/")
        for folder in (group, *group.parents) if controller in _LIMIT_FILES else ():
            with suppress(OSError, ValueError):  # A container sees only its own group, and "max" is no limit.
                yield int((_GROUPS / controller / folder / _LIMIT_FILES[controller]).read_text())
