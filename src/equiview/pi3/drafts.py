"""Files that appear whole or not at all, even if the machine goes down."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

_PREFIX, _SUFFIX = ".equiview-", ".partial"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A file to fill, which becomes `path` when the block ends well.

    safetensors writes a private file beside the one that it is given, and renames that. So the draft has a folder to
    itself, and is given back the permissions of a new file.
    """
    with TemporaryDirectory(_SUFFIX, _PREFIX, path.parent) as folder:
        draft = Path(folder, path.name)
        draft.touch()
        mode = draft.stat().st_mode
        yield draft
        if draft.stat().st_mode != mode:
            draft.chmod(mode)
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        draft.replace(path)


def remove_drafts(folder: Path) -> None:
    """Clear away what killed processes left. Nobody else may be writing to `folder`."""
    for left in folder.glob(f"{_PREFIX}*{_SUFFIX}"):
        shutil.rmtree(left, ignore_errors=True)
