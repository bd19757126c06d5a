import numpy as np
import pytest
import trimesh

from equiview import InputError
from equiview.formats.ply import read_ply, write_ply


@pytest.mark.parametrize("origin", [0, 5e6])
def test_clouds_read_back_even_in_map_coordinates(tmp_path, monkeypatch, origin):
    monkeypatch.setattr("equiview.formats.ply._BLOCK", 16)
    rng = np.random.default_rng(0)
    points, normals = rng.normal(size=(2, 50, 3)) + np.array([origin, 0])[:, None, None]
    colors, confidence = rng.integers(256, size=(50, 3), dtype=np.uint8), rng.random(50)
    write_ply(tmp_path / "a.ply", points, colors, normals, confidence)
    for found, written in zip(read_ply(tmp_path / "a.ply"), (points, colors, normals, confidence), strict=True):
        np.testing.assert_allclose(found, written, rtol=0, atol=1e-6)
    theirs = trimesh.load(tmp_path / "a.ply")
    np.testing.assert_allclose(theirs.vertices, points, rtol=0, atol=1e-6)
    np.testing.assert_array_equal(theirs.colors[:, :3], colors)


@pytest.mark.parametrize("count", [0, 4])
def test_bare_points(tmp_path, count):
    write_ply(tmp_path / "a.ply", np.eye(count, 3))
    points, *rest = read_ply(tmp_path / "a.ply")
    np.testing.assert_array_equal(points, np.eye(count, 3))
    assert rest == [None] * 3


def test_a_cut_file_is_refused(tmp_path):
    write_ply(tmp_path / "a.ply", np.eye(3))
    (tmp_path / "a.ply").write_bytes((tmp_path / "a.ply").read_bytes()[:-1])
    with pytest.raises(InputError, match="damaged"):
        read_ply(tmp_path / "a.ply")
