"""From a path to the sequences in it, whatever their layout."""

import logging
import os
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import TypeAlias

from equiview.capture.files import folder_contents
from equiview.datasets import benchmarks, models, training_sets
from equiview.datasets.sequence import Sequence, Split
from equiview.errors import InputError, reading
from equiview.formats import colmap

logger = logging.getLogger(__name__)

Layout: TypeAlias = Callable[[Path, str], Iterator[Sequence]]  # Yields nothing for a path that is not of its kind.

_MAX_NESTING = 5  # TartanAir's trajectories lie four folders down.
_FOLDERS: tuple[Layout, ...] = (
    models.result,
    models.truth_folder,
    training_sets.tartanair,
    benchmarks.trajectories,
    training_sets.scannet,
    benchmarks.realestate10k,
    benchmarks.sintel,
    benchmarks.dtu,
    benchmarks.eth3d,
    benchmarks.seven_scenes,
    benchmarks.nrgbd,
    benchmarks.depth_sets,
    models.colmap_model,
    models.transforms,
)


def open_sequences(path: str | os.PathLike[str], split: Split | None = None) -> list[Sequence]:
    """The sequences of a data set, of any part of one, or of a folder of results. Their frames are not read yet.

    `split` leaves out those that their data set puts in the other split, unless `path` is just one sequence.
    """
    root = Path(os.path.abspath(Path(path).expanduser()))  # noqa: PTH100  # Links keep their names.
    co3d: Layout = partial(training_sets.co3d, splits=(split,) if split else ("train", "test"))
    with reading(path):
        if not root.exists():
            raise InputError(f"{path} does not exist")
        if root.is_file():
            return _in_file(root)
        found = list(_below(root, root, (*_FOLDERS, co3d)))
    if not found:
        raise InputError(
            f"found no {f'{split} ' if split else ''}data in {path}: it holds no result folder, truth.npz, "
            "COLMAP model or transforms.json, and no data set in one of the layouts of docs/evaluation.md"
        )
    kept = [sequence for sequence in found if not split or sequence.split in (split, None) or len(found) == 1]
    if not kept:
        raise InputError(f"none of the {len(found)} sequences in {path} is in the {split} split; name one of them")
    return kept


def _in_file(path: Path) -> list[Sequence]:
    if path.name == "truth.npz":
        return list(models.truth_folder(path.parent, path.parent.name))
    if path.stem in ("cameras", "images", "points3D") and colmap.find_model(path.parent):
        return list(models.colmap_model(path.parent, path.parent.name))
    return list(models.transforms(path, path.name)) or list(models.tum_trajectory(path, path.name))


def _below(folder: Path, root: Path, layouts: tuple[Layout, ...]) -> Iterator[Sequence]:
    parts = folder.relative_to(root).parts
    for layout in layouts:
        if sequences := list(layout(folder, "/".join(parts) or root.name)):
            yield from sequences
            return
    if len(parts) < _MAX_NESTING:
        for inner in folder_contents(folder, ())[1]:
            if os.access(inner, os.R_OK | os.X_OK):
                yield from _below(inner, root, layouts)
            else:
                logger.warning("skipped %s, which you may not read", inner)
