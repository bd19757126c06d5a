import pickle
import subprocess
import sys
from dataclasses import astuple, replace

import numpy as np
import pytest

from equiview import Camera, InputError, Scene, View
from equiview.datasets import open_sequences, poses_of
from equiview.formats.nerfstudio import write_transforms
from equiview.geometry import rotation_angles
from equiview.scene import Report, Scale
from tests.datasets import on_disk
from tests.datasets.on_disk import LENS, Shots
from tests.known_capture import save_turned

SHOTS = Shots()
# Each layout's writer, its lens at 64×48, and whether it has poses, depth and metres.
LAYOUTS = {
    "TartanAir": (on_disk.tartanair, Camera.centred(64, 48, 32), True, True, True),
    "ScanNet": (on_disk.scannet, LENS, True, True, True),
    "CO3Dv2": (on_disk.co3d, LENS, True, True, False),
    "RealEstate10K": (on_disk.realestate10k, LENS, True, False, False),
    "Sintel": (on_disk.sintel, LENS, True, True, False),
    "DTU": (on_disk.dtu, LENS, True, True, False),
    "ETH3D": (on_disk.eth3d, LENS, True, True, True),
    "7-Scenes": (on_disk.seven_scenes, Camera(64, 48, 52.5, 52.5, 32.05, 24.05), True, True, True),
    "NRGBD": (on_disk.nrgbd, Camera(64, 48, 55.425626, 55.425626, 32.05, 24.05), True, True, True),
    "KITTI": (on_disk.kitti, None, False, True, True),
    "Bonn": (on_disk.bonn, None, False, True, True),
    "NYU-v2": (on_disk.nyu, None, False, True, True),
    "TUM-dynamics": (on_disk.tum_dynamics, None, True, False, True),
    "ScanNet-90": (on_disk.scannet_90, None, True, False, True),
    "truth folder": (on_disk.truth_folder, LENS, True, True, False),
}


def read_all(path, split=None):
    return [[(f.image, f.camera, f.depth, f.mask) for f in s.frames] for s in open_sequences(path, split)]


@pytest.mark.parametrize("dataset", LAYOUTS)
def test_each_layout_gives_what_was_written(tmp_path, dataset):
    write, lens, posed, deep, metric = LAYOUTS[dataset]
    write(tmp_path, SHOTS)
    (sequence,) = pickle.loads(pickle.dumps(open_sequences(tmp_path, "test")))
    assert (sequence.dataset, sequence.metric) == (dataset, metric)
    frames = pickle.loads(pickle.dumps(sequence.frames))
    np.testing.assert_allclose(poses_of(frames), SHOTS.poses * (1 if posed else np.nan), atol=1e-9)
    for frame, (_, image, depth, _) in zip(frames, SHOTS, strict=True):
        np.testing.assert_allclose(frame.image.astype(int), image, atol=3)
        assert astuple(frame.camera) == pytest.approx(astuple(lens)) if lens else frame.camera is None
        if deep:
            assert frame.depth.dtype == np.float32
            np.testing.assert_allclose(frame.depth, depth, atol=0.002)
        else:
            assert frame.depth is None


@pytest.mark.parametrize("dataset", LAYOUTS)
def test_any_damaged_file_is_named(tmp_path, dataset):
    LAYOUTS[dataset][0](tmp_path, Shots(SHOTS.poses[:1], SHOTS.images[:1], SHOTS.depths[:1]))
    for path in [path for path in tmp_path.rglob("*") if path.is_file()]:
        whole = path.read_bytes()
        path.write_bytes(b"damaged")
        with pytest.raises(InputError, match=path.name):
            read_all(tmp_path)
        path.write_bytes(whole)


def test_splits_and_parts_of_a_data_set(tmp_path):
    for scene in ("scene0660_00", "scene0661_00"):
        on_disk.scannet(tmp_path / "scannet", SHOTS, scene)
    for split in ("train", "test"):
        on_disk.co3d(tmp_path / "co3d", SHOTS, split)
    for number in (1, 3):
        on_disk.seven_scenes(tmp_path / "7", SHOTS, number)

    def names(path, split):
        return [sequence.name for sequence in open_sequences(tmp_path / path, split)]

    assert names("", "train") == ["7/chess/seq-01", "co3d/apple/1_train", "scannet/scene0660_00"]
    assert names("", "test") == ["7/chess/seq-03", "co3d/apple/1_test", "scannet/scene0661_00"]
    assert len(names("", None)) == 6
    assert names("co3d/apple", "test") == ["apple/1_test"]
    assert names("scannet/scene0660_00", "test") == ["scene0660_00"]


