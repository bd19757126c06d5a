"""How well given poses and GPS tags are honoured.

    python benchmarks/priors.py POSED_SET GPS_PHOTOS

POSED_SET holds `images/` and `truth.npz` (names, cam_to_world and intrinsics, in metres). GPS_PHOTOS is a folder.
"""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from scipy.spatial.distance import pdist

import equiview
from equiview.capture import read_capture
from equiview.pipeline.gps import east_north_up


def half_posed(photo_set: Path, with_lenses: bool) -> None:
    """Give every other view its true pose, and measure the rest with no alignment."""
    truth = np.load(photo_set / "truth.npz")
    photos = read_capture([photo_set / "images" / name for name in truth["names"]]).photos
    for index in range(0, len(photos), 2):
        photo, k = photos[index], truth["intrinsics"][index]
        lens = equiview.Camera(photo.width, photo.height, k[0, 0], k[1, 1], k[0, 2], k[1, 2]) if with_lenses else None
        photos[index] = replace(photo, world_from_camera=truth["cam_to_world"][index], camera=lens)
    scene = equiview.reconstruct(photos, sparse=True)
    true = dict(zip(truth["names"], truth["cam_to_world"], strict=True))
    others = [view for view in scene.views if view.photo.world_from_camera is None]
    errors = [1000 * np.linalg.norm((view.world_from_camera - true[view.name])[:3, 3]) for view in others]
    given = "poses and lenses" if with_lenses else "poses alone"
    print(
        f"{given}: {len(others)} other views placed, {np.mean(errors):.1f} mm off on average, {max(errors):.1f} at most"
    )


def gps(folder: Path) -> None:
    """Compare the distance between each pair of cameras with that between their GPS tags."""
    scene = equiview.reconstruct(folder, sparse=True)
    ratios = pdist(scene.world_from_camera[:, :3, 3]) / pdist(east_north_up([view.photo.gps for view in scene.views]))
    errors = 100 * np.abs(ratios - 1)
    print(f"GPS: {len(scene.views)} views; spacing is off by {np.median(errors):.1f}% (median), ", end="")
    print(f"{np.quantile(errors, 0.95):.1f}% (95th percentile), {errors.max():.1f}% at most. {scene.report.scale.note}")


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    for with_lenses in (True, False):
        half_posed(Path(sys.argv[1]), with_lenses)
    gps(Path(sys.argv[2]))
