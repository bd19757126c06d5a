import json

import numpy as np
import pytest

from equiview import Camera, InputError
from equiview.formats.nerfstudio import read_transforms, write_transforms
from tests.known_capture import LENS, known


def read(tmp_path, content):
    (tmp_path / "transforms.json").write_text(content if isinstance(content, str) else json.dumps(content))
    return read_transforms(tmp_path / "transforms.json")


@pytest.mark.parametrize("cameras", [[LENS, LENS], [LENS, Camera.centred(100, 50, 80)]])
def test_round_trip_with_one_lens_or_several(tmp_path, cameras):
    poses = known().placement.world_from_camera[:2]
    write_transforms(tmp_path / "t.json", list(zip("ab", cameras, poses, strict=True)), None, "points.ply")
    frames = read_transforms(tmp_path / "t.json")[:2]
    assert [frame.camera(1, 1) for frame in frames] == cameras
    np.testing.assert_allclose([frame.world_from_camera for frame in frames], poses, atol=1e-12)


def test_a_blender_camera_looks_down_its_minus_z(tmp_path):
    content = {"camera_angle_x": np.pi / 2, "frames": [{"file_path": "./r_0", "transform_matrix": np.eye(4).tolist()}]}
    frame, _ = read(tmp_path, "\ufeff" + json.dumps(content))
    np.testing.assert_array_equal(frame.world_from_camera, np.diag([1, -1, -1, 1]))
    np.testing.assert_allclose(frame.camera(800, 600).matrix, Camera.centred(800, 600, 400).matrix)


def posed(matrix):
    return {"frames": [{"file_path": "a", "transform_matrix": matrix.tolist()}]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ('{"frames": [,]}', "line 1"),
        ([], "an object"),
        ({"frames": [{}]}, "file_path"),
        ({"camera_model": "OPENCV_FISHEYE"}, "not supported"),
        ({"camera_angle_x": 70}, "radians"),
        ({"fl_x": "500,5"}, "500,5"),
        (posed(np.diag([1, 1, -1, 1])), "frame a: .* mirrors"),
        (posed(known().placement.world_from_camera[0].T), "last row"),
    ],
)
def test_bad_files_are_refused_with_their_cause(tmp_path, content, cause):
    with pytest.raises(InputError, match=cause):
        read(tmp_path, content)
