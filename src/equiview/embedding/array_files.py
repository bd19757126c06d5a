"""What the arrays in a `.npz` or `.mat` file mean."""

from pathlib import Path

import numpy as np
from numpy.typing import ArrayLike

from equiview.arrays import Floats
from equiview.embedding.given import Given, Labels, numbers
from equiview.errors import InputError
from equiview.formats.named_arrays import read_arrays
from equiview.tracks import Tracks

SUFFIXES = {".npz", ".mat"}
_MATRICES, _MASKS = ("m", "w", "measurements"), ("visible", "mask", "w")
_ARRAYS = {"distances", "projections", "view", "point", "xy", "weight", "x", "y", "xs", "ys", *_MATRICES, *_MASKS}


def read_projections(path: Path) -> ArrayLike:
    arrays, names = read_arrays(path, {"projections"})
    if not arrays:
        raise InputError(f"{path} has no array named projections; it holds: {', '.join(names)}")
    return arrays["projections"]


def read_given(path: Path) -> Given:
    arrays, names = read_arrays(path, _ARRAYS)
    projections = arrays.get("projections")
    if "distances" in arrays:
        return Given(arrays["distances"], visible=arrays.get("visible"), projections=projections)
    if {"view", "point", "xy"} <= arrays.keys():
        (views, view), (points, point) = _coded(arrays["view"]), _coded(arrays["point"])
        weight = numbers(arrays["weight"], "weight").ravel() if "weight" in arrays else None
        tracks = Tracks(view, point, numbers(arrays["xy"], "xy"), weight)
        return Given(tracks, Labels(views, points), projections=projections)

    if pair := next((pair for pair in (("x", "y"), ("xs", "ys")) if set(pair) <= arrays.keys()), None):
        x, y = (numbers(arrays[name], name) for name in pair)
        if x.ndim != 2 or x.shape != y.shape:
            raise InputError(f"{path}: {' and '.join(pair)} must both be (views, points), not {x.shape} and {y.shape}")
        matrix = np.stack([x, y], axis=1).reshape(-1, x.shape[1])
    elif name := next((name for name in _MATRICES if name in arrays), None):
        matrix = numbers(arrays.pop(name), name)
    else:
        raise InputError(
            f"{path} needs the array distances; or view, point and xy; or x and y; or a measurement matrix M. "
            f"It holds: {', '.join(names) or 'nothing'}"
        )
    mask = next((numbers(arrays[name], name) for name in _MASKS if name in arrays), np.ones_like(matrix))
    tracks = _from_measurements(matrix, mask, path, may_be_stacked=pair is None)
    labels = Labels(*([str(index) for index in range(count)] for count in (len(matrix) // 2, matrix.shape[1])))
    return Given(tracks, labels, projections=projections)


def _from_measurements(matrix: Floats, mask: Floats, path: Path, may_be_stacked: bool) -> Tracks:
    """Rows go x, y, x, y, or else all x above all y. The gaps tell which, and failing that, which rows are alike."""
    if matrix.ndim != 2 or len(matrix) % 2 or mask.shape not in (matrix.shape, (len(matrix) // 2, matrix.shape[1])):
        raise InputError(
            f"{path}: a measurement matrix must be (2 × views, points), and its mask the same or (views, points); "
            f"these are {matrix.shape} and {mask.shape}"
        )
    views, layouts = len(matrix) // 2, []
    for x_rows, y_rows in (np.s_[::2], np.s_[1::2]), (np.s_[:views], np.s_[views:]):
        x_weight, y_weight = (mask if len(mask) == views else mask[rows] for rows in (x_rows, y_rows))
        x, y = np.where(x_weight != 0, matrix[x_rows], np.nan), np.where(y_weight != 0, matrix[y_rows], np.nan)
        layouts.append((x, y, x_weight))
    layouts = [each for each in layouts[: 1 + may_be_stacked] if (np.isnan(each[0]) == np.isnan(each[1])).all()]
    if not layouts:
        raise InputError(f"{path}: the rows do not pair up as x and y of each view, since their gaps differ")
    x, y, weight = min(layouts, key=lambda each: _likeness(*each[:2]))
    view, point = np.nonzero(~np.isnan(x))
    return Tracks(view, point, np.column_stack([x[view, point], y[view, point]]), weight[view, point])


def _likeness(x: Floats, y: Floats) -> float:
    """The correlation of x with y in a typical view. The wrong layout pairs two x of like views, which is near 1."""
    x, y = (np.ma.masked_invalid(each) for each in (x, y))
    x, y = x - x.mean(1, keepdims=True), y - y.mean(1, keepdims=True)
    return float(np.ma.median(np.abs((x * y).sum(1)) / np.ma.sqrt((x * x).sum(1) * (y * y).sum(1))))


def _coded(values: np.ndarray) -> tuple[list[str] | None, ArrayLike]:
    """Numbers stand for themselves, and text becomes labels."""
    if values.dtype.kind not in "US":
        return None, values.ravel()
    labels, codes = np.unique(values.ravel().astype(str), return_inverse=True)
    return labels.tolist(), codes
