"""Result folders that appear whole or not at all, and never cost the user a file.

A result's `report.json` lists the files that were written with it. Only those are ever replaced.
"""

import json
import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path, PurePosixPath
from typing import Any

from equiview import __version__
from equiview.errors import InputError
from equiview.paths import user_path

FORMAT_VERSION = 1
REPORT = "report.json"
_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}  # File browsers leave these wherever they look.


def check_output(folder: Path, overwrite: bool = False, inputs: Iterable[Path] = ()) -> None:
    """Raise unless a result can go to `folder`. Call it before the work, so that none is wasted."""
    folder = user_path(folder)
    try:
        target = folder.resolve()
        if held := next((path for path in inputs if user_path(path).resolve().is_relative_to(target)), None):
            raise InputError(f"the output folder {folder} holds the input {held}; choose another folder")
        if target == Path.cwd() or os.path.ismount(target):  # Neither can be swapped for another folder.
            raise InputError(f"cannot replace {target} itself; choose a folder inside it, such as {folder / 'scene'}")
        if target.exists():
            _check_replaceable(folder, overwrite)
        parent = next(parent for parent in target.parents if parent.exists())
        if not (parent.is_dir() and os.access(parent, os.W_OK | os.X_OK)):
            raise InputError(f"cannot create {folder}: {parent} is not a folder that you may write to")
    except OSError as error:
        raise InputError(f"cannot use {folder} as the output folder: {error.strerror}") from error


@contextmanager
def new_result(folder: Path, overwrite: bool = False, inputs: Iterable[Path] = ()) -> Iterator[Path]:
    """An empty folder to fill, which becomes `folder` when the block ends well and vanishes otherwise."""
    check_output(folder, overwrite, inputs)
    target = user_path(folder).resolve()
    staging, earlier = (target.with_name(f".equiview-{secrets.token_hex(4)}.{role}") for role in ("new", "old"))
    try:
        staging.mkdir(parents=True)
        if target.exists():  # A private folder stays private.
            shutil.copymode(target, staging)
        yield staging
        check_output(folder, overwrite)  # Writing takes time, and files may have arrived meanwhile.
        try:
            if target.exists():
                target.rename(earlier)
            staging.rename(target)
        finally:
            if earlier.exists() and not target.exists():
                earlier.rename(target)
            shutil.rmtree(earlier, ignore_errors=True)
    except OSError as error:
        raise InputError(f"cannot write {folder}: {error.strerror or error}. Nothing was changed") from error
    finally:
        shutil.rmtree(staging, ignore_errors=True)


@contextmanager
def new_file(file: Path, overwrite: bool = False) -> Iterator[Path]:
    """A path to write to, which becomes `file` when the block ends well. No result's own file is ever replaced."""
    target = Path(os.path.realpath(user_path(file)))
    draft = target.with_name(f".equiview-{secrets.token_hex(4)}.new")
    try:
        _check_target(file, target, overwrite)
        target.parent.mkdir(parents=True, exist_ok=True)
        if target.exists():
            draft.touch()
            shutil.copymode(target, draft)
        yield draft
        _check_target(file, target, overwrite)  # Writing takes time, and the file may have arrived meanwhile.
        draft.replace(target)
    except OSError as error:
        raise InputError(f"cannot write {file}: {error.strerror or error}. Nothing was changed") from error
    finally:
        with suppress(OSError):
            draft.unlink()


def write_report(folder: Path, kind: str, fields: dict[str, Any]) -> None:
    """Write `report.json`. It must come last, as it lists the other files."""
    head = {"generator": f"equiview {__version__}", "format": FORMAT_VERSION, "kind": kind}
    text = json.dumps(head | fields | {"files": sorted(_files(folder))}, indent=1, default=lambda value: value.tolist())
    (folder / REPORT).write_text(text + "\n")


def read_report(folder: Path) -> dict[str, Any]:
    report = find_report(folder)
    if report is None:
        raise InputError(f"{folder} is not a result folder: it has no readable {REPORT} written by equiview")
    if report.get("format") != FORMAT_VERSION:
        raise InputError(f"{folder} has format {report.get('format')}, not {FORMAT_VERSION}; upgrade equiview")
    return report


def find_report(folder: Path) -> dict[str, Any] | None:
    """The folder's report, if it has one of ours."""
    try:
        report = json.loads((folder / REPORT).read_bytes())
    except (OSError, ValueError):
        return None
    ours = isinstance(report, dict) and str(report.get("generator")).startswith("equiview ")
    return report if ours and isinstance(report.get("files", []), list) else None


def _check_target(file: Path, target: Path, overwrite: bool) -> None:
    for folder in target.parents:
        if report := find_report(folder):
            # Trainers read every file in a result's subfolders, so a new one there would do harm too.
            reserved = {PurePosixPath(name).parts[0].casefold() for name in [REPORT, *report.get("files", ())]}
            if target.relative_to(folder).parts[0].casefold() in reserved:
                raise InputError(f"writing {file} would alter the result in {folder}; choose another name")
    if target.exists() and not target.is_file():
        raise InputError(f"{file} exists and is not a plain file; choose another name")
    if target.exists() and not overwrite:
        raise InputError(f"{file} already exists; pass --overwrite to replace it, or choose another name")


def _check_replaceable(folder: Path, overwrite: bool) -> None:
    if not folder.is_dir():
        raise InputError(f"{folder} is a file; choose a folder for the output")
    if not os.access(folder, os.W_OK):
        raise InputError(f"{folder} is not a folder that you may write to")
    report = find_report(folder)
    ours = {REPORT, *report.get("files", ())} if report else set()
    if foreign := next((name for name in _files(folder) if name not in ours), None):
        raise InputError(
            f"{folder} holds {foreign}, which is not part of an equiview result and is never replaced; "
            "move it away or choose another folder"
        )
    if report and not overwrite:
        raise InputError(f"{folder} already holds a result; pass --overwrite to replace it, or choose another folder")


def _files(folder: Path, prefix: str = "") -> Iterator[str]:
    for entry in sorted(folder.iterdir()):
        if entry.is_dir() and not entry.is_symlink():
            yield from _files(entry, f"{prefix}{entry.name}/")
        elif entry.name not in _LITTER:
            yield prefix + entry.name
