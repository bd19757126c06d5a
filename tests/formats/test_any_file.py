"""What holds for all our readers, on random contents and under random damage."""

import io
from dataclasses import astuple

import numpy as np
import pycolmap
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from scipy.io import savemat

from equiview import InputError, Tracks
from equiview.formats import colmap
from equiview.formats.depth import read_confidence, read_depth, write_confidence, write_depth
from equiview.formats.jpeg import without_metadata
from equiview.formats.named_arrays import read_arrays
from equiview.formats.nerfstudio import read_transforms, write_transforms
from equiview.formats.ply import read_ply, write_ply
from equiview.formats.table import Columns, read_table, write_table
from tests.chance import camera, poses, rngs, seeded

names = st.lists(st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1), min_size=1, max_size=4)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    return tmp_path_factory.mktemp("files")


def random_model(rng, names):
    images = [colmap.Image(f"{name}.jpg", camera(rng), poses(rng)) for name in names]
    points = rng.normal(size=(rng.integers(6), 3))
    view, point = np.nonzero(rng.random((len(images), len(points))) < 0.6)
    tracks = Tracks(view, point, rng.uniform(0, 40, (len(view), 2)))
    return colmap.Model(images, points, rng.integers(256, size=points.shape, dtype=np.uint8), tracks)


def write_model(folder, model):
    """As binary by us, and as text by COLMAP."""
    colmap.write_model(folder / "binary", model, np.zeros(len(model.tracks)))
    (folder / "text").mkdir(exist_ok=True)
    pycolmap.Reconstruction(folder / "binary").write_text(folder / "text")


def assert_same_images(found, written):
    for (name, lens, pose), image in zip(found, written, strict=True):
        assert (name, astuple(lens)) == (image.name, pytest.approx(astuple(image.camera)))
        np.testing.assert_allclose(pose, image.world_from_camera, atol=1e-8)


@seeded
@given(rngs, names)
def test_any_model_reads_back_in_every_format(folder, rng, names):
    model = random_model(rng, names)
    write_model(folder, model)
    for found in (colmap.read_model(folder / "binary"), colmap.read_model(folder / "text")):
        assert_same_images(found.images, model.images)
        np.testing.assert_equal(astuple(found)[1:], astuple(model)[1:])
    write_transforms(folder / "transforms.json", model.images, None, "")
    frames = read_transforms(folder / "transforms.json")[:-1]
    assert_same_images([(frame.name, frame.camera(1, 1), frame.world_from_camera) for frame in frames], model.images)


@seeded
@given(rngs, st.binary(max_size=40), st.booleans())
def test_a_jpeg_loses_its_metadata_and_no_pixel(rng, noise, progressive):
    file, secret = io.BytesIO(), b"secret\xff\xd9" + noise
    pixels = rng.integers(256, size=(*rng.integers(1, 60, 2), 3), dtype=np.uint8)
    options = {"progressive": progressive, "restart_marker_blocks": int(rng.integers(3))}
    Image.fromarray(pixels).save(file, "JPEG", comment=secret, xmp=secret, icc_profile=secret, **options)
    stripped = without_metadata(file.getvalue() + secret)
    assert b"secret" not in stripped
    np.testing.assert_array_equal(Image.open(io.BytesIO(stripped)), Image.open(file))


def _read_model(path):
    return colmap.read_model(path.parent)


READERS = {
    **{f"binary/{name}.bin": _read_model for name in ("cameras", "images", "points3D")},
    **{f"text/{name}.txt": _read_model for name in ("cameras", "images", "points3D")},
    "transforms.json": read_transforms,
    "cloud.ply": read_ply,
    "table.csv": lambda path: read_table(path, Columns(["name"], ["x", "y"])),
    **{f"depth.{suffix}": read_depth for suffix in ("npy", "tiff", "png")},
    "confidence.png": read_confidence,
    **{f"arrays.{suffix}": lambda path: read_arrays(path, {"x"}) for suffix in ("npz", "mat")},
}


@pytest.fixture(scope="module")
def samples(tmp_path_factory):
    folder, rng = tmp_path_factory.mktemp("samples"), np.random.default_rng(2)
    model, values = random_model(rng, "abc"), rng.random((4, 2))
    write_model(folder, model)
    write_transforms(folder / "transforms.json", model.images[:1], None, "")
    write_ply(folder / "cloud.ply", model.points, model.colors)
    write_table(folder / "table.csv", ["name", "x", "y"], ["abcd"], values)
    np.save(folder / "depth.npy", values)
    write_depth(folder / "depth.tiff", values)
    Image.fromarray((1000 * values).astype(np.uint16)).save(folder / "depth.png")
    write_confidence(folder / "confidence.png", values)
    np.savez_compressed(folder / "arrays.npz", x=values)
    savemat(folder / "arrays.mat", {"x": values}, do_compression=True)
    return folder


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", READERS)
def test_a_damaged_file_is_read_or_refused_but_crashes_nothing(samples, name):
    path, rng, refusals = samples / name, np.random.default_rng(0), 0
    whole = path.read_bytes()
    READERS[name](path)
    try:
        for _ in range(50):
            start, length = rng.integers(len(whole)), rng.choice([1, 1, 4, len(whole)])
            patch = [b"", rng.bytes(length), b"\xff" * length, b"9" * 400, b"-", b"\0" * length][rng.integers(6)]
            path.write_bytes(whole[:start] + patch + whole[start + length :])
            try:
                READERS[name](path)
            except InputError as error:
                assert str(path.parent) in str(error)
                refusals += 1
    finally:
        path.write_bytes(whole)
    assert refusals
