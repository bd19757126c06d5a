"""How much input `embed` accepts. Anything more is refused before the work starts."""

from equiview.errors import InputError
from equiview.memory import require_memory

MAX_VIEWS = 5_000
MAX_POINTS = 20_000_000
MAX_MATRIX_POINTS = 20_000
_BYTES_PER_OBSERVATION = 350  # At the least.
_BYTES_PER_DISTANCE = 8  # For each copy.


def check_tracks(views: int, points: int, observations: int) -> None:
    _check_counts(views, points, MAX_POINTS)
    require_memory(_BYTES_PER_OBSERVATION * observations, f"{observations:,} observations", "use fewer points")


def check_matrices(views: int, points: int, visible_entries: int = 0) -> None:
    """The matrices are held whole, and beside them a copy of the entries between visible points."""
    _check_counts(views, points, MAX_MATRIX_POINTS)
    needed = _BYTES_PER_DISTANCE * (views * points**2 + visible_entries)
    require_memory(needed, f"distances among {points:,} points in {views:,} views", "use fewer points, or give tracks")


def _check_counts(views: int, points: int, most_points: int) -> None:
    if not views or not points:
        raise InputError("the input holds no observations")
    for name, count, most in ("views", views, MAX_VIEWS), ("points", points, most_points):
        if count > most:
            raise InputError(f"{count:,} {name} are past the limit of {most:,} (counting from 0 to the highest number)")
