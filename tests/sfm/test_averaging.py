import numpy as np
from scipy.spatial.transform import Rotation

from equiview.geometry import rotation_angles
from equiview.sfm.averaging import average, average_rotations


def ring(count, reach):
    return np.array([(a, (a + step) % count) for a in range(count) for step in range(1, reach + 1)])


def test_false_differences_are_found_and_do_no_harm():
    rng = np.random.default_rng(0)
    edges, values = ring(40, 5), rng.normal(size=(40, 3))
    differences, false = values[edges[:, 1]] - values[edges[:, 0]], rng.random(len(edges)) < 0.15
    differences[false] += rng.normal(0, 3, (false.sum(), 3))
    found, misses = average(edges, differences, np.full(len(edges), 0.01), np.ones(len(edges)), 40)
    np.testing.assert_allclose(found - found.mean(0), values - values.mean(0), atol=1e-3)
    assert np.array_equal(misses > 3, false)


def test_rotations_survive_false_edges_that_look_strongest():
    rng = np.random.default_rng(0)
    edges, true = ring(400, 5), Rotation.from_quat(rng.normal(size=(400, 4))).as_matrix()
    relative, false = true[edges[:, 1]] @ true[edges[:, 0]].swapaxes(1, 2), rng.random(len(edges)) < 0.1
    relative[false] = Rotation.from_quat(rng.normal(size=(false.sum(), 4))).as_matrix()
    found, misses = average_rotations(
        edges, relative, np.tile(1e-4 * np.eye(3), (len(edges), 1, 1)), 1 + 0.5 * false, 400
    )
    frames = true.swapaxes(1, 2) @ found
    assert rotation_angles(frames @ frames[0].T).max() < 1e-3
    assert np.array_equal(misses > 2, false)
