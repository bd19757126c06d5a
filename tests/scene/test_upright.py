import numpy as np
import pytest
from scipy.spatial.transform import Rotation

from equiview.geometry import angle_between, make_poses
from equiview.scene.upright import estimate_up

RING = np.arange(0, 360, 15)
CIRCLE = np.column_stack([np.sin(np.radians(RING)), -np.cos(np.radians(RING)), np.zeros(24)])
LINE = np.outer(np.arange(24), [0, 1, 0])
GRID = np.array([(2 * x, y, 0) for x in range(3) for y in range(8)])


def cameras(centres, heading, pitch, roll):
    """Heading 0 looks along +Y, and positive pitch looks down."""
    angles = np.column_stack(np.broadcast_arrays(heading, -90 - np.asarray(pitch), roll, centres[:, 0])[:3])
    return make_poses(Rotation.from_euler("ZXZ", angles, degrees=True).as_matrix(), centres)


@pytest.mark.parametrize(
    "poses",
    [
        pytest.param(cameras(CIRCLE, RING, 30, 0), id="orbit"),
        pytest.param(cameras(CIRCLE[:6], RING[:6], -20, 0), id="arc looking up"),
        pytest.param(cameras(CIRCLE, RING, 20, 180 * (RING >= 180)), id="half upside down"),
        pytest.param(cameras(CIRCLE, RING, 20, 90 * (RING % 60 == 0)), id="some on their sides"),
        pytest.param(cameras(CIRCLE, RING, 10, 90), id="turntable on its side"),
        pytest.param(cameras(LINE, 0, 5, 0), id="walk ahead"),
        pytest.param(cameras(LINE, 90, 0, 0), id="along a wall"),
        pytest.param(cameras(GRID, 180 * (GRID[:, 0] == 2), 90, 0), id="drone back and forth"),
        pytest.param(cameras(GRID, 0, 90, 0), id="drone with one heading"),
        pytest.param(cameras(LINE, 0, 90, 0), id="drone strip"),
    ],
)
def test_up_is_found_in_any_frame(poses):
    turn = Rotation.random(rng=0).as_matrix()
    assert np.degrees(angle_between(estimate_up(make_poses(turn, np.ones(3)) @ poses), turn[:, 2])) < 2


def test_the_floor_decides_when_cameras_face_one_way():
    poses = cameras(np.roll(LINE, -1, axis=1), 0, 15, 0)  # Sideways, looking a little down.
    floor = np.random.default_rng(0).normal([12, 10, -2], [5, 5, 0.01], (1000, 3))
    assert np.degrees(np.arccos(estimate_up(poses)[2])) > 10
    assert np.degrees(np.arccos(estimate_up(poses, floor)[2])) < 1
