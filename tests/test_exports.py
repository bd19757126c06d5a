"""Each export is read back by a reader that shares no code with its writer."""

import errno
import json
import struct
from dataclasses import replace

import numpy as np
import pytest
import trimesh
from evo.tools.file_interface import read_tum_trajectory_file
from scipy.spatial.transform import Rotation

import equiview
from equiview import InputError, exports
from equiview.geometry import Similarity
from tests.viewer.results import dense_scene, renamed, shape

SUFFIXES = [".ply", ".glb", ".html", ".txt", ".npz"]
ON_A_MAP = Similarity(1.0, np.eye(3), np.array([512_345.0, 5_412_345.0, 321.0]))


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("private-place") / "out"
    dense_scene().save(folder)
    return folder


def exported(result, path):
    equiview.export(result, path)
    return path


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def gltf_document(path):
    data = path.read_bytes()
    magic, version, length, text_length = struct.unpack_from("<4sIII", data)
    assert (magic, version, length, text_length % 4) == (b"glTF", 2, len(data), 0)
    return json.loads(data[20 : 20 + text_length])


def gltf_cloud(path):
    model = trimesh.load(path)
    transform, name = model.graph["points"]
    return model.geometry[name].copy().apply_transform(transform)


def test_ply_holds_the_cloud(folder, tmp_path):
    scene, cloud = dense_scene(), trimesh.load(exported(folder, tmp_path / "cloud.ply"))
    np.testing.assert_allclose(cloud.vertices, scene.points, atol=1e-5)
    np.testing.assert_array_equal(cloud.colors[:, :3], scene.colors)
    np.testing.assert_allclose(cloud.metadata["_ply_raw"]["vertex"]["data"]["confidence"], scene.confidence)


@pytest.mark.parametrize("far", [False, True])
def test_glb_stands_upright_with_linear_colours(tmp_path, far):
    scene = dense_scene().moved(ON_A_MAP) if far else dense_scene()
    cloud = gltf_cloud(exported(scene, tmp_path / "scene.glb"))
    x, y, z = scene.points.T
    np.testing.assert_allclose(cloud.vertices, np.column_stack([x, z, -y]), rtol=0, atol=1e-4)
    np.testing.assert_allclose(cloud.colors[:, :3], 255 * (scene.colors / 255) ** 2.2, atol=3)


def test_glb_cameras_see_the_points_where_the_photos_do(tmp_path):
    sparse = dense_scene().sparse
    scene = replace(dense_scene(), points=sparse.points, colors=sparse.colors, normals=None, confidence=None)
    path = exported(scene, tmp_path / "scene.glb")
    document, points = gltf_document(path), gltf_cloud(path).vertices
    nodes = [node for node in document["nodes"] if "camera" in node]
    assert [node["name"] for node in nodes] == [view.name for view in scene.views]
    for index, (node, view) in enumerate(zip(nodes, scene.views, strict=True)):
        lens, rows = document["cameras"][node["camera"]]["perspective"], sparse.tracks.view == index
        offsets = points[sparse.tracks.point[rows]] - node["translation"]
        right, up, back = Rotation.from_quat(node["rotation"]).apply(offsets, inverse=True).T
        assert np.all(-back > lens["znear"])
        clip = np.column_stack([right / lens["aspectRatio"], -up]) / (-back * np.tan(lens["yfov"] / 2))[:, None]
        pixels = (clip + 1) / 2 * (view.camera.width, view.camera.height)
        np.testing.assert_allclose(pixels, sparse.tracks.xy[rows], atol=0.01)


def test_tum_holds_camera_to_world_poses(tmp_path):
    scene = dense_scene().moved(ON_A_MAP)
    trajectory = read_tum_trajectory_file(exported(scene, tmp_path / "path.txt"))
    assert trajectory.check()[0]
    np.testing.assert_allclose(trajectory.poses_se3, scene.world_from_camera, rtol=0, atol=1e-9)


@pytest.mark.parametrize(
    ("names", "times", "expected"),
    [
        (["f1.jpg", "f2.jpg", "f3.jpg"], [0.5, 0.75, 2.0], [0.5, 0.75, 2.0]),
        (["a1.jpg", "a2.jpg", "b1.jpg"], [0.0, 1.0, 0.0], [0, 1, 2]),  # Two videos.
        (["1305031102.175304.png", "1305031102.211214.png"], None, [1305031102.175304, 1305031102.211214]),
        (["frame-000020.color.png", "frame-000000.color.png", "frame-000050.color.png"], None, [20, 0, 50]),
        (["door.jpg", "IMG_7.jpg", "2024-05.jpg"], None, [0, 1, 2]),
    ],
)
def test_tum_timestamps_pair_with_the_input(tmp_path, names, times, expected):
    scene = renamed(dense_scene(), names)
    if times:
        views = [replace(v, photo=replace(v.photo, time=time)) for v, time in zip(scene.views, times, strict=True)]
        scene = replace(scene, views=views)
    trajectory = read_tum_trajectory_file(exported(scene, tmp_path / "path.txt"))
    assert trajectory.timestamps.tolist() == sorted(expected)
    np.testing.assert_allclose(trajectory.poses_se3, scene.world_from_camera[np.argsort(expected)], atol=1e-9)


