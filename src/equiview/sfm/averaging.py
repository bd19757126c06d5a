"""Values for the nodes of a graph from noisy, partly false, differences along its edges. No node is the reference."""

import numpy as np
from scipy import sparse
from scipy.sparse import csgraph
from scipy.sparse.linalg import splu
from scipy.spatial.transform import Rotation

from equiview.arrays import Floats, Ints
from equiview.geometry import nearest_rotations, rotation_angles

_CYCLE_TOLERANCE = np.radians(3)


def components(edges: Ints, count: int) -> Ints:
    """A label for each node, equal where `edges` (E, 2) connect them."""
    return csgraph.connected_components(sparse.coo_array((np.ones(len(edges)), edges.T), (count, count)), False)[1]


def average(edges: Ints, differences: Floats, noise: Floats, trust: Floats, count: int) -> tuple[Floats, Floats]:
    """Values (count, D) with `values[b] - values[a] ≈ differences`, and each edge's miss in units of its `noise`.

    The loss starts convex, as a sum of distances, and ends redescending.
    """
    softening = np.ones(len(edges))
    for step in range(12):
        values = _least_squares(edges, differences[:, None], (trust * softening / noise**2)[:, None, None], count)[:, 0]
        misses = np.linalg.norm(values[edges[:, 1]] - values[edges[:, 0]] - differences, axis=1) / noise
        softening = (1 + misses**2) ** (-0.5 if step < 6 else -1.0 if step < 9 else -2.0)
    return values, misses


def average_rotations(
    edges: Ints, relative: Floats, covariance: Floats, trust: Floats, count: int
) -> tuple[Floats, Floats]:
    """Rotations (count, 3, 3) with `rotations[b] ≈ relative @ rotations[a]`, and each edge's miss in deviations.

    `covariance` (E, 3, 3) is that of a small turn applied after `relative`. It matters: through a long lens, two views
    know the axis that they tilt about far better than the angle. Edges between the same nodes are rival readings.
    """
    information = np.linalg.inv(covariance)
    trust = trust * _cycle_support(edges, relative, trust, count)
    deviation = np.sqrt(np.trace(covariance, axis1=1, axis2=2))
    rotations = _along_strongest_tree(edges, relative, trust / deviation, count)
    for scale in (16, 16, 8, 8, 4, 4, 2, 2, 2, None):
        second = rotations[edges[:, 1]]
        turns = Rotation.from_matrix(second.swapaxes(1, 2) @ relative @ rotations[edges[:, 0]]).as_rotvec()
        in_world = second.swapaxes(1, 2) @ information @ second
        squares = np.einsum("ei,eij,ej->e", turns, in_world, turns)
        if scale:
            weight = (trust / (1 + squares / scale**2) ** 2)[:, None, None] * in_world
            steps = _least_squares(edges, turns[:, :, None], weight, count)[:, :, 0]
            rotations = rotations @ Rotation.from_rotvec(steps).as_matrix()
    return rotations, np.sqrt(squares)


def _least_squares(edges: Ints, differences: Floats, weight: Floats, count: int) -> Floats:
    """Values (count, K, D) for differences (E, K, D), each column on its own, under weight matrices (E, K, K)."""
    size, rows = weight.shape[1], np.arange(len(edges) + 1)
    signs = sparse.csr_array((np.tile([-1.0, 1.0], len(edges)), edges.ravel(), 2 * rows), (len(edges), count))
    incidence = sparse.kron(signs, sparse.eye_array(size), "csr")
    weighted = incidence.T @ sparse.bsr_array((weight, rows[:-1], rows), 2 * [size * len(edges)]).tocsr()
    laplacian = weighted @ incidence
    laplacian = (laplacian + sparse.diags_array(1e-12 * laplacian.diagonal() + 1e-300)).tocsc()
    factor = splu(laplacian, "MMD_AT_PLUS_A", 0, options={"SymmetricMode": True})
    return factor.solve(weighted @ differences.reshape(-1, differences.shape[2])).reshape(count, size, -1)


def _cycle_support(edges: Ints, relative: Floats, trust: Floats, count: int) -> Floats:
    """For each edge, from 0 to 1, how well it closes the triangles that it is part of; a half if there are none."""
    ends, turns = np.vstack([edges, edges[:, ::-1]]), np.concatenate([relative, relative.swapaxes(1, 2)])
    strength = np.tile(trust, 2)
    by_strength = np.argsort(strength, kind="stable")
    between = np.full((count, count), -1, np.int32)
    between[ends[by_strength, 0], ends[by_strength, 1]] = by_strength  # The strongest is written last.
    edge, third = (sparse.csr_array(between >= 0)[edges[:, 0]] * sparse.csr_array(between >= 0)[edges[:, 1]]).nonzero()
    out, back = between[edges[edge, 1], third], between[third, edges[edge, 0]]
    closes = np.exp(-((rotation_angles(turns[back] @ turns[out] @ relative[edge]) / _CYCLE_TOLERANCE) ** 2))
    # A triangle that fails blames its weakest edge.
    say = np.minimum(1, np.minimum(strength[out], strength[back]) / trust[edge]) ** 2
    return (0.1 + np.bincount(edge, say * closes, len(edges))) / (0.2 + np.bincount(edge, say, len(edges)))


def _along_strongest_tree(edges: Ints, relative: Floats, trust: Floats, count: int) -> Floats:
    """Rotations that fit the edges of the maximum spanning forest exactly."""
    rotations, group = np.tile(np.eye(3), (count, 1, 1)), np.arange(count)
    for edge in np.argsort(-trust, kind="stable"):
        a, b = edges[edge]
        if group[a] != group[b]:
            moving = group == group[b]
            rotations[moving] = rotations[moving] @ nearest_rotations(rotations[b].T @ relative[edge] @ rotations[a])
            group[moving] = group[a]
    return rotations
