"""How long work tells whoever is watching, without printing anything itself."""

import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass


@dataclass(eq=False)
class Stage:
    """One step of a run. `total` is None when its length is not known beforehand."""

    name: str
    total: int | None
    done: int = 0
    seconds: float | None = None  # Set when the stage ends.

    def advance(self, steps: int = 1) -> None:
        self.done += steps
        _announce(self)


_watchers: ContextVar[tuple[Callable[[Stage], None], ...]] = ContextVar("watchers", default=())


@contextmanager
def watching(watcher: Callable[[Stage], None]) -> Iterator[None]:
    """Call `watcher` whenever a stage begins, advances or ends inside this block."""
    token = _watchers.set((*_watchers.get(), watcher))
    try:
        yield
    finally:
        _watchers.reset(token)


@contextmanager
def stage(name: str, total: int | None = None) -> Iterator[Stage]:
    """Time the block as a stage called `name`, such as "Finding features"."""
    current, start = Stage(name, total), time.perf_counter()
    _announce(current)
    try:
        yield current
    finally:
        current.seconds = time.perf_counter() - start
        _announce(current)


def _announce(current: Stage) -> None:
    for watcher in _watchers.get():
        watcher(current)
