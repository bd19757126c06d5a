from functools import cache

import cv2
import numpy as np
import pytest

from equiview import Camera, synthetic
from equiview.geometry import transform_points
from equiview.sfm import folds, place_photos
from tests.sfm.shots import photos, render, worst_error

CAMERA = Camera.centred(320, 240, 260)


@cache
def look_around(count=14):
    """Poses that face all round a room, and for each its image and the x, y and z of every pixel."""
    turns = np.arange(count) * 2 * np.pi / count
    ahead = np.c_[np.cos(turns), np.sin(turns), 0 * turns]
    poses, room, shots = synthetic.look_at((0, 0, 1.4) - 0.9 * ahead, (0, 0, 1.3) + 0.1 * ahead), synthetic.room(2), []
    for pose in poses:
        image, depth = room.render(CAMERA, pose)
        points = transform_points(pose, CAMERA.rays(CAMERA.pixel_centres()) * depth[..., None])
        shots.append((image, *points.astype(np.float32).transpose(2, 0, 1)))
    return poses, shots


def twin_walls():
    (paper,) = render(synthetic.plane(1), [synthetic.look_at([0, 0, 5], [0, 0.01, 0])], Camera.centred(700, 280, 500))
    images = []
    for image, x, y, z in look_around()[1]:
        papered = cv2.remap(paper, 100 * (x * np.sign(y) + 3.5), 100 * z, cv2.INTER_LINEAR)
        images.append(np.where(np.abs(y[..., None]) > 2.99, papered, image))
    return photos(images)


def test_a_room_with_two_identical_walls_is_not_folded():
    found = place_photos(twin_walls())
    assert worst_error(found.world_from_camera, look_around()[0]) < 1
    assert not found.warnings


def test_a_fold_that_cannot_be_undone_is_reported(monkeypatch):
    monkeypatch.setattr(folds, "_CUTS", 0)
    found = place_photos(twin_walls())
    assert worst_error(found.world_from_camera, look_around()[0]) > 90
    assert any("look alike" in warning for warning in found.warnings)


@pytest.mark.parametrize("doubtful", [folds._DOUBTFUL, 0.1], ids=["as it is", "on a false alarm"])
def test_shadows_that_moved_between_photos_do_not_split_the_room(monkeypatch, doubtful):
    monkeypatch.setattr(folds, "_DOUBTFUL", doubtful)
    rng, (poses, shots), images = np.random.default_rng(0), look_around(), []
    leaves = [cv2.resize(rng.random((60, 60), np.float32), (2000, 2000), interpolation=cv2.INTER_CUBIC) for _ in "ab"]
    for index, (image, x, y, z) in enumerate(shots):
        sun = cv2.remap(leaves[index < 7], 100 * (x + 0.7 * z + 6), 100 * (y - 0.8 * z + 9), cv2.INTER_LINEAR)
        images.append((image * np.clip(3 * sun - 0.8, 0.45, 1)[..., None]).astype(np.uint8))
    found = place_photos(photos(images))
    assert worst_error(found.world_from_camera, poses) < 2
    assert not found.warnings
