"""Public test data, which lives beside the checkout and is never part of it."""

from pathlib import Path

import pytest

SHARED = Path(__file__).resolve().parents[2] / "shared"


def shared(relative_path):
    """The path of a shared file or folder; skips the test when it is absent."""
    path = SHARED / relative_path
    if not path.exists():
        pytest.skip(f"needs ../shared/{relative_path}")
    return path
