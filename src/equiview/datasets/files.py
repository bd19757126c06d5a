"""What the readers share: files of numbers, poses, lenses, depth maps and masks, with errors that name the file."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from equiview.arrays import Bools, Floats
from equiview.capture.files import folder_contents
from equiview.capture.pixels import open_image
from equiview.errors import InputError, reading
from equiview.formats.lens import checked_camera
from equiview.geometry import Camera, invert_poses, make_poses, nearest_rotations


def listed(folder: Path, suffix: str) -> list[Path]:
    """The files whose names end so, whatever the case, with their numbers in order."""
    files, _ = folder_contents(folder, {"." + suffix.rpartition(".")[2]})
    return [file for file in files if file.name.lower().endswith(suffix)]


def read_rows(path: Path, *widths: int) -> Floats:
    """Lines of numbers that all have the same one of `widths`. Empty lines and what follows a # are passed over."""
    rows = []
    with reading(path):
        for number, line in enumerate(path.read_text("utf-8-sig").splitlines(), 1):
            if fields := line.partition("#")[0].split():
                try:
                    rows.append([float(field) for field in fields])
                except ValueError as error:
                    raise ValueError(f"line {number}: {error} (expected numbers with spaces between)") from error
                if len(fields) not in widths:
                    raise ValueError(f"line {number} has {len(fields)} numbers, not {' or '.join(map(str, widths))}")
                widths = (len(fields),)
    return np.reshape(rows, (-1, widths[0]))


def rigid(matrix: object, *, inverse: bool = False) -> Floats | None:
    """A pose from 12 or 16 numbers, row by row. None if they are not finite, which marks lost tracking."""
    rows = np.asarray(matrix, float).reshape(-1, 4)
    if len(rows) not in (3, 4):
        raise ValueError(f"a pose has 12 or 16 numbers, not {rows.size}")
    if not np.isfinite(rows).all():
        return None
    rotation = nearest_rotations(rows[:3, :3])
    if np.abs(rotation - rows[:3, :3]).max() > 0.02 or np.abs(rows[3:, :3]).sum() > 1e-6:
        raise ValueError("a pose is not a rotation with a translation to its right")
    pose = make_poses(rotation, rows[:3, 3])
    return invert_poses(pose) if inverse else pose


def read_pose(path: Path) -> Floats | None:
    with reading(path):
        return rigid(read_rows(path, 4))


def read_trajectory(path: Path, *, timed: bool = True) -> tuple[Floats, Floats]:
    """Times and poses from lines of `timestamp tx ty tz qx qy qz qw`. Without timestamps, the lines are counted."""
    rows = read_rows(path, 7 + timed)
    wrong = ~np.isfinite(rows).all(axis=1) | (np.abs(np.linalg.norm(rows[:, -4:], axis=1) - 1) > 0.02)
    if not len(rows) or wrong.any():
        cause = f"pose {wrong.argmax() + 1} is not a position and a unit quaternion" if len(rows) else "it has no poses"
        raise InputError(f"cannot read {path}: {cause}")
    poses = make_poses(Rotation.from_quat(rows[:, -4:]).as_matrix(), rows[:, -7:-4])
    return rows[:, 0] if timed else np.arange(len(rows), dtype=float), poses


def pinhole(
    matrix: Floats, width: int, height: int, *, origin: float = 0.5, distortion: Iterable[float] = (0, 0, 0, 0)
) -> Camera:
    """The camera of an intrinsic matrix that puts the first pixel's centre at (`origin`, `origin`)."""
    (fx, _, cx), (_, fy, cy) = matrix[:2, :3]
    terms = {"fx": fx, "fy": fy, "cx": cx + 0.5 - origin, "cy": cy + 0.5 - origin}
    return checked_camera(width, height, terms | dict(zip(("k1", "k2", "p1", "p2"), distortion, strict=True)))


def vga(focal: float) -> Camera:
    """640×480, with the principal point on the centre of pixel (320, 240)."""
    return replace(Camera.centred(640, 480, focal), cx=320.5, cy=240.5)


def known_depth(values: np.ndarray, far: float = np.inf) -> Floats:
    """As float32, with 0 wherever a value is not between 0 and `far`."""
    if values.ndim != 2:
        raise ValueError(f"a depth map has one channel, but this one is shaped {values.shape}")
    return np.where((values > 0) & (values < far), values, 0).astype(np.float32)


def read_counts(path: Path) -> np.ndarray:
    """The values of a 16-bit PNG."""
    with reading(path), open_image(path) as image:
        if not image.mode.startswith("I"):
            raise ValueError("a depth map must be a 16-bit grey PNG")
        return np.asarray(image).astype(np.uint16)


def png_depth(path: Path, unit: float, far: float = np.inf) -> Floats:
    return known_depth(read_counts(path) * unit, far)


def npy_depth(path: Path, far: float = np.inf) -> Floats:
    with reading(path):
        return known_depth(np.load(path, allow_pickle=False).squeeze(), far)


def read_mask(path: Path, threshold: float) -> Bools:
    with reading(path), open_image(path) as image:
        return np.asarray(image.convert("L")) > 255 * threshold


def paired(images: list[Path], others: list | np.ndarray, what: object) -> zip:
    """Images with whatever belongs to them by position."""
    if len(images) != len(others):
        raise InputError(f"{what} has {len(others)} entries for {len(images)} images; the two go by position")
    return zip(images, others, strict=True)
