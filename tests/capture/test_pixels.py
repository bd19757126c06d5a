import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from equiview import InputError
from equiview.capture import Photo, read_capture
from tests.known_capture import known, save_turned


@pytest.fixture
def image():
    return known().images[0]


def read(path):
    (photo,) = read_capture(path).photos
    return photo


def difference(a, b):
    return np.abs(a.astype(int) - b).mean()


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp", ".jpg"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_every_orientation_tag_gives_the_upright_picture(tmp_path, image, tag, suffix):
    photo = read(save_turned(tmp_path / f"a{suffix}", image, tag))
    assert (photo.height, photo.width) == image.shape[:2]
    assert difference(photo.rgb(), image) <= (3 if suffix == ".jpg" else 0)
    assert difference(photo.gray(60), Photo.from_array("a", image).gray(60)) < 4


def test_heic_is_turned_once_whatever_its_suffix(tmp_path):
    (tmp_path / "a.jpg").write_bytes(Path(__file__).with_name("turned.heic").read_bytes())
    photo = read(tmp_path / "a.jpg")
    assert (photo.width, photo.height, photo.orientation) == (64, 96, 6)
    assert photo.focal == pytest.approx(74.7, abs=0.1)
    quarters = [[(255, 0, 0), (0, 255, 0)], [(0, 0, 255), (255, 255, 255)]]
    assert difference(photo.rgb()[24::48, 16::32], np.array(quarters)) < 5


@pytest.mark.parametrize("room", [0, 1e6])
def test_heic_is_decoded_only_once_while_there_is_room(monkeypatch, room):
    monkeypatch.setattr("equiview.capture.reading._HELD_PIXELS", room)
    photo = read(path := Path(__file__).with_name("turned.heic"))
    assert photo.source == path and isinstance(photo.content, bytes if room else Path)


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("bits", [10, 12, 16])
def test_deep_samples_are_scaled_and_not_clipped(tmp_path, image, bits, suffix):
    deep = np.rint(image * ((2**bits - 1) / 255)).astype(np.uint16)
    cv2.imwrite(str(tmp_path / f"colour{suffix}"), deep[..., ::-1])
    cv2.imwrite(str(tmp_path / f"grey{suffix}"), deep[..., 1])
    np.testing.assert_array_equal(read(tmp_path / f"colour{suffix}").rgb(), image)
    np.testing.assert_array_equal(read(tmp_path / f"grey{suffix}").gray(), image[..., 1])


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("tag", [3, 6])
def test_deep_samples_are_turned_once(tmp_path, image, suffix, tag):
    photo = read(save_turned(tmp_path / f"a{suffix}", image[..., 1].astype(np.uint16) * 257, tag))
    np.testing.assert_array_equal(photo.gray(), image[..., 1])


def test_twelve_bits_with_alpha(tmp_path, image):
    alpha = np.full(image.shape[:2], 65535)
    alpha[:40] = 0
    cv2.imwrite(str(tmp_path / "a.png"), np.dstack([image[..., ::-1].astype(int) * 16, alpha]).astype(np.uint16))
    photo = read(tmp_path / "a.png")
    assert difference(photo.rgb(), image) < 1
    np.testing.assert_array_equal(photo.mask(), alpha > 0)


@pytest.mark.parametrize(("mode", "suffix"), [("L", ".png"), ("P", ".png"), ("RGBA", ".png"), ("CMYK", ".jpg")])
def test_colour_modes_load_and_opaque_ones_have_no_mask(tmp_path, image, mode, suffix):
    stored = Image.fromarray(image).convert(mode)
    stored.save(tmp_path / f"a{suffix}", quality=98)
    photo = read(tmp_path / f"a{suffix}")
    assert difference(photo.rgb(), np.asarray(stored.convert("RGB"))) < 2
    assert photo.mask() is None


@pytest.mark.parametrize("mode", ["RGBA", "LA", "P"])
def test_transparency_is_a_mask(tmp_path, image, mode):
    opaque = np.ones(image.shape[:2], bool)
    opaque[30:80, 50:] = False
    stored = Image.fromarray(np.dstack([image, opaque * np.uint8(255)]))
    (stored.quantize() if mode == "P" else stored.convert(mode)).save(tmp_path / "a.png")
    np.testing.assert_array_equal(read(tmp_path / "a.png").mask(), opaque)


@pytest.mark.parametrize("max_side", [500, 251, 126, 100])
def test_shrinking_a_jpeg_of_odd_size_keeps_the_field_of_view(tmp_path, max_side):
    y, x = np.mgrid[:667, :1001] + 0.5
    blob = 255 * np.exp(-((x - 900) ** 2 + (y - 580) ** 2) / 800)
    Image.fromarray(blob.astype(np.uint8)).save(tmp_path / "a.jpg", quality=98)
    small = read(tmp_path / "a.jpg").gray(max_side).astype(float)
    y, x = np.indices(small.shape) + 0.5
    centre = [np.average(x, weights=small) * 1001 / small.shape[1], np.average(y, weights=small) * 667 / len(small)]
    np.testing.assert_allclose(centre, (900, 580), atol=0.2)


def test_48_megapixels_give_the_same_picture(tmp_path, image):
    picture = image[:120, :160]
    photo = read(save_turned(tmp_path / "a.jpg", cv2.resize(picture, (8000, 6000), None, 0, 0, cv2.INTER_NEAREST), 3))
    assert photo.size() == (8000, 6000)
    assert difference(photo.rgb(160), picture) < 4


def test_arrays_of_any_usual_kind(image):
    for array in (image, image / 255, image.astype(np.float32), image.astype(np.uint16) * 257):
        np.testing.assert_array_equal(read(array).rgb(), image)
    assert len(read_capture(np.stack([image] * 3)).photos) == len(read_capture([image[..., 0]] * 3).photos) == 3
    with pytest.raises(InputError, match=r"shaped \(height, width\)"):
        read_capture([image.transpose(2, 0, 1)])


def test_pillow_images_give_their_upright_colours(tmp_path, image):
    palette = Image.fromarray(image).quantize()
    np.testing.assert_array_equal(read(palette).rgb(), palette.convert("RGB"))
    with Image.open(save_turned(tmp_path / "a.png", image, 6)) as turned:
        photo = read([turned])
    np.testing.assert_array_equal(photo.rgb(), image)
    assert photo.mask() is None


@pytest.mark.filterwarnings("ignore::PIL.Image.DecompressionBombWarning")
@pytest.mark.parametrize("side", [13_000, 60_000])
def test_too_many_pixels_are_refused_from_the_header(tmp_path, side):
    def chunk(content):
        return struct.pack(">I", len(content) - 4) + content + struct.pack(">I", zlib.crc32(content))

    header = chunk(b"IHDR" + struct.pack(">IIBBBBB", side, side, 8, 2, 0, 0, 0))
    (tmp_path / "huge.png").write_bytes(b"\x89PNG\r\n\x1a\n" + header + chunk(b"IDAT"))
    with pytest.raises(InputError, match=rf"huge\.png has {side**2 // 10**6:,} .* limit of 150 megapixels"):
        read_capture(tmp_path)
