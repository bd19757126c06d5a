"""Overlapping windows of views that belong together, chosen from what the views show.

The views are cut into *cores*. Each core is filled up to a window with *guests* from the cores around it.
"""

import math
from itertools import pairwise

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.spatial.distance import pdist, squareform

from equiview.arrays import Floats, Ints
from equiview.matching.graph import MatchGraph, best_in_rows, spanning_edges
from equiview.matching.linking import FIRM
from equiview.sfm.pictures import Pictures

_CORE_SHARE = 0.6
_NEAREST = 4  # Views that count as a view's neighbours even if nothing in them can be matched.
_HUNCH = 5.0  # In matches: the most that a resemblance is worth.
_THUMBNAIL = 12
_FROM_PARENT = 2  # Guests that tie each window to the rest, whatever else looks more like it.


def likeness_of(pictures: Pictures, graph: MatchGraph) -> Floats:
    """How surely each two views overlap, counted in matches. Bare views go by their looks, or their time in a video."""
    apart = squareform(pdist(pictures.thumbnails(_THUMBNAIL)) + 1) + np.diag(np.full(len(pictures.views), np.inf))
    looks = (np.minimum.outer(apart.min(1), apart.min(1)) / apart) ** 2
    votes = np.minimum(1, graph.scores / (np.median(graph.scores.max(1)) + 1e-12))
    likeness = graph.strengths() + _HUNCH * (looks + votes)

    frames = [(str(photo.source), photo.time, v) for v, photo in enumerate(pictures.views) if photo.time is not None]
    for (video, _, a), (next_video, _, b) in pairwise(sorted(frames)):
        likeness[[a, b], [b, a]] += FIRM * (video == next_video)
    return likeness


def choose_windows(likeness: Floats, size: int) -> tuple[Ints, Ints]:
    """Connected windows (windows, size), with those that share views close together, and each view's own window."""
    views = np.arange(len(likeness))
    if len(views) <= size:
        return views[None], np.zeros_like(views)
    others = views[:, None] != views
    edges = best_in_rows(likeness, others, _NEAREST) | spanning_edges(likeness) | (likeness > 2 * _HUNCH)
    near = np.where((edges | edges.T) & others, likeness, 0)
    # Squared, a mere resemblance is no short cut past a chain of matches.
    distances = csgraph.dijkstra(sparse.csr_array(near).power(-1).power(2))
    cores = _cut(views, distances, math.ceil(len(views) / (_CORE_SHARE * size)))

    home = np.repeat(np.arange(len(cores)), [len(core) for core in cores])[np.argsort(np.concatenate(cores))]
    members = sparse.csr_array((np.ones(len(views)), (home, views)))
    parents = csgraph.breadth_first_order(spanning_edges(members @ near @ members.T), 0, directed=False)[1]
    pull = near + 1e-4 * likeness
    windows = [_filled(core, home, home == parent, pull, size) for core, parent in zip(cores, parents, strict=True)]
    return np.sort(windows), home


def _cut(views: Ints, distances: Floats, count: int) -> list[Ints]:
    """`count` parts of equal size, by cutting across the line between the two farthest views again and again."""
    if count == 1:
        return [views]
    first = views[distances[views[0], views].argmax()]
    last = views[distances[first, views].argmax()]
    ordered = views[np.argsort(distances[first, views] ** 2 - distances[last, views] ** 2, kind="stable")]
    half = round(len(views) * (count // 2) / count)
    return _cut(ordered[:half], distances, count // 2) + _cut(ordered[half:], distances, count - count // 2)


def _filled(core: Ints, home: Ints, in_parent: np.ndarray, pull: Floats, size: int) -> list[int]:
    """The core and its guests. Every guest makes its own core's next one less welcome, so that all sides get some."""
    window, score, taken = core.tolist(), pull[core].sum(0), np.zeros(home.max() + 1)
    while len(window) < size:
        welcome = np.sqrt(score) / (1 + taken[home])
        welcome[window] = -1
        owed = in_parent & (welcome >= 0) & (len(window) < len(core) + _FROM_PARENT)
        guest = int(np.where(owed | ~owed.any(), welcome, -1).argmax())
        window.append(guest)
        taken[home[guest]] += 1
        score += 0.3 * pull[guest]
    return window
