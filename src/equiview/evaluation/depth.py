"""Errors of depth maps. Depth is z in arrays of any shape, 0 or not finite where unknown."""

from typing import Literal, TypeAlias, get_args

import numpy as np

from equiview.arrays import Floats
from equiview.errors import InputError

Alignment: TypeAlias = Literal["scale", "scale-shift", "median", "metric"]

_LEAST_DEPTH = 1e-5


def depth_errors(
    found: Floats, true: Floats, alignment: Alignment = "scale", *, cap: float = np.inf
) -> dict[str, float]:
    """Errors after one alignment of all of `found` to `true`, and after cutting it off at `cap`.

    `coverage` is the percentage of true pixels that have a found depth. The others fail the three `delta` tests, and
    take no part in the rest, which are absent when nothing is covered.
    """
    check_alignment(alignment)
    known = np.isfinite(true) & (true > 0)
    both = known & np.isfinite(found) & (found > 0)
    found, true = found[both].astype(np.float64), true[both].astype(np.float64)
    errors, ratios = {}, np.zeros(0)
    if len(found):
        scale, shift = fit_depth(found, true, alignment)
        found = np.minimum(scale * found + shift, cap)
        gaps, ratios = np.abs(found - true), np.abs(np.log(np.maximum(found, _LEAST_DEPTH) / true))
        errors = {
            "abs_rel": np.mean(gaps / true),
            "sq_rel": np.mean(gaps**2 / true),
            "rmse": np.sqrt(np.mean(gaps**2)),
            "log_rmse": np.sqrt(np.mean(ratios**2)),
        }
    counts = {f"delta_{power}": np.sum(ratios < power * np.log(1.25)) for power in (1, 2, 3)} | {"coverage": len(true)}
    errors |= {name: 100 * count / max(1, known.sum()) for name, count in counts.items()}
    return {name: float(value) for name, value in errors.items()}


def check_alignment(alignment: str) -> None:
    if alignment not in (ways := get_args(Alignment)):
        raise InputError(f"unknown alignment {alignment!r}: choose from {', '.join(ways)}")


def fit_depth(found: Floats, true: Floats, alignment: Alignment) -> tuple[float, float]:
    """The scale and shift that bring depths `found` (N,) to `true`. Two of the ways seek the least absolute error."""
    match alignment:
        case "metric":
            return 1.0, 0.0
        case "median":
            return float(np.quantile(true, 0.5, method="lower") / np.quantile(found, 0.5, method="lower")), 0.0
        case "scale":
            scale = true.mean() / found.mean()
            for _ in range(10):  # The π³ paper stops here, a little short of the minimum.
                weighted = found / (np.abs(scale * found - true) + 1e-8)
                scale = (weighted @ true) / (weighted @ found)
            return float(scale), 0.0
        case "scale-shift":
            return _fit_line(found, true)


def _fit_line(x: Floats, y: Floats) -> tuple[float, float]:
    """With the best shift for each scale, which is a median, the absolute error is convex in the scale."""
    from scipy.optimize import minimize_scalar

    def error(scale: float) -> float:
        gaps = y - scale * x
        return float(np.abs(gaps - np.median(gaps)).mean())

    start = y.mean() / x.mean()
    scale = minimize_scalar(error, bracket=(0.9 * start, start), tol=1e-6).x if np.ptp(x) else start
    return float(scale), float(np.median(y - scale * x))
