import json
from dataclasses import astuple, replace

import numpy as np
import pytest
from PIL import Image

from equiview import Camera, InputError
from equiview.capture import read_capture
from equiview.formats import colmap
from equiview.formats.nerfstudio import write_transforms
from equiview.geometry import invert_poses, transform_points
from equiview.pipeline.priors import Priors
from equiview.tracks import Tracks
from tests.known_capture import LENS, known, save_turned

POSES = known().placement.world_from_camera


@pytest.fixture
def folder(tmp_path):
    return known().write(tmp_path / "photos")


def attach(folder, **priors):
    return Priors(**priors).attach(read_capture(folder)).photos


def write_model(folder, images):
    empty = np.zeros((0, 3))
    model = colmap.Model([colmap.Image(*image) for image in images], empty, empty, Tracks([], [], empty[:, :2]))
    colmap.write_model(folder, model, np.zeros(0))


def write_json(path, content):
    path.write_text(json.dumps(content))
    return path


@pytest.mark.parametrize("given", ["project", "project/sparse/0", "project/sparse/0/images.bin", "t.json"])
def test_cameras_for_some_photos_at_another_size(tmp_path, folder, given):
    large = LENS.resized(2 * LENS.width, 2 * LENS.height)
    images = [("images_2\\VIEW1.png", large, POSES[1]), ("view4", large, POSES[4]), ("other.jpg", large, POSES[0])]
    write_model(tmp_path / "project/sparse/0", images)
    write_transforms(tmp_path / "t.json", [*images[:2], ("other.jpg", LENS, POSES[0])], None, "")
    photos = attach(folder, cameras=tmp_path / given)
    assert [photo.camera for photo in photos] == [None, LENS, None, None, LENS, None]
    np.testing.assert_allclose([photos[i].world_from_camera for i in (1, 4)], POSES[[1, 4]], atol=1e-12)


def test_a_lens_alone_and_poses_alone(tmp_path, folder):
    (tmp_path / "cameras.txt").write_text("1 SIMPLE_PINHOLE 241 167 200 120.5 83.5")
    for path in (tmp_path / "cameras.txt", write_json(tmp_path / "lens.json", {"fl_x": 200})):
        given = {(photo.camera, photo.world_from_camera) for photo in attach(folder, cameras=path)}
        assert given == {(Camera.centred(241, 167, 200), None)}
    frames = [{"file_path": "view0.jpg", "transform_matrix": np.eye(4).tolist()}]
    first = attach(folder, cameras=write_json(tmp_path / "poses.json", {"frames": frames}))[0]
    assert (first.camera, first.world_from_camera[2, 2]) == (None, -1)


@pytest.mark.parametrize(("tag", "turns"), [(6, 1), (3, 2), (8, 3)])
def test_cameras_of_stored_pixels_turn_with_the_photo(tmp_path, tag, turns):
    point = transform_points(POSES[0], np.array([1.2, -0.8, 4]))
    stored = np.exp(-np.sum((LENS.pixel_centres() - LENS.project(np.array([1.2, -0.8, 4]))) ** 2, axis=-1) / 20)
    save_turned(tmp_path / "a.png", np.rot90(255 * stored, -turns).astype(np.uint8), tag)
    write_model(tmp_path / "model", [("a.png", LENS, POSES[0])])
    (photo,) = attach(tmp_path, cameras=tmp_path / "model")
    spot = np.average(photo.camera.pixel_centres().reshape(-1, 2), axis=0, weights=photo.gray().ravel())
    local = transform_points(invert_poses(photo.world_from_camera), point)
    np.testing.assert_allclose(photo.camera.project(local), spot, atol=0.02)


def test_an_earlier_result_serves_its_originals_and_its_own_images(tmp_path, folder):
    scene = known().scene(read_capture(folder).photos)
    scene.save(tmp_path / "out")
    assert astuple(attach(folder, cameras=tmp_path / "out")[0].camera) == pytest.approx(astuple(LENS))
    assert attach(tmp_path / "out", cameras=tmp_path / "out")[0].camera == scene.views[0].camera


def test_cameras_that_do_not_fit_are_refused(tmp_path, folder):
    write_model(tmp_path / "others", [("else.jpg", LENS, POSES[0])])
    write_model(tmp_path / "square", [("view0.jpg", replace(LENS, height=241), POSES[0])])
    write_model(tmp_path / "twice", [(f"{side}/view0.jpg", LENS, POSES[0]) for side in "ab"])
    causes = {"others": "it names else.jpg", "square": "another shape", "twice": "could mean", "photos": "neither"}
    for name, cause in (causes | {"nowhere": "does not exist"}).items():
        with pytest.raises(InputError, match=cause):
            attach(folder, cameras=tmp_path / name)


def test_a_focal_length_in_millimetres_is_refused(folder):
    with pytest.raises(InputError, match="from millimetres"):
        attach(folder, focal=24)


def test_masks_in_the_forms_that_tools_write(tmp_path, folder):
    keep = np.ones((167, 241), bool)
    keep[:80, :120] = False
    (masks := tmp_path / "cut").mkdir()
    Image.fromarray(keep).save(masks / "view0.jpg.png")
    Image.fromarray(keep.astype(np.uint8)).save(masks / "view1.png")
    Image.fromarray(keep * np.uint8(255)).resize((482, 334)).save(masks / "VIEW2.jpg")
    Image.fromarray(np.dstack([np.zeros((167, 241, 3), np.uint8), keep * np.uint8(255)])).save(masks / "view3.png")
    save_turned(folder / "view4.jpg", known().images[4], 6)
    Image.fromarray(np.rot90(keep)).save(masks / "view4.png")
    *masked, plain = attach(folder, masks=masks)
    assert all(np.mean(photo.mask() != keep) < 0.001 for photo in masked)
    assert plain.mask() is None

    Image.new("L", (100, 100)).save(masks / "view5.png")
    with pytest.raises(InputError, match=r"view5\.png is 100×100"):
        attach(folder, masks=masks)


def test_equal_names_find_their_files_by_folder(tmp_path):
    for side, level in (("left", 1.0), ("right", 2.0)):
        known().write(tmp_path / "photos" / side)
        (tmp_path / "z" / side).mkdir(parents=True)
        np.save(tmp_path / "z" / side / "view0.npy", np.full((167, 241), level))
    photos = attach(tmp_path / "photos", depths=tmp_path / "z")
    assert {p.name: p.depth().max() for p in photos if p.depth_file} == {"left/view0.jpg": 1, "right/view0.jpg": 2}
    with pytest.raises(InputError, match="holds no mask"):  # A photo is not its own mask.
        attach(tmp_path / "photos", masks=tmp_path)


def test_a_distance_names_two_of_the_photos(folder):
    photos = read_capture(folder).photos
    assert Priors(distance=("view1", str(folder / "view3.jpg"), 2)).find_distance(photos) == (photos[1], photos[3], 2)
    for distance, cause in {
        ("view1", "x", 1): "names x",
        ("view1", "view1", 1): "different",
        ("view1", "view2", 0): "positive",
    }.items():
        with pytest.raises(InputError, match=cause):
            Priors(distance=distance).find_distance(photos)
