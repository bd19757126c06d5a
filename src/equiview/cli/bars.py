"""Progress on standard error: live bars in a terminal, and one line for each finished stage anywhere."""

import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from numba.core import event
from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

from equiview.cli.console import note, terminal, warn
from equiview.progress import Stage, watching


@contextmanager
def reporting() -> Iterator[None]:
    console = terminal(stderr=True)
    columns = TextColumn("{task.description:<34}", markup=False), BarColumn(), TextColumn("{task.fields[count]}")
    bars = Progress(
        *columns,
        TimeElapsedColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not console.is_terminal,
        refresh_per_second=5,
    )
    tasks: dict[Stage, TaskID] = {}

    def show(stage: Stage) -> None:
        count = "" if stage.total is None else f"{stage.done}/{stage.total}"
        if stage not in tasks:
            tasks[stage] = bars.add_task(stage.name, total=stage.total, count=count)
        bars.update(tasks[stage], completed=stage.done, total=stage.total, count=count)
        if stage.seconds is not None:
            bars.remove_task(tasks.pop(stage))
            bars.refresh()
            note(f"{stage.name:<34} {stage.seconds:6.1f} s")

    with bars, watching(show), _library_log(), event.install_listener("numba:compile", _FirstCompilation()):
        yield


class _FirstCompilation(event.Listener):
    """Numba announces only kernels that it does not find in its cache."""

    announced = False

    def on_start(self, _: event.Event) -> None:
        if not self.announced:
            self.announced = True
            note("Numba is compiling for this machine. This happens only once.")

    def on_end(self, _: event.Event) -> None:
        pass


class _Messages(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        (warn if record.levelno >= logging.WARNING else note)(record.getMessage())


@contextmanager
def _library_log() -> Iterator[None]:
    logger, handler = logging.getLogger("equiview"), _Messages()
    level = logger.level
    logger.addHandler(handler)
    logger.setLevel(logging.INFO)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", module="PIL")  # Odd tags are harmless, and we set our own pixel limit.
            yield
    finally:
        logger.removeHandler(handler)
        logger.setLevel(level)
