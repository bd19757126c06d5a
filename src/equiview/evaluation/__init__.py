"""How good a result is: metrics on plain arrays, and the protocols that apply them. Needs no PyTorch."""

from equiview.evaluation.api import evaluate
from equiview.evaluation.clouds import cloud_errors
from equiview.evaluation.depth import depth_errors
from equiview.evaluation.poses import PairErrors, accuracy, auc, pair_errors, trajectory_errors
from equiview.evaluation.scores import Evaluation, Scores

__all__ = [
    "Evaluation",
    "PairErrors",
    "Scores",
    "accuracy",
    "auc",
    "cloud_errors",
    "depth_errors",
    "evaluate",
    "pair_errors",
    "trajectory_errors",
]
