"""Matching the pairs of photos that are worth it: a few per photo, then whichever would add a missing connection."""

from collections.abc import Callable, Mapping, Sequence
from copy import copy
from dataclasses import replace

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import minimum_spanning_tree

from equiview.arrays import Bools, Floats, Ints
from equiview.geometry.two_view import fit_epipolar
from equiview.matching.descriptors import Compressor, Expectation, match
from equiview.matching.features import Features
from equiview.matching.linking import FIRM, Pair
from equiview.matching.retrieval import likeness
from equiview.parallel import thread_map, thread_stream
from equiview.progress import stage
from equiview.tracks import Tracks

_NEAREST = 5  # Partners that every photo is tried with.
_ENOUGH = 4  # Verified partners, below which a photo keeps looking.
_ROUNDS = 4
_GUIDED = 3  # Partners that an overlap suggests for each photo, and as many again that would close a loop.
_SMALL = 8  # Sets up to this size are matched exhaustively.


class MatchGraph:
    """The features of some photos, and the pairs among them that have been tried."""

    def __init__(self, features: Sequence[Features]) -> None:
        self._features, self._compress, count = list(features), Compressor(features), len(features)
        self._vectors = list(thread_stream(lambda each: self._compress(each.descriptors), features))
        self.scores = likeness(self._vectors)
        self._tried = np.eye(count, dtype=bool)
        self._pairs: dict[tuple[int, int], Pair] = {}  # Their matches count from each photo's first keypoint.
        everyone = np.ones(count, bool)
        self._explore(self._likeliest(everyone, count if count <= _SMALL else _NEAREST) | spanning_edges(self.scores))

    def fork(self) -> "MatchGraph":
        """A graph that can go on matching without changing this one."""
        other = copy(self)
        other._features, other._vectors = list(self._features), list(self._vectors)
        other._tried, other._pairs = self._tried.copy(), dict(self._pairs)
        return other

    def table(self) -> tuple[Tracks, list[Pair]]:
        """All keypoints as one table, in which each is a point of its own, and the verified pairs that tie its rows."""
        counts = [len(each.xy) for each in self._features]
        starts, view = np.cumsum([0, *counts]), np.repeat(np.arange(len(counts)), counts)
        xy = np.concatenate([each.xy for each in self._features])
        weight = np.concatenate([each.noise for each in self._features]) ** -2
        pairs = [
            replace(pair, matches=pair.matches + starts[list(views)]) for views, pair in sorted(self._pairs.items())
        ]
        return Tracks(view, np.arange(len(view)), xy, weight), pairs

    def strengths(self) -> Floats:
        """How many verified matches each two photos have, (photos, photos)."""
        counts = np.zeros_like(self.scores)
        for (a, b), pair in self._pairs.items():
            counts[a, b] = counts[b, a] = len(pair.inliers)
        return counts

    def partners(self, photos: Bools, count: int) -> Bools:
        """Which photos are among the `count` that look most like one of `photos`."""
        return self._likeliest(photos, count).sum(0) > 0

    def retry(self, photos: Bools, features: Mapping[int, Features]) -> None:
        """Try `photos` with more partners, after replacing the features of some."""
        wanted = self._likeliest(photos, 2 * _NEAREST)
        for photo, better in features.items():
            self._features[photo], self._vectors[photo] = better, self._compress(better.descriptors)
            self._tried[photo] = self._tried[:, photo] = np.arange(len(photos)) == photo
        for views in [views for views in self._pairs if not self._tried[views]]:
            wanted[views] = True
            del self._pairs[views]
        self._explore(wanted)

    def follow(self, overlap: Floats, expect: Callable[[int, int, Floats], Expectation]) -> None:
        """Match the pairs that `overlap` most and are not yet firm. `expect(a, b, xy)` takes `a`'s pixels into `b`."""
        firm = sparse.csr_array(self.strengths() >= FIRM)
        wanted = best_in_rows(overlap, overlap > 0, _GUIDED)
        wanted |= best_in_rows(overlap, (overlap > 0) & ~(firm + firm @ firm).toarray(), _GUIDED)
        wanted = (wanted | wanted.T) & ~firm.toarray()

        def attempt(views: list[int]) -> Pair | None:
            a, b = views
            # A guide that has drifted, as around a loop, would hide the matches.
            plain = self._pairs.get((a, b)) if self._tried[a, b] else self._verify(a, b)
            if plain and len(plain.inliers) >= FIRM:
                return plain
            guided = self._verify(a, b, expect(a, b, self._features[a].xy))
            return max(filter(None, (plain, guided)), key=lambda pair: len(pair.inliers), default=None)

        found = thread_map(attempt, np.argwhere(np.triu(wanted, 1)).tolist(), "Guided matching")
        self._pairs |= {(pair.first, pair.second): pair for pair in found if pair}
        self._tried |= wanted

    def _explore(self, wanted: Bools) -> None:
        with stage("Matching", 0) as progress:
            for _ in range(_ROUNDS):
                wanted = (wanted | wanted.T) & ~self._tried
                self._tried |= wanted
                candidates = np.argwhere(np.triu(wanted)).tolist()
                progress.total = progress.done + len(candidates)
                for pair in thread_stream(lambda views: self._verify(views[0], views[1]), candidates):
                    if pair:
                        self._pairs[pair.first, pair.second] = pair
                    progress.advance()
                wanted = self._missing()

    def _verify(self, a: int, b: int, guide: Expectation | None = None) -> Pair | None:
        first, second = self._features[a], self._features[b]
        matches = match(first, second, self._vectors[a], self._vectors[b], guide)
        # A watermark, a date stamp or dirt on the lens stays put; in a near copy of a photo, much more does.
        moved = np.linalg.norm(first.xy[matches[:, 0]] - second.xy[matches[:, 1]], axis=1) > first.pixel / 4
        matches = matches if np.sum(~moved) > 0.2 * len(first.xy) else matches[moved]
        epipolar = fit_epipolar(first.xy[matches[:, 0]], second.xy[matches[:, 1]], max(first.pixel, second.pixel))
        return Pair(a, b, matches, epipolar) if epipolar else None

    def _missing(self) -> Bools:
        """Untried pairs that would close a loop, join two groups, or give a lonely photo more partners."""
        linked, scores, untried = self.strengths() + np.eye(len(self.scores)) > 0, self.scores, ~self._tried
        steps = sparse.csr_array(linked)
        hopeful = (self._tried & ~linked).sum(1) < 2  # What scores below two failures would fail too.
        shortcuts = best_in_rows(scores, untried & ~(steps @ steps).toarray() & hopeful[:, None], 1)
        company = best_in_rows(scores, untried & (linked.sum(1) <= _ENOUGH)[:, None], 3)
        return shortcuts | company | spanning_edges(np.where(linked, 2 * scores.max() + 1, scores * untried))

    def _likeliest(self, photos: Bools, count: int) -> Bools:
        return best_in_rows(self.scores, photos[:, None] & ~np.eye(len(photos), dtype=bool), count)


def spanning_edges(scores: Floats) -> Bools:
    """The edges of the maximum spanning forest of a symmetric matrix."""
    return minimum_spanning_tree(sparse.csr_array(-np.triu(scores, 1))).toarray() != 0


def best_in_rows(scores: Floats, allowed: Bools, count: int) -> Bools:
    """In each row, the `count` allowed entries that score highest."""
    order: Ints = np.argsort(np.where(allowed, -scores, np.inf), axis=1, kind="stable")
    chosen = np.zeros_like(allowed)
    np.put_along_axis(chosen, order[:, :count], True, axis=1)
    return chosen & allowed
