"""All the metrics of one sequence."""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from equiview.arrays import Floats
from equiview.datasets import Frame, poses_of
from equiview.evaluation.clouds import cloud_errors
from equiview.evaluation.depth import depth_errors
from equiview.evaluation.estimates import Estimate, Samples
from equiview.evaluation.poses import accuracy, auc, pair_errors, trajectory_errors
from equiview.evaluation.protocols import Protocol
from equiview.evaluation.scores import DEGREES, STRICT_DEGREES, Scores
from equiview.geometry import transform_points
from equiview.parallel import thread_map

# Beyond so many pixels in a sequence, a random sample stands for them. The paper's point maps have at most 5.1 million.
_PIXELS, _GRID_PIXELS = 1_000_000, 6_000_000
_PATCH = 14  # The paper's grid is a whole number of the network's patches high.


class _Pixels(NamedTuple):
    """The sampled pixels with a true depth."""

    total: int  # Before sampling.
    found_depth: Floats
    true_depth: Floats
    found_points: Floats  # In the world; none unless the truth has a camera and a pose.
    true_points: Floats


def measure(name: str, frames: list[Frame], estimates: list[Estimate | None], protocol: Protocol) -> Scores:
    """Whatever the protocol asks for and the frames have the truth for. An estimate of None is a failure."""
    true = poses_of(frames)
    posed = np.isfinite(true[:, 0, 0])
    found = np.array([np.full((4, 4), np.nan) if e is None else e.world_from_camera for e in estimates])[posed]
    true, metrics, pixels = true[posed], dict[str, float](), 0
    if "angles" in protocol.measures and len(true) > 1:
        metrics |= _angles(found, true)
    if "trajectory" in protocol.measures:
        metrics |= trajectory_errors(found, true)
    if protocol.dense:
        compare = partial(_compare, protocol.grid, (_GRID_PIXELS if protocol.grid else _PIXELS) // len(frames))
        if parts := [part for part in thread_map(compare, zip(frames, estimates, strict=True)) if part]:
            counts, *arrays = zip(*parts, strict=True)
            pixels = sum(counts)
            metrics |= _dense(_Pixels(pixels, *map(np.concatenate, arrays)), protocol) if pixels else {}
    placed = sum(estimate is not None for estimate in estimates)
    return Scores(name, len(frames), placed, metrics, pairs=len(true) * (len(true) - 1) // 2, pixels=pixels)


def paper_grid(width: int, image_width: int, image_height: int) -> tuple[int, int]:
    """The size to which the paper brings an image."""
    return width, _PATCH * max(1, round(image_height * width / (_PATCH * image_width)))


def _angles(found: Floats, true: Floats) -> dict[str, float]:
    errors, strict = pair_errors(found, true), pair_errors(found, true, strict=True).worst
    return {
        **{f"rra@{limit}": accuracy(errors.rotation, limit) for limit in DEGREES},
        **{f"rta@{limit}": accuracy(errors.translation, limit) for limit in DEGREES},
        **{f"auc@{limit}": auc(errors.worst, limit) for limit in DEGREES},
        **{f"strict_auc@{limit}": auc(strict, limit, strict=True) for limit in STRICT_DEGREES},
    }


def _dense(pixels: _Pixels, protocol: Protocol) -> dict[str, float]:
    metrics: dict[str, float] = {}
    if "depth" in protocol.measures:
        metrics |= depth_errors(pixels.found_depth, pixels.true_depth, protocol.alignment, cap=protocol.cap)
    if "cloud" in protocol.measures and len(pixels.true_points):
        reach = protocol.icp_distance or float(np.median(pixels.true_depth)) / 20
        metrics |= cloud_errors(pixels.found_points, pixels.true_points, reach)
    return metrics


def _compare(grid: int | None, budget: int, pair: tuple[Frame, Estimate | None]) -> _Pixels | None:
    frame, estimate = pair
    if (depth := frame.depth) is None:
        return None
    camera = frame.camera
    if grid and camera:
        import cv2

        # The paper scales both focal lengths alike although the grid is a little stretched, and so do we.
        (width, height), camera = paper_grid(grid, *depth.shape[::-1]), camera.resized(*depth.shape[::-1])
        scale = max(width / camera.width, height / camera.height)
        terms = {term: scale * getattr(camera, term) for term in ("fx", "fy", "cx", "cy")}
        camera = replace(camera, width=width, height=height, **terms)
        depth = np.asarray(cv2.resize(depth, (width, height), interpolation=cv2.INTER_NEAREST), np.float32)
    known = np.flatnonzero(depth)
    count = len(known)
    if depth.size > budget:
        known = known[np.random.default_rng(count).random(count, np.float32) < budget / depth.size]
    rows, columns = np.divmod(known, depth.shape[1])
    samples, z = Samples(depth.shape[1], depth.shape[0], columns, rows), depth[rows, columns]
    found = estimate.points(samples) if estimate and estimate.points else np.full((len(z), 3), np.nan, np.float32)
    clouds = np.zeros((2, 0, 3), np.float32)
    if camera and frame.world_from_camera is not None:
        clouds = np.array(
            [
                transform_points(estimate.world_from_camera, found) if estimate else found,
                transform_points(frame.world_from_camera, samples.rays(camera) * z[:, None]),
            ]
        )
    return _Pixels(count, np.nan_to_num(found[:, 2]), z, *clouds)
