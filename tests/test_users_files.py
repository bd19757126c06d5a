"""From a folder as people really keep it to a result that other programs open."""

import json

import cv2
import numpy as np
import pycolmap
import pytest
from PIL import Image

import equiview
from equiview import Camera
from tests.known_capture import known, save_turned

LENS = Camera.centred(225, 401, 330)
MARKERS = {(255, 0, 255): np.s_[:12], (0, 255, 0): np.s_[-12:]}
NAMES = ["a.TIF", "IMG (2).Png", "left/写真1.png", "right/写真1.png", "données/café.webp"]


@pytest.fixture(scope="module")
def images():
    images = [image.copy() for image in known(LENS, 5, 50).images]
    for colour, rows in MARKERS.items():
        images[2][rows] = colour
    return images


@pytest.fixture(scope="module")
def result(images, tmp_path_factory):
    folder = tmp_path_factory.mktemp("input") / "été 2026"
    paths = [folder / name for name in NAMES]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
    paths[0].write_bytes(cv2.imencode(".tif", images[0][..., ::-1].astype(np.uint16) * 257)[1])
    Image.fromarray(images[1]).convert("RGBA").save(paths[1])
    for path, image, tag in zip(paths[2:], images[2:], (6, 3, 1), strict=True):
        save_turned(path, image, tag)
    for name in ("._a.TIF", "notes.txt", "Thumbs.db", "cut.jpg"):
        (folder / name).write_bytes(b"\xff\xd8")
    equiview.reconstruct(folder, sparse=True).save(folder / "out")
    return folder / "out"


def test_formats_tags_names_and_litter_do_not_change_the_scene(images, result):
    plain, scene = equiview.reconstruct(images, sparse=True), equiview.Scene.load(result)
    poses = {view.name: view.world_from_camera for view in scene.views}
    found = {photo.source: poses.get(photo.name) for photo in scene.report.photos}
    assert found.pop("cut.jpg") is None
    sources = [name.removeprefix("données/") for name in NAMES]
    np.testing.assert_allclose([found.pop(name) for name in sources], plain.world_from_camera, atol=1e-6)
    assert not found


def test_colmap_opens_it_in_both_encodings_at_the_size_of_the_files(result, tmp_path):
    pycolmap.Reconstruction(result / "sparse/0").write_text(tmp_path)
    model = pycolmap.Reconstruction(tmp_path)
    assert {image.name for image in model.images.values()} == {path.name for path in (result / "images").iterdir()}
    for image in model.images.values():
        assert image.name.isascii()
        assert Image.open(result / "images" / image.name).size == (image.camera.width, image.camera.height)
    model.update_point_3d_errors()
    assert model.num_images() == 5 and model.compute_mean_reprojection_error() < 0.3


def test_a_tilde_is_the_home_folder_and_no_new_one(result, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path / "home"))
    equiview.Scene.load(result).save("~/out")
    equiview.export("~/out", "~/path.txt")
    equiview.export(equiview.Scene.load("~/out"), "~draft.txt")
    assert {path.name for path in tmp_path.iterdir()} == {"home", "~draft.txt"}
    assert (tmp_path / "home/path.txt").read_text() == (tmp_path / "~draft.txt").read_text()


def test_a_tall_photo_keeps_its_top_and_bottom(result):
    report = json.loads((result / "report.json").read_text())
    (name,) = (photo["name"] for photo in report["photos"] if photo["source"] == NAMES[2])
    image = np.asarray(Image.open(result / "images" / name))
    assert [tuple(image[row, 110]) for row in (2, -3)] == list(MARKERS)
