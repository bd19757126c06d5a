import json
from dataclasses import replace

import numpy as np
import pycolmap
import pytest
from PIL import Image

from equiview import Camera, InputError, Scene
from equiview.capture import Photo, read_capture
from equiview.scene.names import export_names
from tests.known_capture import known, save_turned

IDEAL = Camera.centred(160, 120, 150)


def files(folder):
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def dense():
    scene, rng = known().scene(), np.random.default_rng(0)
    views = [replace(v, depth=rng.random((30, 40), np.float32), confidence=rng.random((30, 40))) for v in scene.views]
    return replace(
        scene, views=views, normals=rng.normal(size=scene.points.shape), confidence=rng.random(len(scene.points))
    )


def test_a_scene_loads_as_it_was_saved(tmp_path, dense):
    dense.save(tmp_path / "out")
    loaded = Scene.load(tmp_path / "out")
    for found, saved in zip(loaded.views, dense.views, strict=True):
        assert (found.name, found.camera, found.mask) == (saved.name, saved.camera, None)
        np.testing.assert_array_equal(found.image, saved.image)
        np.testing.assert_array_equal(found.depth, saved.depth)
        np.testing.assert_allclose(found.confidence, saved.confidence, atol=1 / 500)
    for name in ("world_from_camera", "points", "colors", "normals", "confidence"):
        np.testing.assert_allclose(getattr(loaded, name), getattr(dense, name), atol=1e-6)
    assert replace(loaded.report, timings={}) == dense.report
    assert len(loaded.sparse.tracks) == len(dense.sparse.tracks)


def test_saving_twice_gives_the_same_files(tmp_path, dense):
    for name in "ab":
        dense.save(tmp_path / name)
        (tmp_path / name / "report.json").unlink()  # It holds timings.
    assert files(tmp_path / "a") == files(tmp_path / "b")


def test_colmap_finds_pinholes_and_points_on_their_colours(tmp_path):
    known().scene().save(tmp_path / "out")
    model = pycolmap.Reconstruction(tmp_path / "out/sparse/0")
    frames = json.loads((tmp_path / "out/transforms.json").read_text())["frames"]
    for image in model.images.values():
        pixels, camera = np.asarray(Image.open(tmp_path / "out/images" / image.name)), image.camera
        assert camera.model.name == "PINHOLE"
        assert tuple(2 * camera.params[2:]) == (camera.width, camera.height) == pixels.shape[1::-1]
        seen = [(point.xy, model.points3D[point.point3D_id]) for point in image.points2D]
        assert max(np.linalg.norm(image.project_point(point.xyz) - xy) for xy, point in seen) < 1e-5
        assert np.median([np.abs(pixels[int(y), int(x)] - point.color.astype(int)) for (x, y), point in seen]) < 8
        looking = -np.array(frames[image.image_id - 1]["transform_matrix"])[:3, 2]
        np.testing.assert_allclose(looking, image.viewing_direction(), atol=1e-9)


@pytest.mark.parametrize(("tag", "progressive"), [(1, False), (1, True), (6, False)])
def test_exports_hold_no_tags_and_no_paths(tmp_path, tag, progressive):
    truth, exif = known(IDEAL, 3), Image.Exif()
    exif[315] = "secret artist"
    for index, image in enumerate(truth.images):
        path = save_turned(tmp_path / f"{index}.jpg", image, tag, exif)
        Image.open(path).copy().save(path, exif=exif, comment="secret", xmp=b"secret", progressive=progressive)
        path.write_bytes(path.read_bytes() + b"secret appended video")
    photos = read_capture(tmp_path).photos
    truth.scene(photos).save(tmp_path / "out")
    assert not any(b"secret" in data or tmp_path.name.encode() in data for data in files(tmp_path / "out").values())
    exported = Image.open(tmp_path / "out/images/0.jpg")
    assert not exported.getexif()
    assert np.abs(np.asarray(exported, int) - photos[0].rgb()).mean() <= (0 if tag == 1 else 2)


def test_masks_are_warped_like_the_images_and_written_for_all_views(tmp_path):
    photos, image = known().photos(), known().images[0].copy()
    image[40:90, 150:220] = (255, 0, 255)
    alpha = np.where((image == (255, 0, 255)).all(-1), 0, 255).astype(np.uint8)
    known().scene([Photo.from_array("view0.png", np.dstack([image, alpha])), *photos[1:]]).save(tmp_path / "out")
    first, second, *_ = Scene.load(tmp_path / "out").views
    distance = np.abs(first.image.astype(int) - (255, 0, 255)).sum(-1)
    assert distance[first.mask].min() > 50
    assert np.mean(distance[~first.mask] < 50) > 0.94
    assert second.mask.all()


def test_names_are_safe_distinct_and_kept_where_possible():
    names = ["a.JPG", "A.png", "IMG (2).jpeg", "IMG_(2).jpg", "café.heic", "写真.jpg", "画像.jpg", "../../x.tif", "0"]
    exported = [
        "a-2.JPG",
        "A.png",
        "IMG_(2)-2.jpeg",
        "IMG_(2).jpg",
        "cafe.jpg",
        "_.jpg",
        "_-2.jpg",
        "_._.._x.png",
        "0.png",
    ]
    assert export_names(names) == export_names(exported) == exported
    assert export_names(names[::-1]) == exported[::-1]


def test_no_name_writes_outside_the_folder(tmp_path):
    scene = known().scene()
    replace(scene, views=[replace(view, name="../../escape.png") for view in scene.views]).save(tmp_path / "a/out")
    assert all(name.startswith("a/out/") for name in files(tmp_path))
    assert len(Scene.load(tmp_path / "a/out").views) == 6


def test_a_scene_never_replaces_its_own_photos(tmp_path):
    known().scene().save(tmp_path / "out")
    with pytest.raises(InputError, match="holds the input"):
        Scene.load(tmp_path / "out").save(tmp_path / "out", overwrite=True)


def test_loading_needs_only_images_and_a_model(tmp_path):
    with pytest.raises(InputError, match="not a result folder"):
        Scene.load(tmp_path)
    known().scene().save(tmp_path / "out")
    for name in ("report.json", "points.ply"):
        (tmp_path / "out" / name).unlink()
    np.testing.assert_array_equal(Scene.load(tmp_path / "out").points, known().scene().points)


@pytest.mark.parametrize(("tag", "camera_sees"), [(6, "stored"), (3, "stored"), (6, "upright")])
def test_another_tools_images_match_their_cameras_whatever_their_tags(tmp_path, tag, camera_sees):
    scene = known().scene()
    scene.save(tmp_path / "out")
    image = scene.views[0].image
    upright = image if camera_sees == "upright" else np.rot90(image, {6: -1, 3: 2}[tag])
    save_turned(tmp_path / "out/images/view0.png", upright, tag)
    np.testing.assert_array_equal(Scene.load(tmp_path / "out").views[0].image, image)
