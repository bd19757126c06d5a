import os

import numpy as np
import pytest
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base
from PIL.TiffImagePlugin import IFDRational

from equiview import InputError
from equiview.capture import limits, read_capture
from tests.known_capture import save_turned
from tests.shared_data import shared

NOISE = np.random.default_rng(0).integers(256, size=(120, 160, 3), dtype=np.uint8)


def write(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        Image.fromarray(NOISE).save(folder / name, "JPEG")


def names(inputs, **options):
    return [photo.name for photo in read_capture(inputs, **options).photos]


def tags(model="Phone", gps=None, **details):
    exif = Image.Exif()
    exif[Base.Model] = model
    exif.get_ifd(IFD.Exif).update({Base[name]: value for name, value in details.items()})
    exif.get_ifd(IFD.GPSInfo).update({GPS[f"GPS{name}"]: value for name, value in (gps or {}).items()})
    return exif


def test_a_folder_gives_its_photos_in_natural_order_and_nothing_else(tmp_path):
    write(tmp_path, "10.jpg", "2.JPG", "IMG (2).Jpeg", "données 写真.jpg", "._2.JPG", ".cache/a.jpg", "masks/2.png")
    write(tmp_path, "out/images/2.jpg", "cut/2.png", "$RECYCLE.BIN/old.jpg")
    for other in ("notes.txt", "Thumbs.db", "10.MOV", "10.dng", "out/report.json", "out/preview.png"):
        (tmp_path / other).write_text("{}")
    (tmp_path / "loop").symlink_to(tmp_path)
    capture = read_capture(tmp_path, [tmp_path / "cut"])
    assert [photo.name for photo in capture.photos] == ["2.JPG", "10.jpg", "données 写真.jpg", "IMG (2).Jpeg"]
    assert not capture.skipped


def test_equal_names_keep_their_folders_and_a_file_counts_once(tmp_path):
    write(tmp_path, "left/a.jpg", "right/a.jpg", "right/b.jpg")
    assert names([tmp_path / "right/b.jpg", str(tmp_path)]) == ["b.jpg", "left/a.jpg", "right/a.jpg"]


def test_a_data_set_stands_for_its_images(tmp_path):
    write(tmp_path, "images/a.jpg", "images/b.jpg", "preview.png", "normals/a.png")
    assert names(tmp_path) == ["a.jpg", "b.jpg"]


def test_damaged_files_are_named_and_the_rest_go_on(tmp_path):
    write(tmp_path, "good.jpg")
    whole = (tmp_path / "good.jpg").read_bytes()
    for name, content in {"cut.jpg": whole[:3000], "empty.png": b"", "text.mp4": b"hello", "raw.cr2": whole}.items():
        (tmp_path / name).write_bytes(content)
    (tmp_path / "gone.jpg").symlink_to("nowhere")
    Image.new("RGB", (16, 16)).save(tmp_path / "icon.png")
    capture = read_capture(tmp_path)
    assert [photo.name for photo in capture.photos] == ["good.jpg"]
    causes = {"cut.jpg": "damaged", "empty.png": "damaged", "text.mp4": "not a video", "raw.cr2": "RAW"}
    causes |= {"gone.jpg": "No such file", "icon.png": "too small"}
    assert {name: causes[name] in reason for name, reason in capture.skipped} == dict.fromkeys(causes, True)


def test_a_locked_folder_is_named_and_another_programs_report_hides_nothing(tmp_path, monkeypatch):
    write(tmp_path, "locked/a.jpg", "flight/b.jpg")
    (tmp_path / "flight/report.json").write_text("{}")
    monkeypatch.setattr(os, "access", lambda path, mode: path.name != "locked")  # Nothing is locked to root.
    capture = read_capture(tmp_path)
    assert ([photo.name for photo in capture.photos], capture.skipped[0].name) == (["b.jpg"], "locked")


@pytest.mark.filterwarnings("ignore::UserWarning")
@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp"])
def test_corrupt_headers_give_a_photo_or_a_reason(tmp_path, suffix):
    exif = tags(
        FocalLength=4.0, FocalLengthIn35mmFilm=28, gps={"Latitude": (1.0, 2.0, 3.0), "Longitude": (4.0, 5.0, 6.0)}
    )
    whole = np.fromfile(save_turned(tmp_path / f"a{suffix}", NOISE[:40, :48], 6, exif), np.uint8)
    rng = np.random.default_rng(0)
    for _ in range(60):
        corrupt = whole.copy()
        corrupt[rng.integers(-250, 250, size=3)] = rng.integers(256, size=3)
        corrupt.tofile(tmp_path / f"a{suffix}")
        try:
            capture = read_capture(tmp_path)
        except InputError as error:
            assert "megapixels" in str(error)
        else:
            assert capture.skipped or capture.photos[0].rgb().shape[1::-1] == capture.photos[0].size()


def test_missing_input_and_too_many_photos_are_refused(tmp_path, monkeypatch):
    with pytest.raises(InputError, match="nowhere: No such file"):
        read_capture(tmp_path / "nowhere")
    monkeypatch.setattr(limits, "MAX_PHOTOS", 2)
    with pytest.raises(InputError, match="3 photos are more than the limit of 2"):
        read_capture([NOISE] * 3)


def test_lenses_group_by_camera_and_zoom_across_portrait_and_landscape(tmp_path):
    save_turned(tmp_path / "0.jpg", NOISE, 1, tags(FocalLengthIn35mmFilm=28))
    save_turned(tmp_path / "1.jpg", NOISE.swapaxes(0, 1), 6, tags(FocalLengthIn35mmFilm=28))
    save_turned(tmp_path / "2.jpg", NOISE, 1, tags(FocalLengthIn35mmFilm=50))
    save_turned(tmp_path / "3.jpg", NOISE, 1, tags("Other", FocalLengthIn35mmFilm=28))
    write(tmp_path, "4.jpg", "5.jpg")
    photos = read_capture(tmp_path).photos
    lenses = [photo.lens for photo in photos]
    assert [lenses.index(lens) for lens in lenses] == [0, 0, 2, 3, 4, 4]
    assert [photo.lens_named for photo in photos] == [True] * 4 + [False] * 2
    assert photos[0].focal == photos[1].focal == pytest.approx(28 / 43.27 * 200, rel=1e-3)


@pytest.mark.parametrize(
    ("details", "focal"),
    [
        ({"FocalLength": 50.0, "FocalPlaneXResolution": 6000 / 36 * 25.4, "ExifImageWidth": 6000}, 50 / 36 * 160),
        ({"FocalLength": 50.0, "FocalPlaneXResolution": 6000 / 36 * 25.4, "ExifImageWidth": 160}, None),
        ({"FocalLength": IFDRational(0, 0), "FocalLengthIn35mmFilm": 0}, None),
        ({"FocalLength": 4.0}, None),
    ],
)
def test_focal_length_from_the_sensor_only_when_the_tags_add_up(tmp_path, details, focal):
    (photo,) = read_capture(save_turned(tmp_path / "a.jpg", NOISE, 1, tags(**details))).photos
    assert photo.focal == pytest.approx(focal)


def test_gps_in_the_south_west_and_without_a_fix(tmp_path):
    place = {"Latitude": (33.0, 30.0, 0.0), "LatitudeRef": "S", "Longitude": (70.0, 15.0, 36.0), "LongitudeRef": "W"}
    save_turned(tmp_path / "a.jpg", NOISE, 1, tags(gps=place | {"Altitude": 12.5, "AltitudeRef": b"\x01"}))
    save_turned(tmp_path / "b.jpg", NOISE, 1, tags(gps={"Latitude": (0.0,) * 3, "Longitude": (0.0,) * 3}))
    first, second = read_capture(tmp_path).photos
    assert first.gps == pytest.approx((-33.5, -70.26, -12.5))
    assert second.gps is None


def test_real_phone_photos_share_one_lens():
    photos = read_capture(shared("data/wild/iphone-monstree")).photos
    assert {photo.size() for photo in photos} == {(1200, 1600), (1600, 1200)}
    assert len({photo.lens for photo in photos}) == 1
    assert all(photo.gps and 1200 < photo.focal < 1400 for photo in photos)
