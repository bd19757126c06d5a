"""A cloud in a few bytes a point. `assets/cloud.js` unpacks it.

Points are put in Morton order, where each is usually the neighbour of the one before, so that only small differences
are left to compress. The order also gives the local spacing, and makes every nth point an even sample.
"""

import base64
import zlib
from collections.abc import Callable
from typing import Any

import numpy as np

from equiview.arrays import Floats, Ints, Pixels
from equiview.parallel import thread_map
from equiview.viewer.exhibit import Exhibit

_BLOCK = 1 << 15
_RUN = 64  # How many successive points share one estimate of their spacing.
_COARSEST_STEP = 2.0**-12  # Of the grid that positions are rounded to, in the page's unit.
_STEPS_PER_GAP = 6  # At least so many lie between neighbours in the dense parts of the cloud.
_DOT_PER_GAP = 1.7  # Round dots must overlap to close a surface.
_NORMAL_LEVELS = 15
_FARTHEST_CELL = 2**30
_MAX_LABELS = 100_000  # Among more points, nobody can point at one.


def pack_cloud(exhibit: Exhibit, rotation: Floats, limit: int) -> dict[str, Any]:
    """At most `limit` points, spread evenly. The exhibit's ball becomes the unit ball, turned by `rotation`."""
    centre, radius = exhibit.ball
    placing, turning = (rotation.T / radius).astype(np.float32), (_NORMAL_LEVELS * rotation.T).astype(np.float32)
    points = _by_blocks(lambda rows: (rows - centre).astype(np.float32) @ placing, exhibit.points)
    order = _morton_order(points)
    if len(order) > limit:
        order = order[np.arange(limit) * len(order) // limit]
    points = _by_blocks(np.asarray, points, order)
    gaps = _gaps(points)
    step = float(np.clip(np.quantile(gaps, 0.1) / _STEPS_PER_GAP, 2.0**-20, _COARSEST_STEP))

    cells = _by_blocks(lambda rows: np.rint(rows / step).clip(-_FARTHEST_CELL, _FARTHEST_CELL).astype(np.int32), points)
    del points
    columns = {"cells": cells}
    if exhibit.colors is not None:
        columns["colors"] = _by_blocks(_about_green, exhibit.colors, order)
    if exhibit.normals is not None:
        columns["normals"] = _by_blocks(lambda rows: np.rint(rows @ turning).astype(np.int8), exhibit.normals, order)
    if exhibit.confidence is not None:
        columns["confidence"] = _by_blocks(_percent, exhibit.confidence[:, None], order)

    packed: dict[str, Any] = {"count": len(order), "step": step, "run": _RUN}
    packed |= dict(zip(columns, thread_map(_compress, columns.values()), strict=True))
    if exhibit.confidence is not None:  # Only a dense cloud samples surfaces. Its strays should not become blots.
        dots = _DOT_PER_GAP * np.minimum(gaps, 4 * np.median(gaps))
        packed["spacing"] = np.rint(dots / step).astype(int).tolist()
    if exhibit.label is not None and len(order) <= _MAX_LABELS:
        packed["labels"] = [exhibit.label(index) for index in order]
    return packed


def _by_blocks(convert: Callable[[np.ndarray], np.ndarray], rows: np.ndarray, order: Ints | None = None) -> np.ndarray:
    """`convert(rows[order])` on all cores, in blocks whose temporary arrays stay in the processor's cache."""

    def block(start: int) -> np.ndarray:
        span = slice(start, start + _BLOCK)
        return convert(rows[span] if order is None else rows.take(order[span], axis=0))

    return np.concatenate(thread_map(block, range(0, len(rows if order is None else order), _BLOCK)))


def _about_green(colors: Pixels) -> Pixels:
    """Red and blue mostly follow green."""
    colors = colors.astype(np.uint8)
    colors[:, ::2] -= colors[:, 1:2]
    return colors


def _percent(shares: Floats) -> Pixels:
    return (100.0001 * shares.clip(0, 1)).astype(np.uint8)


def _morton_order(points: Floats) -> Ints:
    """The order along a Z-shaped curve through a cube of 2²¹ cells a side, which reaches from −16 to 16."""
    spread = np.zeros(1, np.uint64)  # Becomes the table that moves bit i to bit 3i.
    for bit in range(21):
        spread = np.concatenate([spread, spread + np.uint64(1 << 3 * bit)])

    def codes(rows: Floats) -> Ints:
        x, y, z = spread.take((rows * 2**16 + 2**20).clip(0, 2**21 - 1).astype(np.intp)).T
        return x | y << 1 | z << 2

    return np.argsort(_by_blocks(codes, points))


def _gaps(points: Floats) -> Floats:
    """The typical distance from one point to the next, for each run of points."""
    steps = np.diff(points, axis=0, prepend=points[:1])
    squares = np.pad(np.einsum("ij,ij->i", steps, steps), (0, -len(points) % _RUN), "symmetric")
    return np.sqrt(np.sort(squares.reshape(-1, _RUN))[:, _RUN // 2])


def _compress(rows: np.ndarray) -> str:
    """Integers (N, columns) as differences down each column, with the sign in the lowest bit, byte plane by plane."""
    deflate = zlib.compressobj(strategy=zlib.Z_RLE)  # Searching for longer repeats is slow and finds none.
    pieces = []
    for column in rows.view(f"i{rows.itemsize}").T:
        steps = np.diff(column, prepend=column.dtype.type(0))
        zigzag = ((steps << 1) ^ (steps >> 8 * rows.itemsize - 1)).astype(f"<i{rows.itemsize}", copy=False)
        pieces += [deflate.compress(plane.copy()) for plane in zigzag[:, None].view(np.uint8).T]
    return base64.b64encode(b"".join([*pieces, deflate.flush()])).decode()