def test_npz_cameras_reproject_the_points_and_agree_with_the_depths(folder, tmp_path):
    with np.load(exported(folder, tmp_path / "scene.npz"), allow_pickle=False) as archive:
        arrays = dict(archive)
    np.testing.assert_allclose(arrays["points"], dense_scene().points, atol=1e-5)
    assert all((folder / "images" / name).exists() for name in arrays["names"])
    for view, (pose, matrix) in enumerate(zip(arrays["world_from_camera"], arrays["intrinsics"], strict=True)):
        rows = arrays["track_view"] == view
        local = (arrays["sparse_points"][arrays["track_point"][rows]] - pose[:3, 3]) @ pose[:3, :3]
        pixels = (local / local[:, 2:] @ matrix.T)[:, :2]
        np.testing.assert_allclose(pixels, arrays["track_xy"][rows], atol=0.01)
        depth, (x, y) = arrays[f"depth_{view}"], pixels.astype(int).T
        assert depth.shape == arrays[f"confidence_{view}"].shape == tuple(arrays["image_sizes"][view][::-1])
        assert np.median(np.abs(depth[y, x] / local[:, 2] - 1)) < 0.01


@pytest.mark.parametrize("perspective", ["orthographic", "pinhole"])
def test_a_shape_is_exported_without_what_was_not_placed(tmp_path, perspective):
    given, folder = shape(perspective), tmp_path / "out"
    given.save(folder)
    placed = given.points[given.placed]
    np.testing.assert_allclose(trimesh.load(exported(folder, tmp_path / "a.ply")).vertices, placed, atol=1e-6)
    upright = placed[:, [0, 2, 1]] * (1, 1, -1)
    np.testing.assert_allclose(gltf_cloud(exported(folder, tmp_path / "a.glb")).vertices, upright, atol=1e-6)
    with np.load(exported(folder, tmp_path / "a.npz"), allow_pickle=False) as arrays:
        np.testing.assert_allclose(arrays["points"], given.points)  # Here rows keep their numbers.
        assert arrays["labels"].tolist() == given.labels.points
        key = "projections" if perspective == "orthographic" else "world_from_camera"
        np.testing.assert_allclose(arrays[key][[0, 2]], getattr(given, key)[[0, 2]], atol=1e-8)

    if perspective == "pinhole":
        poses = read_tum_trajectory_file(exported(folder, tmp_path / "a.txt")).poses_se3
        np.testing.assert_allclose(poses, given.world_from_camera[[0, 2]], atol=1e-8)
        assert [camera["name"] for camera in gltf_document(tmp_path / "a.glb")["cameras"]] == ["a", "c"]
    else:
        with pytest.raises(InputError, match="no trajectory"):
            equiview.export(folder, tmp_path / "a.txt")


@pytest.mark.parametrize("suffix", SUFFIXES)
def test_an_export_is_repeatable_and_names_no_folder(folder, tmp_path, suffix):
    scene = equiview.Scene.load(folder)
    first, second = (exported(scene, tmp_path / new / f"a{suffix.upper()}").read_bytes() for new in "12")
    assert first == second
    assert not any("private-place".encode(encoding) in first for encoding in ("utf-8", "utf-32-le"))


def test_an_existing_file_is_replaced_only_on_request(folder, tmp_path):
    (path := tmp_path / "notes.txt").write_text("mine")
    with pytest.raises(InputError, match="--overwrite"):
        equiview.export(folder, path)
    assert path.read_text() == "mine"
    equiview.export(folder, path, overwrite=True)
    assert read_tum_trajectory_file(path).num_poses == 6


@pytest.mark.parametrize("name", ["points.ply", "POINTS.PLY", "sparse/0/points3D.ply", "images/../points.ply"])
def test_a_result_is_never_altered(folder, name):
    before = contents(folder)
    with pytest.raises(InputError, match="would alter the result"):
        equiview.export(dense_scene(), folder / name, overwrite=True)
    assert contents(folder) == before


def test_a_link_does_not_lead_into_a_result(folder, tmp_path):
    (link := tmp_path / "link.ply").symlink_to(folder / "points.ply")
    with pytest.raises(InputError, match="would alter the result"):
        equiview.export(folder, link, overwrite=True)


def test_a_new_file_may_stand_in_a_result_folder(folder):
    assert gltf_document(exported(folder, folder / "scene.glb"))["cameras"]


@pytest.mark.parametrize(
    ("failure", "raised"),
    [(OSError(errno.ENOSPC, "No space left"), InputError), (KeyboardInterrupt, KeyboardInterrupt)],
)
def test_a_failed_export_leaves_things_as_they_were(tmp_path, monkeypatch, failure, raised):
    def write_half(path, *_):
        path.write_bytes(b"ply")
        raise failure

    monkeypatch.setattr(exports, "write_ply", write_half)
    (path := tmp_path / "cloud.ply").write_bytes(b"earlier")
    with pytest.raises(raised):
        equiview.export(dense_scene(), path, overwrite=True)
    assert contents(tmp_path) == {path: b"earlier"}


@pytest.mark.parametrize(
    ("name", "message"), [("scene.obj", r"\.glb"), ("folder.ply", "not a plain file"), ("file/a.ply", "cannot write")]
)
def test_an_unusable_name_is_refused(folder, tmp_path, name, message):
    (tmp_path / "folder.ply").mkdir()
    (tmp_path / "file").touch()
    with pytest.raises(InputError, match=message):
        equiview.export(folder, tmp_path / name, overwrite=True)


def test_cameras_without_points_make_a_glb_but_no_page(tmp_path):
    scene = equiview.Scene(dense_scene().views, np.zeros((0, 3)), np.zeros((0, 3), np.uint8))
    assert len(gltf_document(exported(scene, tmp_path / "scene.glb"))["cameras"]) == 6
    with pytest.raises(InputError, match="no points"):
        equiview.export(scene, tmp_path / "scene.html")
