"""Generated captures for the joined route: rooms with blank corridors between them, and a long loop."""

import numpy as np

from equiview import synthetic
from equiview.capture import Photo
from equiview.geometry import Camera, Similarity, nearest_rotations
from equiview.synthetic import Light, Material, Pattern, World, box, look_at
from tests.pipeline.stand_in import Truth

LAMPS = Light((0.35, 0.2, 0.9), sun=(0, 0, 0), sky=(1.0, 1.0, 1.0), ground=(0.8, 0.8, 0.8))
CAMERA = Camera.centred(320, 240, 240.0)


def photographed(world, poses, camera=CAMERA):
    """Photos with sensor noise, and the truth of each photo by name."""
    rng, photos, truth = np.random.default_rng(0), [], {}
    for index, pose in enumerate(poses):
        image, depth = world.render(camera, pose)
        photos.append(
            Photo.from_array(f"{index:04}.png", np.uint8(np.clip(image + rng.normal(0, 1, image.shape), 0, 255)))
        )
        truth[photos[-1].name] = Truth(camera, pose, depth)
    return photos, truth


def rooms(count=3, step=0.5, seed=0):
    """A world, and a walk through its rooms of 5 m. Each corridor is blank, and bends out of sight."""
    rng, solids, corners = np.random.default_rng(seed), [], []
    for number in range(count):
        x, y = 8.0 * number, 4.0 * number
        solids += [solid.moved(x, y, 0) for solid in _room(rng, number > 0, number < count - 1)]
        corners += [(x - 2, y), (x + 4, y), (x + 4, y + 4)]
        if number < count - 1:
            solids += [solid.moved(x, y, 0) for solid in _corridor(rng)]
    corners = np.array([*corners[:-2], (corners[-3][0] + 2.5, corners[-3][1])])
    along = np.r_[0, np.cumsum(np.linalg.norm(np.diff(corners, axis=0), axis=1))]

    def path(distances):
        return np.column_stack(
            [*(np.interp(distances, along, axis) for axis in corners.T), np.full(len(distances), 1.4)]
        )

    stops = np.arange(0, along[-1] - 0.4, step)
    eyes, ahead = path(stops) + rng.normal(0, 0.08, (len(stops), 3)), path(stops + 1.5) - path(stops) - (0, 0, 0.1)
    return World(solids, LAMPS, seed), look_at(eyes, eyes + ahead, rng.normal(0, 2, len(stops)))


def loop(count, step=0.35, seed=0):
    """A world, and a walk round a circle that looks outward and down at paving and boxes."""
    rng, radius = np.random.default_rng(seed), count * step / (2 * np.pi)
    paving = Material((190, 170, 145), (80, 85, 75), Pattern.COBBLES, 0.3)
    solids = [synthetic.cylinder(radius + 12, 0.1, paving, sides=24).moved(0, 0, -0.1)]
    for angle in rng.uniform(0, 2 * np.pi, count // 2):
        thing = box(*rng.uniform(0.3, 1.0, 3), Material.random(rng)).turned(rng.uniform(0, np.pi))
        solids.append(thing.moved(radius + rng.uniform(1.5, 5), 0, 0).turned(angle))
    angles = 2 * np.pi * np.arange(count) / count
    outward = np.column_stack([np.cos(angles), np.sin(angles), np.zeros(count)])
    eyes = radius * outward + (0, 0, 2) + rng.normal(0, 0.08, (count, 3))
    return World(solids, LAMPS, seed), look_at(eyes, eyes + outward + (0, 0, -0.8) + rng.normal(0, 0.05, (count, 3)))


def _wall(first, last, material):
    (x, y), (width, depth) = np.add(first, last) / 2, np.abs(np.subtract(last, first)) + 0.05
    return box(width, depth, 2.6, material).moved(x, y, 0)


def _room(rng, entrance, way_out):
    plaster, boards = Material.random(rng), Material.random(rng)
    solids = [box(5, 5, 0.05, boards).moved(0, 0, z) for z in (-0.05, 2.6)]
    for side, door in ((-2.5, entrance), (2.5, way_out)):
        solids.append(_wall((-2.5, side), (2.5, side), plaster))
        solids += [_wall((side, end), (side, 0.3 * end * door), plaster) for end in (-2.5, 2.5)]
    for x, y in rng.uniform((-1.5, 1.1), (2, 2), (6, 2)) * np.tile([(1, 1), (1, -1)], (3, 1)):
        solids.append(box(*rng.uniform(0.4, 0.9, 3), Material.random(rng)).turned(x).moved(x, y, 0))
    return solids


def _corridor(rng):
    def paint():
        return Material(tuple(rng.uniform(150, 230, 3)), (0, 0, 0), contrast=0)

    left, right = (
        [(2.55, 0.75), (3.25, 0.75), (3.25, 4.75), (5.45, 4.75)],
        [(2.55, -0.75), (4.75, -0.75), (4.75, 3.25), (5.45, 3.25)],
    )
    walls = [_wall(side[i], side[i + 1], paint()) for side in (left, right) for i in range(3)]
    return [*walls, *(box(3, 5.5, 0.05, paint()).moved(4, 2, z) for z in (-0.05, 2.6))]


def chained(maps):
    """The baseline: go round the loop, fit each window to the one before by medians, and never close it."""
    poses, depths = np.full((maps.view.max() + 1, 4, 4), np.nan), np.full(maps.view.max() + 1, np.nan)
    members = np.zeros((maps.window.max() + 1, len(poses)), bool)
    members[maps.window, maps.view] = True
    waiting, current = np.ones(len(members), bool), 0
    while waiting.any():
        rows, motion = maps[maps.window == current], Similarity(1.0, np.eye(3), np.zeros(3))
        shared = np.isfinite(depths[rows.view])
        if shared.any():
            old, new = poses[rows.view[shared]], rows.pose[shared]
            rotation = nearest_rotations(np.median(old[:, :3, :3] @ new[:, :3, :3].mT, axis=0))
            scale = np.nanmedian(depths[rows.view] / rows.typical_depth)
            motion = Similarity(scale, rotation, np.median(old[:, :3, 3] - scale * new[:, :3, 3] @ rotation.T, axis=0))
        poses[rows.view], depths[rows.view] = motion.poses(rows.pose), motion.scale * rows.typical_depth
        waiting[current] = False
        ties = members @ (np.isfinite(depths) + 100.0 * members[current])
        current = np.argmax(np.where(waiting, ties, -1))
    return poses
