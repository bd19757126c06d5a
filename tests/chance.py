"""Property tests that draw the same examples on every run."""

import numpy as np
from hypothesis import settings
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from equiview import Camera
from equiview.geometry import make_poses

seeded = settings(max_examples=20, deadline=None, derandomize=True)
rngs = st.integers(0, 2**31).map(np.random.default_rng)


def rotations(rng, *shape):
    return Rotation.from_quat(rng.normal(size=(*shape, 4))).as_matrix()


def poses(rng, *shape):
    return make_poses(rotations(rng, *shape), rng.normal(size=(*shape, 3)) * 10 ** rng.uniform(-3, 6))


def camera(rng):
    """Any lens from a wide one to a long one, off centre, with distortion that can be undone."""
    size = rng.integers(40, 4000, 2)
    focals = np.hypot(*size) * rng.uniform(0.6, 5) * rng.uniform(0.98, 1.02, 2)
    distortion = rng.uniform(-1, 1, 4) * (0.1, 0.01, 0.002, 0.002)
    return Camera(*size.tolist(), *np.r_[focals, size * rng.uniform(0.4, 0.6, 2), distortion].tolist())