def test_what_a_trainer_needs(tmp_path):
    for write in (on_disk.co3d, on_disk.tartanair, on_disk.scannet):
        write(tmp_path, SHOTS)
    np.savetxt(tmp_path / "scene0700_00/pose/4.txt", np.full((4, 4), -np.inf))
    co3d, tartanair, scannet = open_sequences(tmp_path)
    assert [(s.reach, s.clean_depth) for s in (co3d, tartanair, scannet)] == [(None, False), (3, True), (30, True)]
    np.testing.assert_array_equal(co3d.frames[0].mask, SHOTS.depths[0] > 2.5)
    assert [frame.name for frame in scannet.frames[3:5]] == ["3.jpg", "5.jpg"]


def test_the_dtu_mask_is_eroded(tmp_path):
    on_disk.dtu(tmp_path, SHOTS)
    mask = np.zeros((96, 128), np.uint8)
    mask[20:60, 40:100] = 255
    on_disk.picture(tmp_path / "scan1/binary_masks/00000000.png", mask)
    assert np.count_nonzero(open_sequences(tmp_path)[0].frames[0].depth) == (20 - 9) * (30 - 9)


def test_a_result_is_read_as_itself_or_by_either_of_its_models(tmp_path):
    lens = Camera.centred(64, 48, 60)
    views = [replace(View.from_image(f"{n}.png", lens, pose, image), depth=depth) for n, image, depth, pose in SHOTS]
    report = Report(scale=Scale("gps", "metres"))
    Scene(views, np.eye(3), np.zeros((3, 3), np.uint8), report=report).save(tmp_path / "out")
    kinds = {"": "result", "out/sparse/0": "COLMAP", "out/sparse/0/images.bin": "COLMAP"}
    for path, dataset in (kinds | {"out/transforms.json": "transforms.json"}).items():
        (sequence,) = open_sequences(tmp_path / path)
        frame = pickle.loads(pickle.dumps(sequence.frames[10]))
        assert (sequence.dataset, sequence.metric, frame.camera) == (dataset, dataset == "result", lens)
        np.testing.assert_allclose(poses_of(sequence.frames), SHOTS.poses, atol=1e-9)
        np.testing.assert_array_equal(frame.image, SHOTS.images[10])
        assert dataset == "transforms.json" or np.allclose(frame.depth, SHOTS.depths[10])


def test_another_tools_camera_turns_with_its_photo(tmp_path):
    save_turned(tmp_path / "a.jpg", SHOTS.images[0], 6)
    stored = Camera.centred(48, 64, 60)
    write_transforms(tmp_path / "transforms.json", [("a.jpg", stored, np.eye(4))], None, "")
    (frame,) = open_sequences(tmp_path)[0].frames
    assert frame.camera == Camera.centred(64, 48, 60)
    assert rotation_angles(frame.world_from_camera[:3, :3]) == pytest.approx(np.pi / 2)


def test_a_trajectory_as_people_save_it(tmp_path):
    path = tmp_path / "path.txt"
    path.write_bytes(b"\xef\xbb\xbf# poses\r\n\r\n2.5\t1 2  3 0 0 0 1 # last\r\n 1e0 0 0 0 0 0 1 0 \r\n\r\n")
    first, second = open_sequences(path)[0].frames
    assert (first.time, second.time, second.world_from_camera[:3, 3].tolist()) == (1, 2.5, [1, 2, 3])


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no poses"),
        ("0 0 0 0 0 0 0 1\n1 0 0 0 0 0 1", "line 2 has 7 numbers, not 8"),
        ("0 0,5 0 0 0 0 0 1", "line 1.*0,5"),
        ("0 0 0 0 0 0 0 2", "pose 1 is not"),
        ("0 nan 0 0 0 0 0 1", "pose 1 is not"),
    ],
)
def test_a_wrong_trajectory_is_refused(tmp_path, text, cause):
    (tmp_path / "path.txt").write_text(text)
    with pytest.raises(InputError, match=cause):
        read_all(tmp_path / "path.txt")


def test_missing_data_is_refused(tmp_path):
    for path, cause in ((tmp_path / "nothing", "does not exist"), (tmp_path, "found no data")):
        with pytest.raises(InputError, match=cause):
            open_sequences(path)
    on_disk.tartanair(tmp_path, SHOTS)
    next(tmp_path.rglob("000004_left.png")).unlink()
    with pytest.raises(InputError, match="11 entries for 10 images"):
        read_all(tmp_path)


def test_a_locked_subfolder_is_named_and_skipped(tmp_path, monkeypatch, caplog):
    on_disk.truth_folder(tmp_path / "open", SHOTS)
    (tmp_path / "private").mkdir()
    monkeypatch.setattr("os.access", lambda path, _: path.name != "private")  # Nothing is locked to root.
    assert [sequence.name for sequence in open_sequences(tmp_path)] == ["open"]
    assert "private" in caplog.text


def test_reading_and_scoring_need_no_torch(tmp_path):
    on_disk.truth_folder(tmp_path, SHOTS)
    code = "import sys, equiview; sys.modules['torch'] = None; print(equiview.evaluate(*sys.argv[1:])['auc@5'])"
    assert subprocess.check_output([sys.executable, "-c", code, tmp_path, tmp_path], text=True).strip() == "100.0"
