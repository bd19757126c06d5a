"""The plot of a run."""

from dataclasses import fields
from pathlib import Path

import numpy as np
from matplotlib.figure import Figure

from equiview.training.recipes import Weights

_POINTS = 120  # Longer curves are averaged down to this.
_SCORES = {"auc": "Held-out poses: AUC@30°", "depth_error": "Held-out depth: relative error"}


def draw_curves(records: list[dict[str, float]], file: Path) -> None:
    """A PNG of the loss and its weighted terms, and of the held-out scores if there are any."""
    scores = [name for name in _SCORES if any(name in record for record in records)]
    figure = Figure((6 + 3 * len(scores), 3.6), dpi=100, layout="constrained")
    losses, *others = figure.subplots(1, 1 + len(scores), squeeze=False, width_ratios=[1.5] + [1] * len(scores))[0]
    for name in ("loss", *(field.name for field in fields(Weights))):
        if any(record.get(name) for record in records):
            losses.semilogy(*_curve(records, name), label=name, color="black" if name == "loss" else None)
    losses.set_title("Loss and its weighted terms")
    losses.legend(loc="center left", bbox_to_anchor=(1, 0.5), frameon=False, fontsize="small")
    for axes, name in zip(others, scores, strict=True):
        axes.plot(*_curve(records, name), ".-")
        axes.axhline(0, color="black", linewidth=0.5)
        axes.set_title(_SCORES[name])
    for axes in (losses, *others):
        axes.set_xlabel("step")
        axes.grid(alpha=0.3)
    figure.savefig(file, format="png")


def _curve(records: list[dict[str, float]], name: str) -> np.ndarray:
    points = np.array([(record["step"], record[name]) for record in records if name in record])
    return np.transpose([part.mean(0) for part in np.array_split(points, min(len(points), _POINTS))])
