"""How good a result is: metrics on plain arrays, and the protocols that apply them. Needs no PyTorch."""

from equiview.evaluation.depth import depth_errors
from equiview.evaluation.poses import PairErrors, accuracy, auc, pair_errors, trajectory_errors

__all__ = ["PairErrors", "accuracy", "auc", "depth_errors", "pair_errors", "trajectory_errors"]
