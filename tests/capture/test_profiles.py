import struct

import numpy as np
import pytest
from PIL import Image, ImageCms

from equiview import Camera, Scene, View
from equiview.capture import read_capture

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
XYZ_FROM_P3 = np.array([[0.5151, 0.2920, 0.1571], [0.2412, 0.6922, 0.0666], [-0.0011, 0.0419, 0.7841]])  # At D50.
P3_FROM_SRGB = np.array([[0.8225, 0.1775, 0], [0.0332, 0.9668, 0], [0.0171, 0.0724, 0.9105]])
COLOURS = np.array([[(118,) * 3, (220, 40, 40), (50, 190, 60), (60, 80, 200)]], np.uint8).repeat(32, 0).repeat(32, 1)


def profile(kind, space, connection, tags):
    start, table, body = 132 + 12 * len(tags), b"", b""
    for name, content in tags.items():
        table += name.encode() + struct.pack(">II", start + len(body), len(content))
        body += content + bytes(-len(content) % 4)
    header = struct.pack(">I4xI", start + len(body), 0x02100000) + (kind + space + connection).encode() + SRGB[24:128]
    return header + struct.pack(">I", len(tags)) + table + body


def fixed(values):
    return np.rint(np.multiply(values, 65536)).astype(">i4").tobytes()


def gamma(power):
    return b"curv" + struct.pack(">4xIH", 1, round(256 * power))


LINEAR_GREY = profile("mntr", "GRAY", "XYZ ", {"kTRC": gamma(1)})


def wide_gamut():
    """P3's primaries with a gamma of 2, and `COLOURS` in that space."""
    tags = {f"{name}XYZ": b"XYZ " + bytes(4) + fixed(xyz) for name, xyz in zip("rgb", XYZ_FROM_P3.T, strict=True)}
    light = ((COLOURS / 255 + 0.055) / 1.055) ** 2.4 @ P3_FROM_SRGB.T
    stored = Image.fromarray(np.rint(255 * light**0.5).astype(np.uint8))
    return profile("mntr", "RGB ", "XYZ ", tags | {f"{name}TRC": gamma(2) for name in "rgb"}), stored


def read(path, image, icc_profile):
    image.save(path, icc_profile=icc_profile, quality=98)
    return read_capture(path).photos[0]


@pytest.mark.parametrize(("mode", "suffix"), [("RGB", ".jpg"), ("RGBA", ".png"), ("P", ".png"), ("RGB", ".avif")])
def test_wide_gamut_colours_become_srgb(tmp_path, mode, suffix):
    p3, stored = wide_gamut()
    photo = read(tmp_path / f"a{suffix}", stored.quantize() if mode == "P" else stored.convert(mode), p3)
    np.testing.assert_allclose(photo.rgb()[16, 16::32], COLOURS[16, 16::32], atol=4)
    np.testing.assert_allclose(photo.rgb(64)[8, 8::16], COLOURS[16, 16::32], atol=4)


def test_grey_and_ink_follow_their_profiles(tmp_path):
    np.testing.assert_allclose(read(tmp_path / "a.png", Image.new("L", (32, 32), 55), LINEAR_GREY).rgb(), 128, atol=1)
    ramp, corners = bytes(range(256)), np.tile(np.uint8([0, 128, 128]), (16, 1))
    corners[[0, 8], 0] = 255, 137  # A press whose cyan prints middle grey, and whose other inks print black.
    table = b"mft1" + bytes([0, 0, 0, 0, 4, 3, 2, 0]) + fixed(np.eye(3)) + 4 * ramp + corners.tobytes() + 3 * ramp
    press, ink = profile("prtr", "CMYK", "Lab ", {"A2B0": table}), Image.new("CMYK", (32, 32), (255, 0, 0, 0))
    np.testing.assert_allclose(read(tmp_path / "a.jpg", ink, press).rgb(), 128, atol=2)


@pytest.mark.parametrize("harmless", [SRGB, SRGB[:300], LINEAR_GREY], ids=["sRGB", "cut", "grey"])
def test_srgb_and_unusable_profiles_change_nothing(tmp_path, harmless):
    np.testing.assert_array_equal(read(tmp_path / "a.png", Image.fromarray(COLOURS), harmless).rgb(), COLOURS)


def test_a_saved_jpeg_has_no_profile_and_needs_none(tmp_path):
    p3, stored = wide_gamut()
    photo = read(tmp_path / "a.jpg", stored, p3)
    lens = Camera.centred(photo.width, photo.height, 100)
    view = View("a.jpg", lens, np.eye(4), photo=photo, lens=lens)
    Scene([view], np.eye(3), COLOURS[0, :3]).save(tmp_path / "out")
    with Image.open(tmp_path / "out/images/a.jpg") as saved:
        assert "icc_profile" not in saved.info
        np.testing.assert_allclose(np.asarray(saved)[16, 16::32], COLOURS[16, 16::32], atol=4)
