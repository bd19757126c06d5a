"""Tiny data sets in each documented layout, all holding the same poses and depth."""

import gzip
import json
from dataclasses import dataclass, field

import numpy as np
from PIL import Image
from scipy.spatial.transform import Rotation

from equiview import Camera, synthetic
from equiview.geometry import invert_poses

LENS = Camera(64, 48, 60.0, 61.0, 33.0, 23.5)
K = LENS.matrix
INTEGER_K = K - [[0, 0, 0.5], [0, 0, 0.5], [0, 0, 0]]  # For the sets that count pixel centres from 0.


def _noise(*shape):
    return np.random.default_rng(0).random(shape)


@dataclass(frozen=True)
class Shots:
    """Eleven frames, so that unpadded numbers sort wrongly as text. Depth is 0 in the first row."""

    poses: np.ndarray = field(default_factory=lambda: synthetic.orbit(11, arc=90))
    images: np.ndarray = field(
        default_factory=lambda: np.broadcast_to(np.uint8(255 * _noise(11, 1, 1, 3)), (11, 48, 64, 3))
    )
    depths: np.ndarray = field(default_factory=lambda: (2 + _noise(11, 48, 64)) * (np.arange(48) > 0)[:, None])

    def __iter__(self):
        return ((n, *each) for n, each in enumerate(zip(self.images, self.depths, self.poses, strict=True)))


