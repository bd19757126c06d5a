"""Which photos look alike, from their descriptors alone, in time about linear in the number of photos."""

from collections.abc import Iterator, Sequence

import numpy as np
from scipy import sparse

from equiview.arrays import Floats, Ints
from equiview.parallel import kernel, thread_stream

_PER_PHOTO = 800  # Features that vote.
_LEAF = 1024  # Descriptors are compared only within clusters of at most this many.
_BRANCHES = 32
_NEIGHBOURS = 12


def likeness(vectors: Sequence[Floats]) -> Floats:
    """A symmetric score (photos, photos): each descriptor votes for the photos that hold its nearest neighbours."""
    voters = [each[:_PER_PHOTO] for each in vectors]
    photo = np.repeat(np.arange(len(voters)), [len(each) for each in voters])
    pooled = np.concatenate(voters)

    def of_leaf(rows: Ints) -> tuple[Ints, Ints, Floats]:
        members = pooled[rows]
        return photo[rows], *_votes(members @ members.T.copy(), photo[rows])

    scores = np.zeros((len(voters), len(voters)))
    for source, targets, votes in thread_stream(of_leaf, _leaves(pooled, np.arange(len(pooled)))):
        np.add.at(scores, (source[:, None], targets), votes)
    return scores + scores.T


def _leaves(vectors: Floats, rows: Ints) -> Iterator[Ints]:
    """Split `rows` by spherical k-means until every cluster is small."""
    if len(rows) <= _LEAF:
        yield rows
        return
    count = min(_BRANCHES, 2 * len(rows) // _LEAF + 1)
    sample = vectors[rows[:: max(1, len(rows) // (100 * count))]]
    centres = sample[:: len(sample) // count][:count]
    for _ in range(4):
        labels = (sample @ centres.T).argmax(1)
        sums = sparse.coo_array((np.ones(len(sample), np.float32), (labels, np.arange(len(sample))))) @ sample
        centres = sums / (np.linalg.norm(sums, axis=1, keepdims=True) + np.float32(1e-12))
    labels = (vectors[rows] @ centres.T).argmax(1)
    if np.ptp(labels) == 0:  # Equal descriptors cannot be told apart.
        labels = np.arange(len(rows)) % 2
    for label in np.unique(labels):
        yield from _leaves(vectors, rows[labels == label])


@kernel
def _votes(similarity: Floats, photo: Ints) -> tuple[Ints, Floats]:
    """For each row, the other photos that come nearest, and by how much they beat the next. `photo` is sorted."""
    targets, votes = np.zeros((len(photo), _NEIGHBOURS + 1), np.int64), np.zeros((len(photo), _NEIGHBOURS + 1))
    for i in range(len(photo)):
        best = 0.0
        for j in range(len(photo)):
            best = max(best, similarity[i, j])
            if j + 1 < len(photo) and photo[j + 1] == photo[j]:
                continue
            if photo[j] != photo[i] and best > votes[i, _NEIGHBOURS]:
                k = _NEIGHBOURS
                while k > 0 and votes[i, k - 1] < best:
                    votes[i, k], targets[i, k] = votes[i, k - 1], targets[i, k - 1]
                    k -= 1
                votes[i, k], targets[i, k] = best, photo[j]
            best = 0.0
        floor = max(votes[i, _NEIGHBOURS], 0.5)
        for k in range(_NEIGHBOURS + 1):
            votes[i, k] = max(votes[i, k] - floor, 0.0) ** 3
    return targets, votes
