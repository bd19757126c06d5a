"""The planes that the anchors of many views' plain areas lie on.

An area is taken to show the nearest of its planes, as in the corner of a room. Anchors on that surface speak for it,
those behind it speak against it, and those in front say nothing: they may outline something that hides it.
"""

import heapq
from collections.abc import Iterator, Sequence

import numpy as np

from equiview.arrays import Bools, Floats, Ints
from equiview.geometry import unit
from equiview.parallel import kernel, thread_map
from equiview.stereo.areas import Area

_PROPOSERS = 400  # The largest areas propose planes, which all areas then judge.
_TRIES = 300
_MOST_PLANES = 64
_LEAST_GAIN = 0.08  # The share of an area's anchors that a plane must newly explain to be its own.
_LEAST_WORTH = 0.4  # Of those shares, each times the root of its area's size, summed over all views.
_SQUARE = 0.1  # An area may run round a corner, but the cosine between its planes stays under this.
_FIT = 1.5  # Pixels of parallax within which an anchor helps to fit a plane, and beyond which it is behind it.
_SAME = 2.5  # Parallel planes that are fewer pixels of parallax apart are one wall, with whatever is fixed to it.

Support = list[tuple[Area, Bools]]  # The areas that take a plane, each with which of its anchors lie on it.


def find_planes(areas: Sequence[Area]) -> list[tuple[Floats, Support]]:
    """Planes, as a unit normal and an offset, each chosen for what it adds to those before it."""
    proposers = sorted(areas, key=lambda area: -area.size)[:_PROPOSERS]
    proposals = [plane for planes in thread_map(lambda area: list(_propose(area)), proposers) for plane in planes]
    if not proposals:
        return []
    jury, found = _Jury(areas), list[tuple[Floats, Support]]()
    queue = sorted((-jury.worth(plane), index) for index, plane in enumerate(proposals))
    while queue and -queue[0][0] > _LEAST_WORTH and len(found) < _MOST_PLANES:
        _, index = heapq.heappop(queue)
        worth = jury.worth(proposals[index])  # It falls as other planes explain the same anchors.
        if worth <= _LEAST_WORTH or (queue and worth < -0.9 * queue[0][0]):
            heapq.heappush(queue, (-worth, index))
            continue
        plane = jury.refit(proposals[index])
        support = jury.support(plane)
        if len(support) > 1 and not any(_repeats(plane, support, other) for other, _ in found):
            jury.adopt(plane)
            found.append((plane, support))
    return found


def _propose(area: Area) -> Iterator[Floats]:
    """The planes through three anchors that best explain one area."""
    jury, rng = _Jury([area]), np.random.default_rng(0)
    while len(loose := area.points[jury.lead > 1]) >= 3:
        a, b, c = rng.choice(loose, (3, _TRIES))
        normals = np.cross(b - a, c - a)
        proper = normals.any(axis=1)
        normals = unit(normals[proper])
        planes = np.column_stack([normals, -np.sum(normals * a[proper], axis=1)])
        gains = jury.gains(planes)[:, 0]
        if not gains.any():
            return
        jury.adopt(planes[gains.argmax()])
        yield planes[gains.argmax()]


def _repeats(plane: Floats, support: Support, other: Floats) -> bool:
    gaps = np.concatenate([area.gaps(other)[on] for area, on in support])
    return bool(abs(plane[:3] @ other[:3]) > 0.95 and np.median(np.abs(gaps)) < _SAME)


class _Jury:
    """Areas that judge planes, given those that they have adopted."""

    def __init__(self, areas: Sequence[Area]) -> None:
        self.areas = areas
        self.anchors = np.hstack([np.vstack([area.points.T, area.precision, area.boldness]) for area in areas]).copy()
        self.starts = np.cumsum([0, *(len(area.points) for area in areas)])
        self.eyes = np.array([area.sketch.frame.centre for area in areas])
        self.weights = np.sqrt([area.size for area in areas])
        self.lead = np.full(self.starts[-1], 1e3)  # How far each anchor lies in front of its area's surface.
        self.normals = np.zeros((len(areas), 3, 3))  # The outer products of each area's normals, summed.

    def gains(self, planes: Floats) -> Floats:
        """What each plane would explain of each area (planes, areas); 0 where the area would not take it."""
        gains = _gains(planes, self.anchors, self.starts, self.eyes, self.lead)
        square = np.linalg.norm(self.normals @ planes[:, :3].T, axis=1).T < _SQUARE
        return np.where((gains > _LEAST_GAIN) & square, gains, 0)

    def worth(self, plane: Floats) -> float:
        return float(self.gains(plane[None])[0] @ self.weights)

    def support(self, plane: Floats) -> Support:
        on = [(self.areas[i], (np.abs(gaps) < 1) & (gaps < lead + 1)) for i, gaps, lead in self._takers(plane)]
        return [(area, chosen) for area, chosen in on if area.spanned_by(chosen)]

    def refit(self, plane: Floats) -> Floats:
        """Robust least squares in parallax, where marks count far more than outlines."""
        for _ in range(5):
            points, weights = [], []
            for i, gaps, lead in self._takers(plane):
                area, closeness = self.areas[i], np.maximum(0, 1 - (gaps / _FIT) ** 2) * (gaps < lead)
                points.append(area.points)
                weights.append(
                    area.inwardness * (closeness * area.precision / (self.eyes[i] @ plane[:3] + plane[3])) ** 2
                )
            if not points:
                break
            cloud, weight = np.concatenate(points), np.concatenate(weights)
            centre = np.average(cloud, axis=0, weights=weight)
            normal = np.linalg.eigh((cloud - centre).T * weight @ (cloud - centre))[1][:, 0]
            plane = np.append(normal, -normal @ centre)
        return plane

    def adopt(self, plane: Floats) -> None:
        for i, gaps, lead in self._takers(plane):
            np.minimum(lead, gaps, out=lead)
            self.normals[i] += np.outer(plane[:3], plane[:3])

    def _takers(self, plane: Floats) -> Iterator[tuple[int, Floats, Floats]]:
        for i in np.flatnonzero(self.gains(plane[None])).tolist():
            yield i, self.areas[i].gaps(plane), self.lead[self.starts[i] : self.starts[i + 1]]


@kernel
def _gains(planes: Floats, anchors: Floats, starts: Ints, eyes: Floats, lead: Floats) -> Floats:
    gains = np.empty((len(planes), len(eyes)))
    for index in range(len(planes)):
        a, b, c, d = planes[index, 0], planes[index, 1], planes[index, 2], planes[index, 3]
        for area in range(len(eyes)):
            scale, total = 1 / (a * eyes[area, 0] + b * eyes[area, 1] + c * eyes[area, 2] + d), 0.0
            for i in range(np.uint64(starts[area]), np.uint64(starts[area + 1])):
                gap = (a * anchors[0, i] + b * anchors[1, i] + c * anchors[2, i] + d) * scale * anchors[3, i]
                total += _verdict(gap if gap < lead[i] else lead[i], anchors[4, i]) - _verdict(lead[i], anchors[4, i])
            gains[index, area] = total / (starts[area + 1] - starts[area])
    return gains


@kernel
def _verdict(gap: float, boldness: float) -> float:
    on, behind = 1 - gap * gap, -gap - _FIT
    behind = behind if behind < 1 else 1.0
    return (on if on > 0 else 0.0) - boldness * (behind if behind > 0 else 0.0)
