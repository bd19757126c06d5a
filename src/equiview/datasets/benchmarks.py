"""The data sets of the π³ paper's tables, as its evaluation lays them out."""

import json
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np

from equiview.arrays import Floats
from equiview.datasets import files
from equiview.datasets.sequence import Frame, Sequence, Split
from equiview.errors import InputError
from equiview.formats.named_arrays import read_arrays

_SINTEL_TESTS = {"alley_2", "ambush_4", "ambush_5", "ambush_6", "cave_2", "cave_4", "market_2", "market_5", "market_6"}
_SINTEL_TESTS |= {"shaman_3", "sleeping_1", "sleeping_2", "temple_2", "temple_3"}
_SINTEL_TAG = np.float32(202021.25).astype("<f4").tobytes()
_DTU_TESTS = {1, 4, 9, 10, 11, 12, 13, 15, 23, 24, 29, 32, 33, 34, 48, 49, 62, 75, 77, 110, 114, 118}
_BONN_TESTS = {"balloon2", "crowd2", "crowd3", "person_tracking2", "synchronous"}
_FLIP_Y_AND_Z = np.diag([1.0, -1.0, -1.0, 1.0])
_KINECT_FAR = 10.0005  # Depths up to 10 m count, in whole millimetres.


def realestate10k(folder: Path, name: str) -> Iterator[Sequence]:
    if (folder / "annotations.json").exists() and (folder / "images").is_dir():
        yield Sequence("RealEstate10K", name, partial(_realestate10k_frames, folder))


def _realestate10k_frames(folder: Path) -> list[Frame]:
    with files.reading(path := folder / "annotations.json"):
        return [
            Frame(
                (image := folder.parent / row["filepath"]).name,
                image,
                files.rigid(row["extrinsics"], inverse=True),
                partial(files.pinhole, np.reshape(row["intrinsics"], (3, 3)).astype(float)),
            )
            for row in sorted(json.loads(path.read_bytes()), key=lambda row: int(row["idx"]))
        ]


def sintel(folder: Path, name: str) -> Iterator[Sequence]:
    if folder.parent.name == "final" and (folder.parents[1] / "camdata_left" / folder.name).is_dir():
        split = _split(folder.name in _SINTEL_TESTS)
        yield Sequence("Sintel", name, partial(_each, folder, ".png", _sintel_frame), clean_depth=True, split=split)


def _sintel_frame(image: Path) -> Frame:
    root, stem = image.parents[2], f"{image.parent.name}/{image.stem}"
    with files.reading(path := root / "camdata_left" / f"{stem}.cam"):
        numbers = np.frombuffer(_after_tag(path), "<f8", 21)
        pose, lens = files.rigid(numbers[9:], inverse=True), partial(files.pinhole, numbers[:9].reshape(3, 3), origin=0)
    return Frame(image.name, image, pose, lens, partial(_sintel_depth, root / "depth" / f"{stem}.dpt"))


def _sintel_depth(path: Path) -> Floats:
    with files.reading(path):
        width, height = np.frombuffer(data := _after_tag(path), "<i4", 2)
        return files.known_depth(np.frombuffer(data, "<f4", offset=8).reshape(height, width), far=70)


def _after_tag(path: Path) -> bytes:
    if not (data := path.read_bytes()).startswith(_SINTEL_TAG):
        raise ValueError("it does not begin with Sintel's tag")
    return data[len(_SINTEL_TAG) :]


def dtu(folder: Path, name: str) -> Iterator[Sequence]:
    if (folder / "cams").is_dir() and (folder / "binary_masks").is_dir():
        split = _split(folder.name in {f"scan{number}" for number in _DTU_TESTS})
        frames = partial(_each, folder / "images", ".jpg", _dtu_frame)
        yield Sequence("DTU", name, frames, clean_depth=True, split=split)


def _dtu_frame(image: Path) -> Frame:
    """Lengths stay in millimetres. The intrinsics are those of the depth map."""
    scan, stem = image.parents[1], image.stem
    with files.reading(path := scan / "cams" / f"{stem}_cam.txt"):
        words = path.read_text("utf-8-sig").lower().split()
        if words[:1] + words[17:18] != ["extrinsic", "intrinsic"]:
            raise ValueError('expected "extrinsic" and 16 numbers, then "intrinsic" and 9')
        pose, matrix = files.rigid(words[1:17], inverse=True), np.array(words[18:27], float).reshape(3, 3)
    with files.reading(depth := scan / "depths" / f"{stem}.npy"):
        height, width = np.load(depth, mmap_mode="r", allow_pickle=False).shape[:2]
    with files.reading(path):
        lens = files.pinhole(matrix, width, height, origin=0).resized
    return Frame(image.name, image, pose, lens, partial(_dtu_depth, depth, scan / "binary_masks" / f"{stem}.png"))


def _dtu_depth(path: Path, mask_path: Path) -> Floats:
    import cv2

    depth, mask = files.npy_depth(path), files.read_mask(mask_path, 0.5).view(np.uint8)
    resized = cv2.resize(mask, depth.shape[::-1], interpolation=cv2.INTER_NEAREST)
    return depth * cv2.erode(resized, np.ones((10, 10), np.uint8))


def eth3d(folder: Path, name: str) -> Iterator[Sequence]:
    if (folder / "custom_undistorted_cam").is_dir():
        frames = partial(_each, folder / "images" / "custom_undistorted", ".jpg", _eth3d_frame)
        yield Sequence("ETH3D", name, frames, metric=True, clean_depth=True)


