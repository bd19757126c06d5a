"""What the library raises. Each message names the cause and, where there is one, the remedy."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager


class EquiviewError(Exception):
    """Any failure that the user can act on."""


class InputError(EquiviewError, ValueError):
    """The input or an option is unusable. The command line exits with status 2."""


class ReconstructionError(EquiviewError):
    """The input was read, but it determines no sound scene. The command line exits with status 1."""


@contextmanager
def reading(file: object) -> Iterator[None]:
    """Blame `file` for what goes wrong in the block. On damaged input, parsers raise errors of almost any type."""
    try:
        yield
    except (EquiviewError, MemoryError):
        raise
    except UnicodeError as error:
        raise InputError(f"{file} is not UTF-8 text; save it as plain text in UTF-8") from error
    except KeyError as error:
        raise InputError(f"cannot read {file}: it lacks {error}") from error
    except Exception as error:
        raise InputError(f"cannot read {file}: {getattr(error, 'strerror', None) or error}") from error


def some_of(names: Sequence[str], limit: int = 4) -> str:
    """The first few names, for a message."""
    return ", ".join(names[:limit]) + (f" and {len(names) - limit} more" if len(names) > limit else "")
