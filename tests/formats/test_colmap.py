import numpy as np
import pycolmap
import pytest

from equiview import InputError
from equiview.formats import colmap
from tests.known_capture import LENS, known

CAMERA = "1 PINHOLE 640 480 500 500 320 240\n"


@pytest.fixture
def model():
    placement = known().placement
    images = [colmap.Image(f"é{index}.jpg", LENS, pose) for index, pose in enumerate(placement.world_from_camera)]
    tracks = placement.tracks[placement.tracks.view != 2]  # One image sees nothing.
    colors = np.random.default_rng(0).integers(256, size=placement.points.shape, dtype=np.uint8)
    return colmap.Model(images, placement.points, colors, tracks)


def write_text(folder, cameras=CAMERA, images=""):
    (folder / "cameras.txt").write_text(cameras)
    (folder / "images.txt").write_text(images)
    return folder


@pytest.mark.parametrize("encoding", ["write_binary", "write_text"])
def test_a_model_survives_a_trip_through_colmap(tmp_path, model, encoding):
    colmap.write_model(tmp_path / "ours", model, np.full(len(model.tracks), 0.25))
    theirs = pycolmap.Reconstruction(tmp_path / "ours")
    assert theirs.points3D[int(model.tracks.point[0]) + 1].error == 0.25
    theirs.update_point_3d_errors()
    assert theirs.compute_mean_reprojection_error() < 1e-6

    getattr(theirs, encoding)(tmp_path)
    found = colmap.read_model(tmp_path)
    assert [image[:2] for image in found.images] == [image[:2] for image in model.images]
    np.testing.assert_allclose([image[2] for image in found.images], known().placement.world_from_camera, atol=1e-12)
    np.testing.assert_array_equal(found.colors, model.colors)
    np.testing.assert_allclose(found.points[found.tracks.point], model.points[model.tracks.point])
    np.testing.assert_allclose(found.tracks.xy, model.tracks.xy)


def test_text_as_people_write_it(tmp_path):
    images = "# poses\r\n7  1 0 0 0\t1 2 3 1 IMG (2) copy 3.jpg \r\n3 0 1 0 0 0 0 0 1 0001\r\n\r\n\r\n"
    found = colmap.read_model(write_text(tmp_path, "\ufeff1 simple_radial 640.0 480 500 320 240 -1e-1", images))
    assert [image.name for image in found.images] == ["0001", "IMG (2) copy 3.jpg"]
    assert (found.images[0].camera.fy, found.images[0].camera.k1) == (500, -0.1)
    np.testing.assert_array_equal(found.images[1].world_from_camera[:3, 3], (-1, -2, -3))


@pytest.mark.parametrize(
    ("cameras", "images", "cause"),
    [
        ("1 OPENCV_FISHEYE 640 480 500 500 320 240 0 0 0 0", "", "OPENCV_FISHEYE is not supported"),
        ("1 FULL_OPENCV 640 480 500 500 320 240 0 0 0 0 0.1 0 0 0", "", "undistort"),
        ("1 PINHOLE 640 480 500 320 240", "", "4 parameters"),
        ("#\n1 PINHOLE 640 480 500,5 500 320 240", "", "line 2: .*500,5"),
        ("1 PINHOLE 640 480 nan 500 320 240", "", "finite"),
        (CAMERA, "1 1 0 0 0 0 0 0 1 a.jpg\n\n1 1 0 0 0 0 0 0 1 b.jpg", "two images have the same id"),
        (CAMERA * 2, "", "same id"),
        (CAMERA, "1 1 0 0 0 0 0 0 2 a.jpg", "camera 2"),
        (CAMERA, "1 4 5 6 1 0 0 0 1 a.jpg", "unit quaternion"),
        (CAMERA, "1 1 0 0 0 0 0 0 1 a.jpg\n2 1 0 0 0 0 0 1 b.jpg", "line 2"),
    ],
)
def test_bad_text_is_refused_with_its_cause(tmp_path, cameras, images, cause):
    with pytest.raises(InputError, match=cause):
        colmap.read_model(write_text(tmp_path, cameras, images))


@pytest.mark.parametrize("name", ["cameras.bin", "images.bin", "points3D.bin"])
def test_cut_binary_files_are_refused(tmp_path, model, name):
    colmap.write_model(tmp_path, model, np.zeros(len(model.tracks)))
    whole = (tmp_path / name).read_bytes()
    for length in np.random.default_rng(0).integers(0.9 * len(whole), size=8):
        (tmp_path / name).write_bytes(whole[:length])
        with pytest.raises(InputError, match=name):
            colmap.read_model(tmp_path)