def at(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    return path


def picture(path, values):
    Image.fromarray(np.ascontiguousarray(values)).save(at(path), quality=95)


def counts(path, depth, per_metre, unknown=0):
    picture(path, np.where(depth > 0, np.rint(depth * per_metre), unknown).astype(np.uint16))


def tum_rows(poses):
    return np.c_[poses[:, :3, 3], Rotation.from_matrix(poses[:, :3, :3]).as_quat()]


def tartanair(root, shots):
    folder = root / "office/office/Easy/P000"
    for n, image, depth, _ in shots:
        picture(folder / f"image_left/{n:06}_left.png", image)
        np.save(at(folder / f"depth_left/{n:06}_left_depth.npy"), np.where(depth > 0, depth, 1e4).astype("f4"))
    np.savetxt(folder / "pose_left.txt", tum_rows(shots.poses)[:, [2, 0, 1, 5, 3, 4, 6]])


def scannet(root, shots, scene="scene0700_00"):
    for n, image, depth, pose in shots:
        picture(root / scene / f"color/{n}.jpg", image)
        counts(root / scene / f"depth/{n}.png", depth, 1000)
        np.savetxt(at(root / scene / f"pose/{n}.txt"), pose)
    matrix = np.eye(4)
    matrix[:2, :3] = (10 * K)[:2] - [0, 0, 0.5]
    np.savetxt(at(root / scene / "intrinsic/intrinsic_depth.txt"), matrix)


def co3d(root, shots, split="test"):
    rows, flip = [], np.diag([-1, -1, 1])
    for n, image, depth, pose in shots:
        folder, camera_from_world = root / "apple" / f"1_{split}", invert_poses(pose)
        picture(folder / f"images/frame{n:06}.jpg", image)
        halves = np.where(depth > 0, depth, np.inf).astype(np.float16)
        picture(folder / f"depths/frame{n:06}.jpg.geometric.png", halves.view(np.uint16))
        picture(folder / f"masks/frame{n:06}.png", np.uint8(np.where(depth > 2.5, 30, 20)))
        rows.append(
            {
                "filepath": f"apple/1_{split}/images/frame{n:06}.jpg",
                "R": (flip @ camera_from_world[:3, :3]).T.tolist(),
                "T": (flip @ camera_from_world[:3, 3]).tolist(),
                "focal_length": [LENS.fx / 24, LENS.fy / 24],
                "principal_point": [(32 - LENS.cx) / 24, (24 - LENS.cy) / 24],
            }
        )
    (root / f"apple_{split}.jgz").write_bytes(gzip.compress(json.dumps({f"1_{split}": rows}).encode()))


def realestate10k(root, shots, name="0a1b"):
    rows = []
    for n, image, _, pose in shots:
        picture(root / (file := f"{name}/images/{n:04}.png"), image)
        rows.append({"idx": n, "filepath": file, "intrinsics": K.tolist(), "extrinsics": invert_poses(pose).tolist()})
    (root / name / "annotations.json").write_text(json.dumps(rows[::-1]))


def sintel(root, shots, name="alley_2"):
    tag, root = np.float32(202021.25).tobytes(), root / "training"
    for n, image, depth, pose in shots:
        stem = f"{name}/frame_{n + 1:04}"
        picture(root / f"final/{stem}.png", image)
        far = np.where(depth > 0, depth, 500).astype("<f4")
        at(root / f"depth/{stem}.dpt").write_bytes(tag + np.array(far.shape[::-1], "<i4").tobytes() + far.tobytes())
        at(root / f"camdata_left/{stem}.cam").write_bytes(tag + INTEGER_K.tobytes() + invert_poses(pose)[:3].tobytes())


def dtu(root, shots):
    for n, image, depth, pose in shots:
        picture(root / f"scan1/images/{n:08}.jpg", image)
        np.save(at(root / f"scan1/depths/{n:08}.npy"), np.where(depth > 0, depth, np.nan))
        picture(root / f"scan1/binary_masks/{n:08}.png", np.full((96, 128), 255, np.uint8))
        extrinsic, intrinsic = (
            "\n".join(" ".join(map(str, row)) for row in m) for m in (invert_poses(pose), INTEGER_K)
        )
        text = f"extrinsic\n{extrinsic}\n\nintrinsic\n{intrinsic}\n\n425.0 2.5\n"
        at(root / f"scan1/cams/{n:08}_cam.txt").write_text(text)


def eth3d(root, shots):
    for n, image, depth, pose in shots:
        name = f"custom_undistorted/DSC_{n:04}.JPG"
        picture(root / "office/images" / name, image)
        np.where(depth > 0, depth, np.inf).astype("<f4").tofile(at(root / "office/ground_truth_depth" / name))
        path = at(root / f"office/custom_undistorted_cam/DSC_{n:04}.npz")
        np.savez(path, intrinsics=INTEGER_K, extrinsics=invert_poses(pose))


def seven_scenes(root, shots, number=3):
    for n, image, depth, pose in shots:
        stem = root / f"chess/seq-{number:02}/frame-{n:06}"
        picture(stem.with_suffix(".color.png"), image)
        counts(stem.with_suffix(".depth.proj.png"), depth, 1000, unknown=65535)
        np.savetxt(stem.with_suffix(".pose.txt"), pose, delimiter="\t")
    (root / "chess/TestSplit.txt").write_bytes(b"sequence3\r\nsequence5\r\n")


def nrgbd(root, shots):
    for n, image, depth, _ in shots:
        picture(root / f"kitchen/images/img{n}.png", image)
        counts(root / f"kitchen/depth/depth{n}.png", depth, 1000)
    np.savetxt(root / "kitchen/poses.txt", (shots.poses * [1, -1, -1, 1]).reshape(-1, 4))


def kitti(root, shots):
    root = root / "depth_selection/val_selection_cropped"
    for n, image, depth, _ in shots:
        picture(root / f"image_gathered/drive_02/{n:010}.png", image)
        counts(root / f"groundtruth_depth_gathered/drive_02/{n:010}.png", depth, 256)


def bonn(root, shots):
    for n, image, depth, _ in shots:
        picture(root / f"rgbd_bonn_crowd2/rgb_110/{100 + n}.10.png", image)
        counts(root / f"rgbd_bonn_crowd2/depth_110/{100 + n}.12.png", depth, 5000)


def nyu(root, shots):
    for n, image, depth, _ in shots:
        picture(root / f"val/nyu_images/{n:05}.png", image)
        np.save(at(root / f"val/nyu_depths/{n:05}.npy"), depth)


def tum_dynamics(root, shots):
    for n, image, _, _ in shots:
        picture(root / f"walking/rgb_90/{100 + n}.5.png", image)
    np.savetxt(root / "walking/groundtruth_90.txt", np.c_[np.arange(len(shots.poses)), tum_rows(shots.poses)])


def scannet_90(root, shots):
    for n, image, _, _ in shots:
        picture(root / f"scene0707_00/color_90/frame_{n:04}.jpg", image)
    np.savetxt(root / "scene0707_00/pose_90.txt", shots.poses.reshape(-1, 16))


def truth_folder(root, shots, lens=LENS):
    names = [f"view{n}.png" for n in range(len(shots.poses))]
    for n, image, depth, _ in shots:
        picture(root / "images" / names[n], image)
        counts(root / "depth" / names[n], depth, 2000)
    lenses = {"intrinsics": [lens.matrix] * len(names), "distortion": [lens.distortion] * len(names)}
    np.savez(root / "truth.npz", names=names, cam_to_world=shots.poses, depth_scale=1 / 2000, **lenses)