def _eth3d_frame(image: Path) -> Frame:
    scene = image.parents[2]
    with files.reading(path := scene / "custom_undistorted_cam" / f"{image.stem}.npz"):
        arrays, _ = read_arrays(path, ("intrinsics", "extrinsics"))
        pose = files.rigid(arrays["extrinsics"], inverse=True)
        lens = partial(files.pinhole, arrays["intrinsics"].reshape(3, 3), origin=0)
    depth = scene / "ground_truth_depth" / "custom_undistorted" / image.name
    return Frame(image.name, image, pose, lens, partial(_eth3d_depth, depth, image))


def _eth3d_depth(path: Path, image: Path) -> Floats:
    """Despite its suffix, the file holds bare floats, as many as the image has pixels."""
    width, height = Frame(image.name, image).photo.size()
    with files.reading(path):
        return files.known_depth(np.fromfile(path, "<f4").reshape(height, width))


def seven_scenes(folder: Path, name: str) -> Iterator[Sequence]:
    if (folder / "frame-000000.pose.txt").exists():
        split = None
        if (path := folder.parent / "TestSplit.txt").exists():
            with files.reading(path):
                numbers = [int(word.removeprefix("sequence")) for word in path.read_text("utf-8-sig").lower().split()]
            split = _split(folder.name in {f"seq-{number:02}" for number in numbers})
        frames = partial(_each, folder, ".color.png", _seven_scenes_frame)
        yield Sequence("7-Scenes", name, frames, metric=True, reach=30, split=split)


def _seven_scenes_frame(image: Path) -> Frame:
    stem = image.name.partition(".")[0]
    depth = partial(files.png_depth, image.with_name(f"{stem}.depth.proj.png"), 1e-3, _KINECT_FAR)
    return Frame(image.name, image, files.read_pose(image.with_name(f"{stem}.pose.txt")), files.vga(525).resized, depth)


def nrgbd(folder: Path, name: str) -> Iterator[Sequence]:
    if (folder / "poses.txt").exists() and (folder / "images" / "img0.png").exists():
        yield Sequence("NRGBD", name, partial(_nrgbd_frames, folder), metric=True, clean_depth=True, reach=30)


def _nrgbd_frames(folder: Path) -> list[Frame]:
    with files.reading(path := folder / "poses.txt"):
        poses = [files.rigid(matrix @ _FLIP_Y_AND_Z) for matrix in files.read_rows(path, 4).reshape(-1, 4, 4)]
    lens = files.vga(320 * np.sqrt(3)).resized  # 60° wide.
    frames = []
    for image, pose in files.paired(files.listed(folder / "images", ".png"), poses, path):
        depth = partial(files.png_depth, folder / "depth" / image.name.replace("img", "depth"), 1e-3, _KINECT_FAR)
        frames.append(Frame(image.name, image, pose, lens, depth))
    return frames


def trajectories(folder: Path, name: str) -> Iterator[Sequence]:
    """The excerpts of 90 frames, which have poses and nothing else."""
    for dataset, path in (("TUM-dynamics", folder / "groundtruth_90.txt"), ("ScanNet-90", folder / "pose_90.txt")):
        if path.exists():
            yield Sequence(dataset, name, partial(_posed_frames, path), metric=True)


def _posed_frames(path: Path) -> list[Frame]:
    with files.reading(path):
        if path.name == "pose_90.txt":
            images = files.listed(path.with_name("color_90"), ".jpg")
            poses = [files.rigid(row) for row in files.read_rows(path, 12, 16)]
        else:
            images, poses = files.listed(path.with_name("rgb_90"), ".png"), list(files.read_trajectory(path)[1])
    return [Frame(image.name, image, pose) for image, pose in files.paired(images, poses, path)]


def depth_sets(folder: Path, name: str) -> Iterator[Sequence]:
    """The data sets that have depth and nothing else."""
    if folder.parent.name == "image_gathered":
        depths = folder.parents[1] / "groundtruth_depth_gathered" / folder.name
        frames = partial(_depth_frames, folder, depths, ".png", partial(files.png_depth, unit=1 / 256))
        yield Sequence("KITTI", name, frames, metric=True)
    elif (folder / "rgb_110").is_dir():
        read = partial(files.png_depth, unit=1 / 5000)
        frames = partial(_depth_frames, folder / "rgb_110", folder / "depth_110", ".png", read)
        yield Sequence("Bonn", name, frames, metric=True, split=_split(folder.name[len("rgbd_bonn_") :] in _BONN_TESTS))
    elif (folder / "nyu_images").is_dir():
        frames = partial(_depth_frames, folder / "nyu_images", folder / "nyu_depths", ".npy", files.npy_depth)
        yield Sequence("NYU-v2", name, frames, metric=True)


def _depth_frames(images: Path, depths: Path, suffix: str, read: Callable[[Path], Floats]) -> list[Frame]:
    pairs = files.paired(files.listed(images, ".png"), files.listed(depths, suffix), depths)
    return [Frame(image.name, image, read_depth=partial(read, depth)) for image, depth in pairs]


def _each(folder: Path, suffix: str, read: Callable[[Path], Frame]) -> list[Frame]:
    if not (images := files.listed(folder, suffix)):
        raise InputError(f"{folder} holds no images named *{suffix}")
    return [read(image) for image in images]


def _split(tested: bool) -> Split:
    return "test" if tested else "train"
