"""Paths as users type them."""

import os
from pathlib import Path


def user_path(path: str | os.PathLike[str]) -> Path:
    """With `~` as the home folder. Unlike `Path.expanduser`, it leaves a name such as `~draft.jpg` alone."""
    return Path(os.path.expanduser(path))  # noqa: PTH111
