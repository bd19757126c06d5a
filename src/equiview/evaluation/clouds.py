"""Errors of point clouds."""

import numpy as np
from scipy.spatial import KDTree

from equiview.arrays import Floats
from equiview.geometry import Similarity, fit_similarity, nearest_rotations
from equiview.parallel import THREADS, thread_map

_PROBES = 30_000  # Points of each cloud that are measured, each against the whole of the other cloud.
_ICP_PROBES = 10_000
_ICP_STEPS = 30
_NEIGHBOURS = 30  # That a normal is fitted to.


def cloud_errors(found: Floats, true: Floats, icp_distance: float) -> dict[str, float]:
    """Accuracy, completion and normal consistency, as means and medians. Lengths are in the truth's unit.

    `found` (N, 3) is each point of `true` (N, 3) as a result has it, or NaN. It is brought to the truth by the best
    similarity, and then by rigid ICP on the pairs within `icp_distance`. Fewer than three points give no errors.
    """
    present = np.isfinite(found[:, 0])
    found = found[present].astype(np.float64)
    if len(found) < 3 or not np.ptp(found, axis=0).any():
        return {}
    found = fit_similarity(found, true[present].astype(np.float64)).points(found)
    ours, theirs = thread_map(lambda cloud: KDTree(cloud, 32, compact_nodes=False, balanced_tree=False), (found, true))
    # The trees stay where they are, and the probes move between them.
    motion = _icp(_some(found, _ICP_PROBES), theirs, icp_distance)
    back = Similarity(1.0, motion.rotation.T, -motion.translation @ motion.rotation)

    errors, agreements = dict[str, float](), []
    for name, source, target, move in (("accuracy", ours, theirs, motion), ("completion", theirs, ours, back)):
        probes = _some(source.data, _PROBES)
        distances, nearest = target.query(move.points(probes), workers=THREADS)
        products = (_normals(source, probes) @ move.rotation.T) * _normals(target, target.data[nearest])
        agreements.append(np.abs(products.sum(axis=1)))
        errors |= {name: np.mean(distances), f"{name}_median": np.median(distances)}
    errors["normal_consistency"] = sum(map(np.mean, agreements)) / 2
    errors["normal_consistency_median"] = sum(map(np.median, agreements)) / 2
    return {name: float(value) for name, value in errors.items()}


def _icp(points: Floats, target: KDTree, reach: float) -> Similarity:
    motion, last = Similarity(1.0, np.eye(3), np.zeros(3)), np.inf
    for _ in range(_ICP_STEPS):
        distances, nearest = target.query(motion.points(points), distance_upper_bound=reach, workers=THREADS)
        close = np.isfinite(distances)
        if close.sum() < 3 or abs(last - (error := np.sqrt(np.mean(distances[close] ** 2)))) < 1e-5 * reach:
            break
        a, b = points[close], target.data[nearest[close]]
        rotation = nearest_rotations((b - b.mean(0)).T @ (a - a.mean(0)))
        motion, last = Similarity(1.0, rotation, b.mean(0) - rotation @ a.mean(0)), error
    return motion


def _normals(cloud: KDTree, points: Floats) -> Floats:
    patches = cloud.data[cloud.query(points, min(_NEIGHBOURS, cloud.n), workers=THREADS)[1]]
    patches -= patches.mean(axis=1, keepdims=True)
    return np.linalg.eigh(patches.swapaxes(1, 2) @ patches).eigenvectors[:, :, 0]


def _some(points: Floats, count: int) -> Floats:
    """A random sample that keeps its order, so that one search finds in the cache what the last one left there."""
    return points[np.sort(np.random.default_rng(0).choice(len(points), min(count, len(points)), replace=False))]
