"""Files that hold arrays by name: NumPy's `.npz` and MATLAB's `.mat`. Nothing is ever unpickled."""

import math
import zipfile
from collections.abc import Collection
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from equiview.errors import InputError, reading
from equiview.memory import require_memory

MAX_ENTRIES = 500_000_000  # In one array: 4 GB in double precision.


def read_arrays(path: Path, wanted: Collection[str]) -> tuple[dict[str, NDArray[Any]], list[str]]:
    """The `wanted` arrays that the file has, whatever their case there, and the names of all that it holds."""
    with reading(path):
        return _read_mat(path, wanted) if path.suffix.lower() == ".mat" else _read_npz(path, wanted)


def _read_npz(path: Path, wanted: Collection[str]) -> tuple[dict[str, NDArray[Any]], list[str]]:
    npy, arrays = np.lib.format, {}
    with zipfile.ZipFile(path) as archive:
        names = {member: member.removesuffix(".npy") for member in archive.namelist()}
        for member, name in names.items():
            if name.lower() in wanted:
                with archive.open(member) as file:
                    read_header = (
                        npy.read_array_header_1_0 if npy.read_magic(file)[0] == 1 else npy.read_array_header_2_0
                    )
                    _check_size(path, name, read_header(file)[0])
                    file.seek(0)
                    arrays[name.lower()] = npy.read_array(file, allow_pickle=False)
    return arrays, list(names.values())


def _read_mat(path: Path, wanted: Collection[str]) -> tuple[dict[str, NDArray[Any]], list[str]]:
    from scipy import io, sparse

    try:
        shapes = {name: shape for name, shape, _ in io.whosmat(path)}
    except NotImplementedError as error:
        raise InputError(f"{path} is in MATLAB's format 7.3; save it with the option -v7") from error
    chosen = [name for name in shapes if name.lower() in wanted]
    for name in chosen:
        _check_size(path, name, shapes[name])
    found = io.loadmat(path, variable_names=chosen)
    dense = {name.lower(): found[name].toarray() if sparse.issparse(found[name]) else found[name] for name in chosen}
    return dense, list(shapes)


def _check_size(path: Path, name: str, shape: tuple[int, ...]) -> None:
    if (entries := math.prod(shape)) > MAX_ENTRIES:
        raise InputError(f"{name} in {path} has {entries:,} entries, which is past the limit of {MAX_ENTRIES:,}")
    require_memory(8 * entries, f"the {entries:,} entries of {name} in {path}", "use fewer points")
