"""Camera trajectories as text, in the format of the TUM RGB-D benchmark."""

from pathlib import Path

import numpy as np
from scipy.spatial.transform import Rotation

from equiview.arrays import Floats


def write_tum(path: Path, timestamps: Floats, world_from_camera: Floats, comment: str) -> None:
    """Write poses (N, 4, 4) in the order of their timestamps, under a comment of one line."""
    quaternions = Rotation.from_matrix(world_from_camera[:, :3, :3]).as_quat(canonical=True)
    rows = np.column_stack([timestamps, world_from_camera[:, :3, 3], quaternions])[np.argsort(timestamps)]
    lines = [f"# {comment}", "# timestamp tx ty tz qx qy qz qw", *(" ".join(map(repr, row)) for row in rows.tolist())]
    path.write_text("\n".join(lines) + "\n", newline="\n")
