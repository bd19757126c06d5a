"""The files that `embed` takes."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from equiview.embedding import array_files, tables
from equiview.embedding.given import Given, Labels
from equiview.errors import InputError
from equiview.tracks import Tracks


def read_given(path: Path) -> Given:
    if path.is_dir():
        return _from_colmap(path)
    if path.stem in ("cameras", "images", "points3D") and path.with_stem("points3D").exists():
        return _from_colmap(path.parent)
    return array_files.read_given(path) if _holds_arrays(path) else tables.read_given(path)


def read_projections(path: Path, labels: Labels) -> ArrayLike:
    """An array `projections`, in the order of the views, or a table like the one in a result folder."""
    return array_files.read_projections(path) if _holds_arrays(path) else tables.read_projections(path, labels)


def _holds_arrays(path: Path) -> bool:
    if path.suffix.lower() == ".npy":
        raise InputError(f"{path} does not name its array; save it with a name, as in np.savez(file, distances=array)")
    return path.suffix.lower() in array_files.SUFFIXES


def _from_colmap(folder: Path) -> Given:
    """Only the tracks are used, and the image size if all images have the same."""
    from equiview.formats.colmap import find_model, read_model

    if (found := find_model(folder)) is None:
        raise InputError(f"{folder} is a folder but holds no COLMAP model; give a track table, .npz or .mat file")
    model = read_model(found)
    sizes = np.array([(image.camera.width, image.camera.height) for image in model.images]).reshape(-1, 2)
    # COLMAP lets a track hold two features of one image. Neither is the more likely, so both go.
    _, copy_of, copies = np.unique(
        model.tracks.point * len(sizes) + model.tracks.view, return_inverse=True, return_counts=True
    )
    tracks, labels = model.tracks[copies[copy_of] == 1], Labels([image.name for image in model.images])
    if len(np.unique(sizes, axis=0)) == 1:
        return Given(tracks, labels, image_size=(int(sizes[0, 0]), int(sizes[0, 1])))
    return Given(Tracks(tracks.view, tracks.point, tracks.xy - sizes[tracks.view] / 2), labels)
