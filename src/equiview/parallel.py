"""Threads. Our Numba kernels, OpenCV, PoseLib and Pillow all release the GIL, so one pool serves them all.

Kernels are compiled with `nogil` and run over ranges, instead of with `parallel=True`: they compile several times
faster, need no OpenMP runtime, and may be entered from any number of threads.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager
from functools import cache
from itertools import pairwise
from typing import Any, TypeVar, cast

import numba
from threadpoolctl import ThreadpoolController

from equiview.progress import stage

Item = TypeVar("Item")
Result = TypeVar("Result")
Function = TypeVar("Function", bound=Callable[..., Any])

THREADS: int = numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
_THREAD_NAME = "equiview"
_FAR_AHEAD = 1024  # Items. Where all are held anyway, a slow one need not keep the other threads waiting.


def kernel(function: Function) -> Function:
    """Compile a hot loop. Sums may be reordered for vector units, but NaN and infinity keep their meaning."""
    flags = {"reassoc", "contract", "arcp", "nsz"}
    return cast(Function, numba.njit(cache=True, nogil=True, error_model="numpy", fastmath=flags)(function))


def run_ranges(function: Callable[..., None], count: int, *arguments: Any, grain: int = 1024) -> None:
    """Call `function(start, stop, *arguments)` on ranges that cover `range(count)`, each of `grain` items or more.

    Ranges must write to separate places; the result is then the same on any number of threads.
    """
    pieces = max(1, min(4 * THREADS, count // grain))
    if pieces == 1:
        function(0, count, *arguments)
    else:
        bounds = [count * piece // pieces for piece in range(pieces + 1)]
        list(_ordered(lambda span: function(*span, *arguments), pairwise(bounds)))


def thread_map(function: Callable[[Item], Result], items: Iterable[Item], label: str | None = None) -> list[Result]:
    """`[function(item) for item in items]` on all cores, shown as a stage when it has a `label`."""
    if label is None:
        return list(thread_stream(function, items))
    items, results = list(items), []
    with stage(label, len(items)) as progress:
        for result in thread_stream(function, items, _FAR_AHEAD):
            results.append(result)
            progress.advance()
    return results


def thread_stream(function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 0) -> Iterator[Result]:
    """Like `thread_map`, but lazy: only a few items and results, or `ahead` more, are alive at a time."""
    if _in_pool():
        yield from map(function, items)
    else:
        with blas_threads(1):
            yield from _ordered(function, items, ahead)


def blas_threads(count: int) -> AbstractContextManager[Any]:
    """Limit BLAS within a block. Its idle threads spin for a while after each call, which slows ours down."""
    return _native_pools().limit(limits=count, user_api="blas")


def _ordered(function: Callable[[Item], Result], items: Iterable[Item], ahead: int = 0) -> Iterator[Result]:
    if _in_pool():  # Waiting for the pool from inside it could deadlock.
        yield from map(function, items)
        return
    pending: deque[Future[Result]] = deque()
    try:
        for item in items:
            pending.append(_pool().submit(function, item))
            if len(pending) >= 4 * THREADS + ahead:
                yield _take_first(pending)
        while pending:
            yield _take_first(pending)
    finally:
        wait([future for future in pending if not future.cancel()])  # No work outlives an error or Ctrl-C.


def _take_first(pending: deque[Future[Result]]) -> Result:
    pending[0].exception()  # Waits while it is still listed.
    return pending.popleft().result()


def _in_pool() -> bool:
    return threading.current_thread().name.startswith(_THREAD_NAME)


@cache
def _pool() -> ThreadPoolExecutor:
    return ThreadPoolExecutor(THREADS, _THREAD_NAME)


@cache
def _native_pools() -> ThreadpoolController:
    import scipy.linalg  # noqa: F401  # The controller sees only libraries that are already loaded.

    return ThreadpoolController()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_pool.cache_clear)
