"""The outcome of an evaluation, and how the scores of several sequences make one."""

from dataclasses import asdict, dataclass, field, replace
from typing import Any, Literal, NamedTuple

import numpy as np

from equiview import __version__

DEGREES, STRICT_DEGREES = (5, 15, 30), (1, 5, 30)


class Group(NamedTuple):
    """Metrics that are shown together, and averaged alike."""

    title: str
    weight: Literal["pairs", "pixels"] | None  # None gives each sequence the same.
    headings: dict[str, str]  # By the metric's name.


GROUPS = (
    Group(
        "Pairs, %", "pairs", {f"{kind}@{t}": f"{kind.upper()}@{t}" for kind in ("rra", "rta", "auc") for t in DEGREES}
    ),
    Group("Strict, %", "pairs", {f"strict_auc@{t}": f"AUC@{t}" for t in STRICT_DEGREES}),
    Group("Trajectory", None, {"ate": "ATE", "rpe_translation": "RPE trans", "rpe_rotation": "RPE rot, deg"}),
    Group("Depth", "pixels", {"abs_rel": "Abs Rel", "sq_rel": "Sq Rel", "rmse": "RMSE", "log_rmse": "Log RMSE"}),
    Group(
        "Depth, %",
        "pixels",
        {"delta_1": "<1.25", "delta_2": "<1.25^2", "delta_3": "<1.25^3", "coverage": "Coverage"},
    ),
    Group(
        "Points",
        None,
        {
            "accuracy": "Accuracy",
            "accuracy_median": "median",
            "completion": "Completion",
            "completion_median": "median",
            "normal_consistency": "Normals",
            "normal_consistency_median": "median",
        },
    ),
    Group("Speed", None, {"fps": "Frames/s"}),
)


@dataclass(frozen=True)
class Scores:
    """The metrics of one sequence or of many. Those that could not be measured are absent."""

    name: str
    views: int
    placed: int
    metrics: dict[str, float]
    pairs: int = 0  # Of views with a true pose.
    pixels: int = 0  # With a true depth.
    spread: dict[str, float] = field(default_factory=dict)  # Standard deviations over input orders.
    failure: str | None = None  # Why the route gave no result.


@dataclass(frozen=True, repr=False)
class Evaluation:
    """Scores by sequence and over all of them. `evaluation["auc@30"]` is one of the latter; printing gives a table."""

    title: str
    sequences: list[Scores]
    notes: list[str] = field(default_factory=list)
    settings: dict[str, Any] = field(default_factory=dict)

    @property
    def total(self) -> Scores:
        return pooled("All", self.sequences)

    def __getitem__(self, metric: str) -> float:
        return self.total.metrics[metric]

    def __repr__(self) -> str:
        from equiview.evaluation.table import table

        return "\n".join(table(self))

    def to_json(self) -> dict[str, Any]:
        head = {"generator": f"equiview {__version__}", "title": self.title, "settings": self.settings}
        rows = {"total": asdict(self.total), "sequences": [asdict(scores) for scores in self.sequences]}
        return head | {"notes": self.notes} | rows


def pooled(name: str, parts: list[Scores]) -> Scores:
    """Pairs and pixels are pooled, and the rest is the plain mean, each over the parts that have the metric."""

    def means(kind: Literal["metrics", "spread"]) -> dict[str, float]:
        found = {}
        for group in GROUPS:
            for metric in group.headings:
                if having := [part for part in parts if metric in getattr(part, kind)]:
                    weights = [getattr(part, group.weight) if group.weight else 1 for part in having]
                    found[metric] = float(np.average([getattr(p, kind)[metric] for p in having], weights=weights))
        return found

    sums = {key: sum(getattr(part, key) for part in parts) for key in ("views", "placed", "pairs", "pixels")}
    return Scores(name, metrics=means("metrics"), spread=means("spread"), failure=None, **sums)


def with_spread(runs: list[Scores]) -> Scores:
    """The first of several runs on the same frames in different orders, with the standard deviation over all."""
    first = runs[0]
    values = {name: [run.metrics[name] for run in runs if name in run.metrics] for name in first.metrics}
    return replace(first, spread={name: float(np.std(each)) for name, each in values.items() if len(each) > 1})
